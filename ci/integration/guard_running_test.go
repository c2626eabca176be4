package integration

import (
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
)

const (
	configChanged   = `\[proxy-config-changed\] .* Fix: `
	imageChanged    = `\[proxy-image-changed\] .* Fix: `
	privilegedDebug = `\[privileged-debug-container\] .* Fix: `

	volcano = "system:serviceaccount:volcano-system:volcano-scheduler"

	changeProxyConfig = "annotate pod probe --overwrite --dry-run=server " + renderedConfigAnnotation + "={}"
)

// dryRunPatch sends a strategic merge patch to a stored Pod, or to a subresource of it.
func (r *release) dryRunPatch(podName, patch string, subresources ...string) (*corev1.Pod, error) {
	options := metav1.PatchOptions{DryRun: []string{metav1.DryRunAll}}
	pods := r.CoreV1().Pods(r.name)
	return pods.Patch(r.t.Context(), podName, types.StrategicMergePatchType, []byte(patch), options, subresources...)
}

// dryRunDebug adds an ephemeral container, which has the given JSON fields besides its name and image.
func (r *release) dryRunDebug(podName, fields string) error {
	patch := `{"spec": {"ephemeralContainers": [{"name": "debug", "image": "debug", ` + fields + `}]}}`
	_, err := r.dryRunPatch(podName, patch, "ephemeralcontainers")
	return err
}

// containerField returns the field of the Pod's spec that lists the container.
func containerField(pod *corev1.Pod, containerName string) string {
	if slices.Contains(initNames(pod), containerName) {
		return "initContainers"
	}
	return "containers"
}

// dryRunImage changes the image of one of a stored Pod's containers or init containers.
func (r *release) dryRunImage(pod *corev1.Pod, containerName string) error {
	field := containerField(pod, containerName)
	_, err := r.dryRunPatch(pod.Name, fmt.Sprintf(`{"spec": {%q: [{"name": %q, "image": "other"}]}}`, field, containerName))
	return err
}

// assertAnnotationIsLocked tries each way to change the configuration of a stored Pod's proxy-sidecar.
func (r *release) assertAnnotationIsLocked(t *testing.T, pod *corev1.Pod) {
	t.Helper()
	annotationChanges := map[string]string{
		"another value":         fmt.Sprintf(`{%q: "{}"}`, renderedConfigAnnotation),
		"an empty value":        fmt.Sprintf(`{%q: ""}`, renderedConfigAnnotation),
		"no such annotation":    fmt.Sprintf(`{%q: null}`, renderedConfigAnnotation),
		"no annotations at all": "null",
	}
	for name, annotations := range annotationChanges {
		patch := `{"metadata": {"annotations": ` + annotations + `}}`
		_, err := r.dryRunPatch(pod.Name, patch)
		assert.Regexp(t, configChanged, err, name)
		_, err = r.dryRunPatch(pod.Name, patch, "status")
		assert.Regexp(t, configChanged, err, "%s, through the status", name)

		// The API server itself drops a change to annotations that comes through these.
		for _, subresource := range []string{"ephemeralcontainers", "resize"} {
			patched, err := r.dryRunPatch(pod.Name, patch, subresource)
			require.NoError(t, err, subresource)
			assert.Contains(t, patched.Annotations[renderedConfigAnnotation], "jwt-validation", subresource)
		}
	}
}

// assertPodIsLocked tries each edit that would turn a stored Pod's token check off, and then some harmless ones.
func (r *release) assertPodIsLocked(t *testing.T, pod *corev1.Pod) {
	t.Helper()
	if pod.Annotations[renderedConfigAnnotation] != "" {
		r.assertAnnotationIsLocked(t, pod)
	} else {
		const patch = `{"spec": {%q: [{"name": "authbridge-proxy", "env": [{"name": "KAGENTI_PROXY_CONFIG", "value": "{}"}]}]}}`
		_, err := r.dryRunPatch(pod.Name, fmt.Sprintf(patch, containerField(pod, "authbridge-proxy")))
		require.ErrorContains(t, err, "pod updates may not change fields other than")
		_, err = r.dryRunPatch(pod.Name, `{"metadata": {"annotations": null}}`)
		require.NoError(t, err, "the built-in proxy reads no annotation")
	}

	for _, sidecar := range defaultSidecars {
		assert.Regexp(t, imageChanged, r.dryRunImage(pod, sidecar), sidecar)
	}

	privilegedFields := []string{
		`"targetContainerName": "authbridge-proxy"`,
		`"securityContext": {"privileged": true}`,
		`"securityContext": {"capabilities": {"add": ["NET_RAW", "NET_ADMIN"]}}`,
		`"securityContext": {"capabilities": {"add": ["cap_net_admin"]}}`,
		`"securityContext": {"capabilities": {"add": ["SYS_ADMIN"]}}`,
		`"securityContext": {"capabilities": {"add": ["ALL"]}}`,
	}
	for _, fields := range privilegedFields {
		assert.Regexp(t, privilegedDebug, r.dryRunDebug(pod.Name, fields), fields)
	}

	_, err := r.dryRunPatch(pod.Name, `{"metadata": {"labels": {"a": "b"}, "annotations": {"a": "b"}}}`)
	require.NoError(t, err, "other metadata")
	_, err = r.dryRunPatch(pod.Name, `{"status": {"message": "as from a kubelet"}}`, "status")
	assert.NoError(t, err, "the status")
	assert.NoError(t, r.dryRunImage(pod, "app"))
}

// dryRunBinding binds a Pod to a node through a path below the namespace. An empty user means the administrator.
func (r *release) dryRunBinding(user, path, podName string, annotations map[string]string) error {
	config := rest.CopyConfig(r.Config)
	config.Impersonate.UserName = user
	client, err := kubernetes.NewForConfig(config)
	require.NoError(r.t, err)

	binding := &corev1.Binding{
		ObjectMeta: metav1.ObjectMeta{Name: podName, Annotations: annotations},
		Target:     corev1.ObjectReference{Kind: "Node", Name: "node"},
	}
	request := client.CoreV1().RESTClient().Post().AbsPath("/api/v1/namespaces", r.name, path)
	return request.Param("dryRun", metav1.DryRunAll).Body(binding).Do(r.t.Context()).Error()
}

// The policies apply to the whole cluster, so this needs a cluster with no other release.
func TestNoEditOfARunningPodTurnsItsCheckOff(t *testing.T) {
	t.Parallel()
	r := newRelease(t, ownPlane(t))
	r.up(fmt.Sprintf(`
defaults:
  overrides:
    - {name: ordinary, namespaces: [%[1]s], selector: {matchLabels: {sidecars: ordinary}}, nativeSidecars: false}
    - {name: upstream, namespaces: [%[1]s], selector: {matchLabels: {profile: proxy-sidecar}}, profile: proxy-sidecar}
`, r.name))
	createAgent := func(name, profile, sidecars string) *corev1.Pod {
		pod := podWith(fmt.Sprintf("%s, profile: %s, sidecars: %s", agentLabel, profile, sidecars), "")
		pod.Name = name
		pod.Finalizers = []string{"example.com/held"}
		created := r.createPod(pod)
		require.Equal(t, profile, statusOf(t, created).Profile)
		return created
	}
	agent := createAgent("probe", "proxy-sidecar", "native")
	r.applyWhenServed(podRuntime("routed", "routed", routeToTheTool))
	r.awaitRuntimes()
	agents := []*corev1.Pod{agent, createAgent("builtin", "builtin", "native"), createAgent("routed", "builtin", "native")}
	ordinaryAgents := []*corev1.Pod{
		createAgent("ordinary", "proxy-sidecar", "ordinary"),
		createAgent("ordinary-builtin", "builtin", "ordinary"),
	}

	r.server.Kill()
	r.awaitKubectlDenial(changeProxyConfig, "[proxy-config-changed]")

	r.subtest("an agent of each profile", func(t *testing.T) {
		for _, pod := range agents {
			r.assertPodIsLocked(t, pod)
			r.kubectl("debug", pod.Name, "--image=debug", "--profile=general", "--target=app")
		}
	})
	r.subtest("sidecars that are not native", func(t *testing.T) {
		for _, pod := range ordinaryAgents {
			require.Equal(t, []string{"proxy-init"}, initNames(pod))
			r.assertPodIsLocked(t, pod)
		}
	})
	r.subtest("a Binding", func(t *testing.T) {
		r.kubectl("create", "clusterrolebinding", "volcano", "--clusterrole=system:kube-scheduler", "--user="+volcano)
		r.awaitPermission(volcano, "create bindings")
		changed := map[string]string{renderedConfigAnnotation: "{}"}
		eventually(t, func(t *assert.CollectT) {
			assert.Error(t, r.dryRunBinding("", "bindings", agent.Name, changed), "the policy is not loaded yet")
		})

		for _, path := range []string{"bindings", "pods/probe/binding"} {
			assert.Regexp(t, configChanged, r.dryRunBinding("", path, agent.Name, changed), path)
			assert.NoError(t, r.dryRunBinding("", path, agent.Name, nil), path)
			assert.NoError(t, r.dryRunBinding("", path, agent.Name, map[string]string{"a": "b"}), path)
			assert.NoError(t, r.dryRunBinding(volcano, path, agent.Name, agent.Annotations), path)
		}
	})
	r.subtest("other Pods are left alone", func(t *testing.T) {
		other := podWith("", "initContainers: [{name: proxy-init, image: own}, {name: authbridge-proxy, image: own}]")
		other.Name = "other"
		r.createPod(other)
		assert.NoError(t, r.dryRunImage(other, "proxy-init"))
		assert.NoError(t, r.dryRunDebug(other.Name, `"securityContext": {"privileged": true}`))
	})
	r.subtest("so are the system's namespaces and the webhook's", func(t *testing.T) {
		for _, namespace := range []string{r.namespace, "kube-system"} {
			eventually(t, func(t *assert.CollectT) {
				// A new namespace gets its default ServiceAccount a moment later.
				assert.NoError(t, r.tryKubectl("get serviceaccount default -n "+namespace).Err)
			})
			r.kubectl("run", "probe", "--image=app", "--annotations="+renderedConfigAnnotation+"=old", "-n", namespace)
			assert.NoError(t, r.tryKubectl(changeProxyConfig+" -n "+namespace).Err)
		}
	})
	r.subtest("the policies are well typed", func(*testing.T) {
		r.assertPoliciesAreWellTyped()
	})
	r.subtest("one value turns it off", func(t *testing.T) {
		r.mustUpgrade("guard: {lockRunningPods: false}")
		eventually(t, func(t *assert.CollectT) {
			assert.NoError(t, r.tryKubectl(changeProxyConfig).Err)
		})
		policies, err := r.AdmissionregistrationV1().ValidatingAdmissionPolicies().List(t.Context(), metav1.ListOptions{})
		require.NoError(t, err)
		assert.Empty(t, policies.Items)
		r.kubectl("debug", agent.Name, "--image=debug", "--profile=netadmin")
	})
	r.subtest("no other value or label turns it off", func(t *testing.T) {
		r.mustUpgrade(fmt.Sprintf(`
guard: {enabled: true, action: warn, trustedSchedulers: []}
featureGates: {globalEnabled: false}
webhook: {excludeNamespaces: [%s]}
`, r.name))
		r.awaitKubectlDenial(changeProxyConfig, "[proxy-config-changed]")
		// The privileged container of the last step must not block other edits.
		for _, pod := range agents {
			r.kubectl("label", "pod", pod.Name, "kagenti.io/type-")
			r.assertPodIsLocked(t, pod)
		}
		eventually(t, func(t *assert.CollectT) {
			assert.Regexp(t, configChanged, r.dryRunBinding(volcano, "bindings", agent.Name, agent.Annotations))
		})
	})
	r.subtest("while the Pod is being deleted", func(t *testing.T) {
		for _, pod := range agents {
			r.kubectl("delete", "pod", pod.Name, "--wait=false")
			r.assertPodIsLocked(t, pod)

			r.kubectl("patch", "pod", pod.Name, "--type=merge", "--patch", `{"metadata": {"finalizers": null}}`)
			_, err := r.CoreV1().Pods(r.name).Get(t.Context(), pod.Name, metav1.GetOptions{})
			assert.True(t, apierrors.IsNotFound(err), "%v", err)
		}
	})
}
