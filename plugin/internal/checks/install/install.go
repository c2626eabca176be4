// Package install checks the release, its server and its CRD.
package install

import (
	"github.com/kagenti/kagenti-webhook/plugin/internal/checks"
	"github.com/kagenti/kagenti-webhook/plugin/internal/checks/dryruns"
)

// All has the checks of the whole install.
var All = checks.Group{
	Name: "Install",
	Checks: []checks.Check{
		kubernetesVersionCheck,
		releaseCheck,
		valuesCheck,
		registrationCheck,
		otherInjectorsCheck,
		crdCheck,
		crdVersionCheck,
		crdAuthCheck,
		replicasCheck,
		accessCheck,
		dryruns.DryRunCheck,
	},
}

// Injection is the part of All that decides whether one namespace is injected.
var Injection = checks.Group{
	Name:   "Install",
	Checks: []checks.Check{registrationCheck, dryruns.DryRunCheck},
}
