package snapshot

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/kagenti/kagenti-webhook/plugin/internal/webhooks"
	"github.com/kagenti/kagenti-webhook/plugin/internal/workloads"
	"github.com/kagenti/kagenti-webhook/server/inject"
)

// DryRun is a dry-run Pod, sent down the real admission chain.
type DryRun struct {
	// Wanted is false when the user turned the canary off.
	Wanted bool
	// Namespace is empty when the webhook selects none.
	Namespace string
	// Expected is what the engine makes of it under the live configuration.
	Expected inject.Result
	Admitted *corev1.Pod
	Err      error
}

// CallFailed is true when the API server could not get an answer from some webhook.
func (c *DryRun) CallFailed() bool {
	return c.Err != nil && strings.Contains(c.Err.Error(), "failed calling webhook")
}

// SendDryRunPod needs ReadInstall. A namespace's own policies may reject the Pod
// for reasons that are not ours, so a few namespaces are tried.
func (r *Reader) SendDryRunPod() {
	r.DryRun.Wanted = true
	if r.Install == nil || r.Install.Webhook == nil || r.Engine.Injector == nil {
		return
	}
	r.progress("sending a dry-run Pod")
	// Those that enforce no Pod Security level come first.
	namespaces := slices.SortedFunc(maps.Keys(r.Namespaces), func(a, b string) int {
		return cmp.Or(cmp.Compare(r.strictness(a), r.strictness(b)), cmp.Compare(a, b))
	})
	const attempts = 4
	tried := 0
	for _, namespace := range namespaces {
		pod := r.ExamplePod(namespace)
		if r.Selects(r.Install.Webhook, pod).Answer == webhooks.No {
			continue
		}
		expected, err := r.Engine.AdmitPod(pod)
		r.DryRun = DryRun{Wanted: true, Namespace: namespace, Expected: expected.Result, Err: err}
		if err == nil {
			r.DryRun.Admitted, r.DryRun.Err = r.clientset.CoreV1().Pods(namespace).Create(r.ctx, pod, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
		}
		if tried++; r.DryRun.Err == nil || r.DryRun.CallFailed() || tried == attempts {
			return
		}
	}
}

func (s *Snapshot) strictness(namespace string) int {
	return slices.Index([]string{"baseline", "restricted"}, s.Namespaces[namespace][workloads.EnforceLabel])
}

// ExamplePod is a plain agent that the install's objectSelector accepts, and that
// passes Pod Security as far as its own container goes.
func (s *Snapshot) ExamplePod(namespace string) *corev1.Pod {
	podLabels, image := labels.Set{workloads.TypeLabel: "agent"}, "canary"
	if s.Install != nil && s.Install.Webhook != nil {
		podLabels, _ = s.Install.Webhook.Objects.Example(podLabels) // if none fits, the webhook will not select it
	}
	if injector := s.Engine.Injector; injector != nil {
		// Any policy on registries has to allow a sidecar's image.
		sidecar := injector.MirrorOf(injector.Images()[0])
		image = cmp.Or(sidecar.Target, sidecar.Source)
	}
	return &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{GenerateName: "kagenti-doctor-", Namespace: namespace, Labels: podLabels},
		Spec: corev1.PodSpec{Containers: []corev1.Container{{
			Name: "canary", Image: image,
			SecurityContext: &corev1.SecurityContext{
				RunAsNonRoot: new(true), AllowPrivilegeEscalation: new(false),
				Capabilities:   &corev1.Capabilities{Drop: []corev1.Capability{"ALL"}},
				SeccompProfile: &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeRuntimeDefault},
			},
		}}},
	}
}
