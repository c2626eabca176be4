package integration

import (
	"context"
	"strings"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	registrationv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/kagenti/kagenti-webhook/ci/internal/testenv"
)

// The methods in this file go through the API server, and work in the agents' namespace.

// kubectl runs a command that must succeed, and returns its output.
func (r *release) kubectl(args ...string) string {
	r.t.Helper()
	output := r.runKubectl(args)
	require.NoError(r.t, output.Err)
	return output.Stdout
}

// tryKubectl runs a command that may fail. It splits the arguments at spaces.
func (r *release) tryKubectl(args string) testenv.Output {
	return r.runKubectl(strings.Fields(args))
}

// runKubectl puts the agents' namespace first, so that a later -n overrides it.
func (r *release) runKubectl(args []string) testenv.Output {
	args = append([]string{"-n", r.name}, args...)
	return r.Run(r.t.Context(), testenv.Kubectl, args...)
}

// apply creates or updates the objects of a manifest, and returns them as stored.
func (r *release) apply(manifest string) []*unstructured.Unstructured {
	r.t.Helper()
	objects, err := r.Apply(r.t.Context(), r.name, manifest)
	require.NoError(r.t, err)
	return objects
}

// applyWhenServed is apply for objects whose CRD is so new that the API server may not serve it yet.
func (r *release) applyWhenServed(manifest string) []*unstructured.Unstructured {
	r.t.Helper()
	var objects []*unstructured.Unstructured
	eventually(r.t, func(t *assert.CollectT) {
		var err error
		objects, err = r.Apply(r.t.Context(), r.name, manifest)
		assert.NoError(t, err)
	})
	return objects
}

// pods waits until at least count Pods match the label selector, and returns them.
func (r *release) pods(selector string, count int) []corev1.Pod {
	r.t.Helper()
	pods, err := r.AwaitPods(r.t.Context(), r.name, selector, count)
	require.NoError(r.t, err)
	return pods
}

// createPod stores a Pod that must be admitted, and returns it as stored.
func (r *release) createPod(pod *corev1.Pod) *corev1.Pod {
	r.t.Helper()
	created, err := r.CoreV1().Pods(r.name).Create(r.t.Context(), pod, metav1.CreateOptions{})
	require.NoError(r.t, err)
	return created
}

// dryRun sends a Pod through admission without storing it.
func (r *release) dryRun(pod *corev1.Pod) (*corev1.Pod, error) {
	options := metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}}
	return r.CoreV1().Pods(r.name).Create(context.Background(), pod, options)
}

// admit is a dry run that must succeed.
func (r *release) admit(pod *corev1.Pod) *corev1.Pod {
	r.t.Helper()
	admitted, err := r.dryRun(pod)
	require.NoError(r.t, err)
	return admitted
}

// eventually repeats a dry run until the admitted Pod passes the check.
func (r *release) eventually(pod *corev1.Pod, check func(*assert.CollectT, *corev1.Pod)) {
	r.t.Helper()
	eventually(r.t, func(t *assert.CollectT) {
		admitted, err := r.dryRun(pod)
		require.NoError(t, err)
		check(t, admitted)
	})
}

// awaitDenial repeats a dry run until it fails with an error that contains the message.
func (r *release) awaitDenial(pod *corev1.Pod, message string) {
	r.t.Helper()
	eventually(r.t, func(t *assert.CollectT) {
		_, err := r.dryRun(pod)
		assert.ErrorContains(t, err, message)
	})
}

// awaitRuntimes returns once the server has seen every AgentRuntime made so far. One watch brings them in
// order, so it is enough to make one more and wait for that.
func (r *release) awaitRuntimes() {
	r.t.Helper()
	pod := agentPod()
	pod.Name = uniqueObjectName("marker")
	marker := r.apply(agentRuntime(pod.Name, "v1", "Pod", pod.Name))[0]
	r.eventually(pod, func(t *assert.CollectT, admitted *corev1.Pod) {
		assert.Equal(t, pod.Name, statusOf(t, admitted).AgentRuntime)
	})
	require.NoError(r.t, r.Client.Delete(r.t.Context(), marker))
}

// storedWebhook returns the first webhook of the release's MutatingWebhookConfiguration.
func (r *release) storedWebhook(t require.TestingT) registrationv1.MutatingWebhook {
	configurations := r.AdmissionregistrationV1().MutatingWebhookConfigurations()
	stored, err := configurations.Get(context.Background(), r.name, metav1.GetOptions{})
	require.NoError(t, err)
	return stored.Webhooks[0]
}

// serverCalls returns the requests that the server has sent to the API server so far.
func (r *release) serverCalls(t require.TestingT) []testenv.Call {
	requests, err := r.CallsBy(r.namespace, r.name)
	require.NoError(t, err)
	return requests
}
