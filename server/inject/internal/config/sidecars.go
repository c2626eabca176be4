package config

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/kagenti/kagenti-webhook/server/inject/internal/addon"
	"github.com/kagenti/kagenti-webhook/server/inject/internal/parse"
	"github.com/kagenti/kagenti-webhook/server/inject/internal/problem"
)

// Contract is what the configuration must know of a profile.
type Contract struct {
	Profile  string
	Sidecars []SidecarDefaults
	// Reserved is the names that add-ons may not use.
	Reserved addon.Reserved
	// FixedPorts names the listeners whose ports cannot be configured.
	FixedPorts map[int32]string
	// HelperUIDs are the users of the sidecars other than the proxy.
	HelperUIDs []int64
}

// SidecarDefaults is the built-in image and resources of one sidecar.
type SidecarDefaults struct {
	// Name is the container's name.
	Name string
	// Key is the sidecar's key under images and under resources. No two profiles share one.
	Key string

	Image         string
	CPURequest    string
	CPULimit      string
	MemoryRequest string
	MemoryLimit   string
}

// Sidecar is the configured image and resources of one sidecar.
type Sidecar struct {
	Image     string
	Resources corev1.ResourceRequirements

	// unparsed is the resources as the file has them, over the defaults.
	unparsed unparsedResources
}

type unparsedResources struct {
	Requests unparsedQuantities `json:"requests"`
	Limits   unparsedQuantities `json:"limits"`
}

// unparsedQuantities merge key by key over the defaults. A nil entry removes a default.
type unparsedQuantities map[corev1.ResourceName]*scalar

// Sidecar returns what is configured for the sidecar with that key. Do not modify it.
func (c *Config) Sidecar(key string) *Sidecar {
	return c.sidecars[key]
}

func defaultSidecars(contracts []Contract) map[string]*Sidecar {
	sidecars := map[string]*Sidecar{}
	for _, contract := range contracts {
		for _, builtIn := range contract.Sidecars {
			sidecars[builtIn.Key] = &Sidecar{
				Image: builtIn.Image,
				unparsed: unparsedResources{
					Requests: cpuAndMemory(builtIn.CPURequest, builtIn.MemoryRequest),
					Limits:   cpuAndMemory(builtIn.CPULimit, builtIn.MemoryLimit),
				},
			}
		}
	}
	return sidecars
}

func cpuAndMemory(cpu, memory string) unparsedQuantities {
	return unparsedQuantities{
		corev1.ResourceCPU:    new(scalar(cpu)),
		corev1.ResourceMemory: new(scalar(memory)),
	}
}

// decodeSidecars reads the keys that only the contracts know.
func (c *Config) decodeSidecars(file *file) {
	for key, encoded := range c.EncodedImages {
		path := "images." + key
		switch {
		case key == "pullPolicy":
			file.decode(path, encoded, &c.PullPolicy)
		case c.sidecars[key] != nil:
			file.decode(path, encoded, &c.sidecars[key].Image)
		default:
			file.addUnknownKey(path)
		}
	}
	for key, encoded := range c.EncodedResources {
		path := "resources." + key
		if c.sidecars[key] != nil {
			file.decode(path, encoded, &c.sidecars[key].unparsed)
		} else {
			file.addUnknownKey(path)
		}
	}
}

// validate also fills in Resources.
func (s *Sidecar) validate(image, resources problem.Path) {
	if err := parse.CheckImage(s.Image); err != nil {
		image.Reportf("%v", err)
	}
	s.Resources = corev1.ResourceRequirements{
		Requests: s.unparsed.Requests.parse(resources.Child("requests")),
		Limits:   s.unparsed.Limits.parse(resources.Child("limits")),
	}
	for _, name := range parse.RequestsAboveLimits(s.Resources) {
		resources.Child("requests").Child(string(name)).Reportf(
			"%s is above the limit of %s; lower it or raise the limit",
			*s.unparsed.Requests[name], *s.unparsed.Limits[name])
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
