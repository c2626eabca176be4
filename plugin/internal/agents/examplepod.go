package agents

import (
	"cmp"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/kagenti/kagenti-webhook/plugin/internal/cluster"
	"github.com/kagenti/kagenti-webhook/plugin/internal/webhooks"
	"github.com/kagenti/kagenti-webhook/plugin/internal/workloads"
	"github.com/kagenti/kagenti-webhook/server/inject/names"
)

// examplePort gives the proxy a port to protect. It is an unusual one, so that the values are
// unlikely to exclude it or to give it to the proxy.
const examplePort = 28417

// exampleName starts the name of each Pod that the plugin makes up, so that it can be told in an audit log.
const exampleName = "kagenti-doctor-"

// ExamplePod returns a minimal agent Pod that one of the install's webhooks selects, if either can in that namespace.
// Its own container meets the restricted Pod Security level.
func (f *Fleet) ExamplePod(namespace string) *corev1.Pod {
	pod := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{GenerateName: exampleName, Namespace: namespace},
		Spec:       corev1.PodSpec{Containers: []corev1.Container{f.exampleContainer()}},
	}
	pod.Labels = f.exampleLabels(*pod)
	return pod
}

func (f *Fleet) exampleContainer() corev1.Container {
	image := "canary"
	if injector := f.Injector; injector != nil {
		// A policy that limits registries has to allow the sidecars' images, so the Pod uses one of them.
		sidecarImage := injector.Images()[0]
		image = cmp.Or(injector.MirrorOf(sidecarImage).Target, sidecarImage)
	}
	return corev1.Container{
		Name:  "canary",
		Image: image,
		Ports: []corev1.ContainerPort{{ContainerPort: examplePort}},
		SecurityContext: &corev1.SecurityContext{
			RunAsNonRoot:             new(true),
			AllowPrivilegeEscalation: new(false),
			Capabilities:             &corev1.Capabilities{Drop: []corev1.Capability{"ALL"}},
			SeccompProfile:           &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeRuntimeDefault},
		},
	}
}

// exampleLabels returns labels for the first webhook that selects the Pod with them.
// If none does, it returns those for the first webhook, and callers find that it does not match.
func (f *Fleet) exampleLabels(pod corev1.Pod) labels.Set {
	installed := f.InstalledWebhooks()
	if len(installed) == 0 {
		return labels.Set{names.TypeLabel: names.Agent}
	}
	for _, w := range installed {
		pod.Labels = agentLabelsFor(w)
		if f.Selects(w, &pod).Answer != webhooks.No {
			return pod.Labels
		}
	}
	return agentLabelsFor(installed[0])
}

func agentLabelsFor(w *cluster.Webhook) labels.Set {
	platform := workloads.KagentiNames
	if w.Name == cluster.RossoctlInjectorName {
		platform = workloads.RossoctlNames
	}
	podLabels, _ := w.Objects.Example(labels.Set{platform.TypeLabel: names.Agent})
	return podLabels
}
