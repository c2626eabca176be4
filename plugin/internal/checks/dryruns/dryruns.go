// Package dryruns checks what the API server does with a new Pod, and finds what rejects it.
package dryruns

import (
	"github.com/kagenti/kagenti-webhook/plugin/internal/checks"
)

// Calls is the part of the webhooks' checks that needs dry runs.
var Calls = checks.Group{
	Name:   "Webhooks",
	Checks: []checks.Check{callsCheck},
}
