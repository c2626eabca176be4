package profile

import (
	"slices"

	"github.com/kagenti/kagenti-webhook/server/inject/internal/addon"
	"github.com/kagenti/kagenti-webhook/server/inject/internal/config"
	"github.com/kagenti/kagenti-webhook/server/inject/internal/podpatch"
)

// Contract is the fixed facts of a profile.
type Contract struct {
	Name string
	// Sidecars are in start order.
	Sidecars []*Sidecar
	// ConfigMaps are those that the sidecars cannot start without.
	ConfigMaps []string

	// volumes are those that the sidecars may mount, in the order in which a Pod gets them.
	volumes []*Volume
	// fixedPorts names the listeners whose ports cannot be configured.
	fixedPorts map[int32]string
	// helperUIDs are the users of the sidecars other than the proxy.
	helperUIDs []int64
	// takenNameAdvice continues the fix for a container that has a sidecar's name.
	takenNameAdvice string
}

// Role is what a sidecar does.
type Role int

// The roles.
const (
	// Helper keeps running beside the proxy.
	Helper Role = iota
	// Proxy checks tokens.
	Proxy
	// Redirect runs once, as root, and sends the Pod's traffic to the proxy.
	Redirect
)

// Sidecar is one container of a contract.
type Sidecar struct {
	config.SidecarDefaults
	Role Role
	// MarkerVolumes are those that it mounts under every mix of settings. They tell it from an
	// app's container of the same name.
	MarkerVolumes []*Volume
	// markerEnv does the same for a Redirect, which mounts nothing.
	markerEnv []string
	// NoRedirectEnv is a variable that a Proxy has when it does without the Redirect.
	NoRedirectEnv string
}

// in returns the Pod's container that is this sidecar, or nil.
func (s *Sidecar) in(pod *podpatch.Builder) *podpatch.Container {
	container := pod.Container(s.Name)
	if container == nil || container.Origin != podpatch.FromProfile {
		return nil
	}
	return container
}

// ConfigContracts is what the configuration must know of each profile.
func ConfigContracts() []config.Contract {
	var contracts []config.Contract
	for _, profile := range All {
		contracts = append(contracts, profile.Contract().forConfig())
	}
	return contracts
}

// forConfig is what the configuration must know of this profile.
func (c *Contract) forConfig() config.Contract {
	contract := config.Contract{
		Profile:    c.Name,
		Reserved:   addon.Reserved{Volumes: []string{credentialsVolume}, SharedVolume: sharedData.Name},
		FixedPorts: c.fixedPorts,
		HelperUIDs: c.helperUIDs,
	}
	for _, sidecar := range c.Sidecars {
		contract.Sidecars = append(contract.Sidecars, sidecar.SidecarDefaults)
		contract.Reserved.Containers = append(contract.Reserved.Containers, sidecar.Name)
	}
	for _, volume := range c.volumes {
		contract.Reserved.Volumes = append(contract.Reserved.Volumes, volume.Name)
	}
	return contract
}

// Sidecar returns the sidecar with that container name, or nil.
func (c *Contract) Sidecar(name string) *Sidecar {
	for _, sidecar := range c.Sidecars {
		if sidecar.Name == name {
			return sidecar
		}
	}
	return nil
}

// rank orders the sidecars after the Pod's own containers, whose rank is 0.
func (c *Contract) rank(sidecar *Sidecar) int {
	return slices.Index(c.Sidecars, sidecar) + 1
}

// Recognized is the containers of a Pod that are sidecars of one contract.
type Recognized struct {
	contract   *Contract
	containers []*podpatch.Container
	// HasProxy says whether one of them checks tokens.
	HasProxy bool
}

// Recognize reads the spec, since a marker annotation can be copied or lost.
func (c *Contract) Recognize(pod *podpatch.Builder) Recognized {
	found := Recognized{contract: c}
	var redirect *podpatch.Container
	for container := range pod.AllContainers() {
		sidecar := c.Sidecar(container.Name)
		switch {
		case sidecar == nil:
		case container.RunsOnce() != (sidecar.Role == Redirect):
			// Only the redirect ends before the app starts.
		case sidecar.Role == Redirect:
			redirect = container
		case mountsAll(container, sidecar.MarkerVolumes):
			found.containers = append(found.containers, container)
			found.HasProxy = found.HasProxy || sidecar.Role == Proxy
		}
	}

	// The redirect is known by its variables, or by the proxy beside it.
	if redirect != nil && (found.HasProxy || setsAll(redirect, c.Sidecar(redirect.Name).markerEnv)) {
		found.containers = append(found.containers, redirect)
	}
	return found
}

// Any reports whether the Pod has a sidecar of the contract.
func (r Recognized) Any() bool {
	return len(r.containers) > 0
}

// Mark makes the containers count as sidecars from here on.
func (r Recognized) Mark() {
	for _, container := range r.containers {
		container.Origin = podpatch.FromProfile
		container.Rank = r.contract.rank(r.contract.Sidecar(container.Name))
	}
}

func mountsAll(container *podpatch.Container, volumes []*Volume) bool {
	for _, volume := range volumes {
		if !container.Uses(volume.Name) {
			return false
		}
	}
	return true
}

func setsAll(container *podpatch.Container, variables []string) bool {
	for _, name := range variables {
		if !container.Env.Has(name) {
			return false
		}
	}
	return true
}
