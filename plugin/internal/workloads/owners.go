package workloads

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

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
