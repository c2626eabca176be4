package config

import (
	"cmp"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/kagenti/kagenti-webhook/server/inject/names"
	"github.com/kagenti/kagenti-webhook/server/inject/parse"
	"github.com/kagenti/kagenti-webhook/server/inject/problem"
)

// Images is the sidecars' images.
type Images struct {
	// Proxy replaces Config.ChartImage, unless it is empty.
	Proxy           string            `json:"proxy"`
	AuthbridgeProxy string            `json:"authbridgeProxy"`
	PullPolicy      corev1.PullPolicy `json:"pullPolicy"`
	PullSecrets     []string          `json:"pullSecrets"`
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
	// ImageKey and ResourcesKey are its keys under images and under resources.
	ImageKey     string
	ResourcesKey string
	Image        string
	Resources    corev1.ResourceRequirements
}

// Sidecar returns what is configured for a container, or nothing if it is not one of names.Containers.
// Do not modify its resources.
func (c *Config) Sidecar(container string) Sidecar {
	return c.SidecarIn(c.Profile, container)
}

// SidecarIn is Sidecar for a Pod that arrived with the sidecars of some profile.
func (c *Config) SidecarIn(profile, container string) Sidecar {
	sidecar := Sidecar{ImageKey: names.OwnImageKey, Image: cmp.Or(c.Images.Proxy, c.ChartImage)}
	switch container {
	case names.RedirectContainer:
		sidecar.ResourcesKey = names.RedirectResourcesKey
		sidecar.Resources = c.Resources.RedirectInit.parsed
	case names.ProxyContainer:
		sidecar.ResourcesKey = names.ProxyResourcesKey
		sidecar.Resources = c.Resources.AuthbridgeProxy.parsed
		if profile == names.ProxySidecarProfile {
			sidecar.ImageKey = names.AuthBridgeImageKey
			sidecar.Image = c.Images.AuthbridgeProxy
		}
	default:
		return Sidecar{}
	}
	return sidecar
}

// SetChartImage replaces ChartImage in every variant. Call it before the configuration is in use.
func (c *Config) SetChartImage(image string) {
	for _, variant := range c.Variants() {
		variant.ChartImage = image
	}
}

func (c *Config) validateSidecars(root problem.Path) {
	root.Child("chartImage").ReportError(parse.CheckImage(c.ChartImage))
	c.Images.validate(root.Child("images"))
	c.Resources.RedirectInit.validate(root.Child("resources").Child(names.RedirectResourcesKey))
	c.Resources.AuthbridgeProxy.validate(root.Child("resources").Child(names.ProxyResourcesKey))
}

func (i *Images) validate(at problem.Path) {
	if i.Proxy != "" {
		at.Child(names.OwnImageKey).ReportError(parse.CheckImage(i.Proxy))
	}
	at.Child(names.AuthBridgeImageKey).ReportError(parse.CheckImage(i.AuthbridgeProxy))
	at.Child("pullPolicy").ReportError(parse.CheckPullPolicy(i.PullPolicy))
	for _, secret := range i.PullSecrets {
		at.Child("pullSecrets").Validate(secret, validation.IsDNS1123Subdomain)
	}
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
