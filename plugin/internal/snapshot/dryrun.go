package snapshot

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kagenti/kagenti-webhook/plugin/internal/webhooks"
	"github.com/kagenti/kagenti-webhook/plugin/internal/workloads"
	"github.com/kagenti/kagenti-webhook/server/inject"
)

// DryRun is the result of creating a Pod as a dry run, which passes through the real admission chain.
type DryRun struct {
	// Wanted is false when the user turned the dry run off.
	Wanted bool
	// Namespace is where the Pod was sent. It is empty when the webhook selects no namespace.
	Namespace string
	// Expected is the engine's answer for the Pod under the live configuration.
	Expected inject.Result
	// Admitted is the Pod that the API server returned, unless Err is set.
	Admitted *corev1.Pod
	Err      error
}

// maxDryRunAttempts is the most namespaces in which the Pod is tried.
const maxDryRunAttempts = 4

// CallFailed reports whether the API server could not get an answer from some webhook.
func (d *DryRun) CallFailed() bool {
	return d.Err != nil && strings.Contains(d.Err.Error(), "failed calling webhook")
}

// SendDryRunPod creates an agent Pod as a dry run. It tries a few namespaces, because one may reject the Pod
// for reasons of its own, such as a quota. Call ReadInstall first.
func (r *Reader) SendDryRunPod() {
	r.DryRun.Wanted = true
	if r.InstalledWebhook() == nil || r.Engine.Injector == nil {
		return
	}
	r.progress("sending a dry-run Pod")

	attempts := 0
	for _, namespace := range r.namespacesByPodSecurity() {
		pod := r.ExamplePod(namespace)
		if r.Selects(r.InstalledWebhookFor(pod), pod).Answer == webhooks.No {
			continue
		}
		r.DryRun = r.createAsDryRun(pod)
		attempts++
		conclusive := r.DryRun.Err == nil || r.DryRun.CallFailed()
		if conclusive || attempts == maxDryRunAttempts {
			return
		}
	}
}

func (r *Reader) createAsDryRun(pod *corev1.Pod) DryRun {
	expected, err := r.Engine.AdmitPod(pod)
	result := DryRun{Wanted: true, Namespace: pod.Namespace, Expected: expected.Result, Err: err}
	if err != nil {
		return result
	}
	options := metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}}
	result.Admitted, result.Err = r.clientset.CoreV1().Pods(pod.Namespace).Create(r.ctx, pod, options)
	return result
}

// namespacesByPodSecurity returns the names of all namespaces, those with the most lenient level first.
func (s *Snapshot) namespacesByPodSecurity() []string {
	return slices.SortedFunc(maps.Keys(s.Namespaces), func(a, b string) int {
		byLevel := cmp.Compare(s.podSecurityRank(a), s.podSecurityRank(b))
		return cmp.Or(byLevel, cmp.Compare(a, b))
	})
}

func (s *Snapshot) podSecurityRank(namespace string) int {
	switch s.Namespaces[namespace][workloads.EnforceLabel] {
	case "restricted":
		return 2
	case "baseline":
		return 1
	default:
		return 0
	}
}
