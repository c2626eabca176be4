package workloads

import (
	"maps"
	"slices"

	"github.com/kagenti/kagenti-webhook/crds/v1alpha1"
	"github.com/kagenti/kagenti-webhook/plugin/internal/manifests"
	"github.com/kagenti/kagenti-webhook/server/inject/owner"
)

// RuntimeKind is the kind of an AgentRuntime, in either API group.
const RuntimeKind = "AgentRuntime"

// Runtimes are the AgentRuntimes of both API groups, by their target.
type Runtimes map[Key][]*v1alpha1.AgentRuntime

// IsRuntime reports whether the object is an AgentRuntime of either API group.
func IsRuntime(object manifests.Object) bool {
	return object.Is(KagentiNames.RuntimeGroup, RuntimeKind) || object.Is(RossoctlNames.RuntimeGroup, RuntimeKind)
}

// RuntimesFrom indexes the AgentRuntimes among the objects. Of several with one name the last counts, as in a cluster.
func RuntimesFrom(objects []manifests.Object) Runtimes {
	last := map[Key]int{}
	for i, object := range objects {
		last[KeyOf(object)] = i
	}
	runtimes := Runtimes{}
	for i, object := range objects {
		if !IsRuntime(object) || last[KeyOf(object)] != i {
			continue
		}
		// Like the server, use the fields that can be read and ignore the rest.
		runtime, _ := v1alpha1.FromUnstructured(object.Unstructured)
		runtime.APIVersion = object.GetAPIVersion()
		target := Key{Namespace: runtime.Namespace, Link: owner.Target(runtime)}
		runtimes[target] = append(runtimes[target], runtime)
	}
	return runtimes
}

// NamesOfRuntime returns the names to which the AgentRuntime's API group belongs.
func NamesOfRuntime(runtime *v1alpha1.AgentRuntime) Names {
	if runtime.GroupVersionKind().Group == RossoctlNames.RuntimeGroup {
		return RossoctlNames
	}
	return KagentiNames
}

// Under returns the target's AgentRuntimes in the API group of those names.
func (r Runtimes) Under(platform Names, target Key) []*v1alpha1.AgentRuntime {
	return slices.DeleteFunc(slices.Clone(r[target]), func(runtime *v1alpha1.AgentRuntime) bool {
		return NamesOfRuntime(runtime) != platform
	})
}

// All returns the AgentRuntimes of every target, in no order.
func (r Runtimes) All() []*v1alpha1.AgentRuntime {
	return slices.Concat(slices.Collect(maps.Values(r))...)
}
