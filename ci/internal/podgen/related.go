package podgen

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/utils/ptr"

	"github.com/kagenti/kagenti-webhook/crds/v1alpha1"
)

// Owners is what a cluster holds above a Pod.
type Owners struct {
	// Found is false when the Pod names an owner that does not exist.
	Found bool
	// Top is the controller of the Pod's ReplicaSet or Job, if that has one.
	Top *metav1.OwnerReference
}

// AddOwners gives most Pods a controller or a generated name.
func (g Generator) AddOwners(pod *corev1.Pod) Owners {
	if g.OneIn(2) {
		pod.GenerateName = "weather-"
		pod.Name = Pick(g, "", "weather-x7k2p", pod.Name)
	}

	name := Pick(g, "weather", "weather", "weather", "forecast", "default", "Not:A$Name")
	var owner, top *metav1.OwnerReference
	switch g.random.IntN(5) {
	case 0:
		return Owners{}
	case 1:
		owner = Pick(g,
			controllerRef("apps/v1", "StatefulSet", name),
			controllerRef("v1", "ReplicationController", name),
		)
	case 2:
		owner = controllerRef("batch/v1", "Job", name+"-5d9c")
		top = controllerRef("batch/v1", "CronJob", name)
	default:
		owner = controllerRef("apps/v1", "ReplicaSet", name+"-5d9c")
		top = controllerRef("apps/v1", "Deployment", name)
		hashLabel := Pick(g, "pod-template-hash", "rollouts-pod-template-hash", "other-hash")
		metav1.SetMetaDataLabel(&pod.ObjectMeta, hashLabel, "5d9c")
	}
	pod.OwnerReferences = []metav1.OwnerReference{*owner}

	if g.OneIn(5) {
		return Owners{Found: g.OneIn(2)}
	}
	return Owners{Found: true, Top: top}
}

func controllerRef(apiVersion, kind, name string) *metav1.OwnerReference {
	return &metav1.OwnerReference{APIVersion: apiVersion, Kind: kind, Name: name, UID: "1", Controller: ptr.To(true)}
}

// AgentRuntimes returns up to three that target the Pod or its owners. Some share a target, and some are invalid.
func (g Generator) AgentRuntimes(pod *corev1.Pod, owners Owners) []v1alpha1.AgentRuntime {
	targets := []metav1.OwnerReference{{APIVersion: "v1", Kind: "Pod", Name: pod.Name}}
	targets = append(targets, pod.OwnerReferences...)
	if owners.Top != nil {
		targets = append(targets, *owners.Top)
	}

	var runtimes []v1alpha1.AgentRuntime
	for i := range g.random.IntN(4) {
		target := Pick(g, targets...)
		runtimes = append(runtimes, v1alpha1.AgentRuntime{
			ObjectMeta: metav1.ObjectMeta{
				Name:              fmt.Sprintf("%s-%d", Pick(g, "a", "b"), i),
				CreationTimestamp: metav1.Unix(Pick[int64](g, 1000, 2000), 0),
			},
			Spec: v1alpha1.AgentRuntimeSpec{
				Type:      "agent",
				TargetRef: v1alpha1.TargetRef{APIVersion: target.APIVersion, Kind: target.Kind, Name: target.Name},
				Identity:  g.identity(),
				Trace:     g.trace(),
			},
		})
	}
	return runtimes
}

func (g Generator) identity() v1alpha1.Identity {
	trustDomain := Pick(g, "", "example.org", "own.example")
	return v1alpha1.Identity{SPIFFE: v1alpha1.SPIFFE{TrustDomain: trustDomain}}
}

func (g Generator) trace() v1alpha1.Trace {
	return v1alpha1.Trace{
		Endpoint: Pick(g, "", "collector", "http://$(HOST):4318/?a=<b>&c"),
		Protocol: Pick(g, "", "", "grpc", "http", "http", "udp"),
		Sampling: v1alpha1.Sampling{Rate: Pick(g, nil, nil, ptr.To(0.0), ptr.To(0.25), ptr.To(1.0), ptr.To(2.0))},
	}
}

// GitRepository returns a Flux source, which the Git rules of VariedConfig may match.
func (g Generator) GitRepository() *unstructured.Unstructured {
	url := Pick(g,
		"https://github.com/team/app",
		"https://user:password@GitHub.com/team/app.git",
		"ssh://git@github.com/other/app",
		"https://git.example/github/team/app",
		"https://gitlab.example/team/app",
		"://not a URL",
	)
	spec := map[string]any{"url": url}
	if g.OneIn(3) {
		spec["secretRef"] = map[string]any{"name": "own"}
	}

	repository := &unstructured.Unstructured{Object: map[string]any{"spec": spec}}
	repository.SetAPIVersion("source.toolkit.fluxcd.io/v1")
	repository.SetKind("GitRepository")
	repository.SetName("generated")
	if g.OneIn(2) {
		repository.SetAnnotations(map[string]string{"team": "weather"})
	}
	return repository
}
