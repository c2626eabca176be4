package workloads

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kagenti/kagenti-webhook/crds/v1alpha1"
	"github.com/kagenti/kagenti-webhook/plugin/internal/manifests"
	"github.com/kagenti/kagenti-webhook/server/inject/owner"
)

// Owners maps each known ReplicaSet, Job and Pod to its controller, or to nil if it has none.
type Owners map[Key]*metav1.OwnerReference

// Follow returns the Pod's chain of controllers. If that has no end, it returns an error, and takes the Pod for its own workload.
func (o Owners) Follow(pod *metav1.ObjectMeta) (owner.Workload, error) {
	chain, err := owner.Follow(pod, func(reference metav1.OwnerReference) (*metav1.OwnerReference, bool, error) {
		controller, found := o[Key{Namespace: pod.Namespace, Link: LinkTo(&reference)}]
		return controller, found, nil
	})
	if err != nil {
		return owner.Bare(pod), err
	}
	return chain, nil
}

func (o Owners) chainOf(pod *corev1.Pod) owner.Workload {
	chain, _ := o.Follow(&pod.ObjectMeta) // The Pod's admission reports the error.
	return chain
}

// Top returns the Pod's workload. A bare Pod is its own, under its name without a generated suffix.
func (o Owners) Top(pod *corev1.Pod) Key {
	return Key{Namespace: pod.Namespace, Link: o.chainOf(pod).Top()}
}

// Of returns the Pod's controllers, from the top one down.
func (o Owners) Of(pod *corev1.Pod) []owner.Link {
	chain := o.chainOf(pod).Chain
	return chain[:len(chain)-1]
}

// WorkloadOf is Top, except that it gives a bare Pod its full name.
func (o Owners) WorkloadOf(pod *corev1.Pod) Key {
	if len(o.Of(pod)) == 0 {
		return Key{Namespace: pod.Namespace, Link: owner.Link{Kind: "Pod", Name: pod.Name}}
	}
	return o.Top(pod)
}

// IsMadeByPod reports whether another Pod is among the Pod's owners, as a Spark driver is for its executors.
// Such a Pod does not come from the template of its workload.
func (o Owners) IsMadeByPod(pod *corev1.Pod) bool {
	return o.chainOf(pod).PassesThroughPod()
}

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
