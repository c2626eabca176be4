package integration

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// assertProxyConfigIsImmutable tries each way of changing a stored Pod's annotation, and then some other changes.
func (r *release) assertProxyConfigIsImmutable(t *testing.T, podName string) {
	t.Helper()
	pods := r.CoreV1().Pods(r.name)
	dryRun := []string{metav1.DryRunAll}
	updateOptions := metav1.UpdateOptions{DryRun: dryRun}
	patch := func(body string, subresources ...string) error {
		options := metav1.PatchOptions{DryRun: dryRun}
		_, err := pods.Patch(t.Context(), podName, types.MergePatchType, []byte(body), options, subresources...)
		return err
	}
	const denial = `\[proxy-config-changed\] .* Fix: `

	changes := map[string]string{
		"another value":         fmt.Sprintf(`{%q: "{}"}`, renderedConfigAnnotation),
		"an empty value":        fmt.Sprintf(`{%q: ""}`, renderedConfigAnnotation),
		"no such annotation":    fmt.Sprintf(`{%q: null}`, renderedConfigAnnotation),
		"no annotations at all": "null",
	}
	for name, annotations := range changes {
		body := `{"metadata": {"annotations": ` + annotations + `}}`
		assert.Regexp(t, denial, patch(body), name)
		assert.Regexp(t, denial, patch(body, "status"), "%s, through the status", name)
	}

	replacement, err := pods.Get(t.Context(), podName, metav1.GetOptions{})
	require.NoError(t, err)
	replacement.ResourceVersion = ""
	replacement.Annotations[renderedConfigAnnotation] = "{}"
	_, err = pods.Update(t.Context(), replacement, updateOptions)
	assert.Regexp(t, denial, err, "an update")
	_, err = pods.UpdateStatus(t.Context(), replacement, updateOptions)
	assert.Regexp(t, denial, err, "an update of the status")

	// This subresource needs no policy, since the API server drops its changes to annotations.
	updated, err := pods.UpdateEphemeralContainers(t.Context(), podName, replacement, updateOptions)
	require.NoError(t, err)
	assert.Contains(t, updated.Annotations[renderedConfigAnnotation], "jwt-validation")

	assert.NoError(t, patch(`{"metadata": {"labels": {"a": "b"}, "annotations": {"a": "b"}}}`))
	assert.NoError(t, patch(`{"status": {"message": "as from a kubelet"}}`, "status"))
}

func TestTheGuardDeniesChangesToTheProxyConfiguration(t *testing.T) {
	t.Parallel()
	r := newRelease(t, shared)
	if before130(t) {
		r.requireGuardIsRefused()
		return
	}
	const values = proxySidecarWithIssuer + "guard: {enabled: true}\n"
	r.up(values)
	agent := agentPod()
	agent.Finalizers = []string{"example.com/held"}
	r.createPod(agent)
	const change = "annotate pod probe --overwrite --dry-run=server " + renderedConfigAnnotation + "={}"
	r.awaitKubectlDenial(change, "[proxy-config-changed]")

	r.subtest("an agent", func(t *testing.T) {
		r.assertProxyConfigIsImmutable(t, agent.Name)
	})
	r.subtest("after its labels and its namespace's are removed", func(t *testing.T) {
		r.kubectl("label", "pod", agent.Name, "kagenti.io/type-")
		r.kubectl("label", "namespace", r.name, "release-")
		r.assertProxyConfigIsImmutable(t, agent.Name)
	})
	r.subtest("while it is being deleted", func(t *testing.T) {
		r.kubectl("delete", "pod", agent.Name, "--wait=false")
		r.assertProxyConfigIsImmutable(t, agent.Name)
	})
	r.subtest("its finalizer can be removed", func(t *testing.T) {
		r.kubectl("patch", "pod", agent.Name, "--type=merge", "--patch", `{"metadata": {"finalizers": null}}`)
		_, err := r.CoreV1().Pods(r.name).Get(t.Context(), agent.Name, metav1.GetOptions{})
		assert.True(t, apierrors.IsNotFound(err), "%v", err)
	})
}

// The policy has no selector that keeps it to one release, so these cases need a cluster with no other guard.
func TestTheProxyConfigPolicyFollowsTheActionAndSparesSystemNamespaces(t *testing.T) {
	t.Parallel()
	if before130(t) {
		newRelease(t, shared).requireGuardIsRefused()
		return
	}
	r := newRelease(t, ownPlane(t))
	r.mustUpgrade("guard: {enabled: true, action: warn}")
	warningsOfAChangeIn := func(t require.TestingT, namespace string) string {
		output := r.tryKubectl("annotate pod probe --overwrite --dry-run=server -n " + namespace + " " +
			renderedConfigAnnotation + "=changed")
		require.NoError(t, output.Err)
		return output.Stderr
	}
	pod := podWith("", "")
	pod.Annotations = map[string]string{renderedConfigAnnotation: "{}"}
	for _, namespace := range []string{r.name, r.namespace, "kube-system"} {
		r.awaitPodCreation(namespace, pod)
	}

	eventually(t, func(t *assert.CollectT) {
		assert.Contains(t, warningsOfAChangeIn(t, r.name), "[proxy-config-changed]")
	})
	assert.Empty(t, warningsOfAChangeIn(t, r.namespace))
	assert.Empty(t, warningsOfAChangeIn(t, "kube-system"))
}

// awaitPodCreation retries, because a new namespace gets its default ServiceAccount a moment later.
func (r *release) awaitPodCreation(namespace string, pod *corev1.Pod) {
	r.t.Helper()
	eventually(r.t, func(t *assert.CollectT) {
		_, err := r.CoreV1().Pods(namespace).Create(r.t.Context(), pod, metav1.CreateOptions{})
		assert.NoError(t, err)
	})
}
