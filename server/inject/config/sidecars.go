package config

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/kagenti/kagenti-webhook/server/inject/names"
	"github.com/kagenti/kagenti-webhook/server/inject/parse"
	"github.com/kagenti/kagenti-webhook/server/inject/problem"
)

// Images is the sidecars' images.
type Images struct {
	AuthbridgeProxy string            `json:"authbridgeProxy"`
	RedirectInit    string            `json:"redirectInit"`
	PullPolicy      corev1.PullPolicy `json:"pullPolicy"`
}

// SidecarResources is the requests and limits of each sidecar.
type SidecarResources struct {
	AuthbridgeProxy Resources `json:"authbridgeProxy"`
	RedirectInit    Resources `json:"redirectInit"`
}

// Resources is the requests and limits of one sidecar, as the file has them.
type Resources struct {
	Requests unparsedQuantities `json:"requests"`
	Limits   unparsedQuantities `json:"limits"`

	parsed corev1.ResourceRequirements
}

// unparsedQuantities merge key by key over the defaults. A nil entry removes a default.
type unparsedQuantities map[corev1.ResourceName]*scalar

func cpuAndMemory(cpu, memory scalar) unparsedQuantities {
	return unparsedQuantities{corev1.ResourceCPU: &cpu, corev1.ResourceMemory: &memory}
}

// Sidecar is what is configured for one of names.Containers.
type Sidecar struct {
	// Key is its key under images and under resources.
	Key       string
	Image     string
	Resources corev1.ResourceRequirements
}

// Sidecar returns what is configured for a container, or nothing if it is not one of names.Containers.
// Do not modify its resources.
func (c *Config) Sidecar(container string) Sidecar {
	switch container {
	case names.RedirectContainer:
		return Sidecar{Key: names.RedirectValuesKey, Image: c.Images.RedirectInit, Resources: c.Resources.RedirectInit.parsed}
	case names.ProxyContainer:
		return Sidecar{Key: names.ProxyValuesKey, Image: c.Images.AuthbridgeProxy, Resources: c.Resources.AuthbridgeProxy.parsed}
	}
	return Sidecar{}
}

func (c *Config) validateSidecars(root problem.Path) {
	for _, container := range names.Containers {
		sidecar := c.Sidecar(container)
		if err := parse.CheckImage(sidecar.Image); err != nil {
			root.Child("images").Child(sidecar.Key).Reportf("%v", err)
		}
	}
	if err := parse.CheckPullPolicy(c.Images.PullPolicy); err != nil {
		root.Child("images").Child("pullPolicy").Reportf("%v", err)
	}
	c.Resources.RedirectInit.validate(root.Child("resources").Child(names.RedirectValuesKey))
	c.Resources.AuthbridgeProxy.validate(root.Child("resources").Child(names.ProxyValuesKey))
}

// validate also parses the quantities.
func (r *Resources) validate(at problem.Path) {
	r.parsed = corev1.ResourceRequirements{
		Requests: r.Requests.parse(at.Child("requests")),
		Limits:   r.Limits.parse(at.Child("limits")),
	}
	for _, name := range parse.RequestsAboveLimits(r.parsed) {
		at.Child("requests").Child(string(name)).Reportf(
			"%s is above the limit of %s; lower it or raise the limit", *r.Requests[name], *r.Limits[name])
	}
}

var sidecarResourceNames = []corev1.ResourceName{
	corev1.ResourceCPU,
	corev1.ResourceMemory,
	corev1.ResourceEphemeralStorage,
}

func (q unparsedQuantities) parse(at problem.Path) corev1.ResourceList {
	list := corev1.ResourceList{}
	for _, name := range slices.Sorted(maps.Keys(q)) {
		at := at.Child(string(name))
		if !slices.Contains(sidecarResourceNames, name) {
			at.Reportf("unknown resource; use cpu, memory or ephemeral-storage")
			continue
		}
		text := q[name]
		if text == nil {
			continue
		}
		quantity, err := parse.Quantity(name, string(*text))
		if err != nil {
			at.Reportf("%q cannot be used: %v", *text, err)
			continue
		}
		list[name] = quantity
	}
	return list
}
