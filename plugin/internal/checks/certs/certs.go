// Package certs checks the caBundle and the serving certificates of each webhook.
package certs

import (
	"github.com/kagenti/kagenti-webhook/plugin/internal/checks"
)

// All needs a TLS handshake with each server.
var All = checks.Group{
	Name:   "Certificates",
	Checks: []checks.Check{caBundleCheck, servingCertificateCheck},
}

// Bundles is the part of All that needs none.
var Bundles = checks.Group{
	Name:   "Certificates",
	Checks: []checks.Check{caBundleCheck},
}
