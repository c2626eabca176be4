package integration

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kagenti/kagenti-webhook/ci/internal/testenv"
)

// guardOverOpenWebhook makes the webhook fail open, so that with the server down only the guard can deny a Pod.
const guardOverOpenWebhook = `
guard:
  enabled: true
webhook:
  failurePolicy: Ignore
`

// classicSidecars is the spec of a Pod that an earlier version injected, with all that it recognised them by.
const classicSidecars = `
volumes:
  - {name: envoy-config, configMap: {name: envoy-config}}
  - {name: shared-data, emptyDir: {}}
initContainers:
  - {name: proxy-init, image: a, env: [{name: PROXY_PORT}, {name: PROXY_UID}]}
  - name: envoy-proxy
    image: envoy
    restartPolicy: Always
    env:
      - {name: CLIENT_ID_FILE, value: /shared/client-id.txt}
      - {name: CLIENT_SECRET_FILE, value: /shared/client-secret.txt}
    volumeMounts:
      - {name: envoy-config, mountPath: /etc/envoy}
      - {name: shared-data, mountPath: /shared}
`

// assertPoliciesAreWellTyped waits for the controller that checks each policy's CEL against the API's types.
func (r *release) assertPoliciesAreWellTyped() {
	r.t.Helper()
	eventually(r.t, func(t *assert.CollectT) {
		policies, err := r.AdmissionregistrationV1().ValidatingAdmissionPolicies().List(r.t.Context(), metav1.ListOptions{})
		require.NoError(t, err)
		require.NotEmpty(t, policies.Items)
		for _, policy := range policies.Items {
			require.NotNil(t, policy.Status.TypeChecking, policy.Name)
			assert.Empty(t, policy.Status.TypeChecking.ExpressionWarnings, policy.Name)
		}
	})
}

// awaitKubectlDenial repeats a kubectl command until it fails with the message. The API server takes a moment
// to load a new policy.
func (r *release) awaitKubectlDenial(args, message string) {
	r.t.Helper()
	eventually(r.t, func(t *assert.CollectT) {
		assert.ErrorContains(t, r.tryKubectl(args).Err, message)
	})
}

func TestThePoliciesAreInstalledByVersion(t *testing.T) {
	t.Parallel()
	r := newRelease(t, shared)

	r.mustUpgrade("guard: {lockRunningPods: true}")
	installed := r.Run(t.Context(), r.helm, "get", "all", r.name, "--namespace", r.namespace)
	require.NoError(t, installed.Err)
	withGuard := r.upgrade("guard: {enabled: true}")

	const note = "whoever can update a Pod can turn its token check off"
	if before130(t) {
		assert.NotContains(t, installed.Stdout, "kind: ValidatingAdmissionPolicy")
		assert.Contains(t, installed.Stdout, note)
		assert.ErrorContains(t, withGuard.Err, "guard.enabled needs Kubernetes 1.30")
	} else {
		assert.Contains(t, installed.Stdout, "kind: ValidatingAdmissionPolicy")
		assert.NotContains(t, installed.Stdout, note)
		assert.NoError(t, withGuard.Err)
	}
}

func TestTheGuardCatchesAMissingProxy(t *testing.T) {
	t.Parallel()
	r := newRelease(t, shared)
	olderAgent := podWith(agentLabel, classicSidecars)
	olderAgent.Name = "older"
	olderAgent.Finalizers = []string{"example.com/held"}
	r.createPod(olderAgent)
	r.up(guardOverOpenWebhook)

	// A Pod cannot become an agent after it was created, but a new agent is admitted.
	r.kubectl("run", "plain", "--image=app")
	r.awaitKubectlDenial("label pod plain kagenti.io/type=agent --dry-run=server", "[proxy-missing]")
	injected := r.admit(agentPod())

	// A later webhook cannot remove the proxy.
	emptyInitContainers := func(*corev1.Pod) string {
		return `[{"op": "add", "path": "/spec/initContainers", "value": []}]`
	}
	r.apply(thirdPartyWebhook{
		name:          "z" + r.name,
		clientConfig:  trustedWebhook(t, emptyInitContainers),
		onlyNamespace: r.name,
		rules:         rulesForPods,
		extraFields:   []string{"reinvocationPolicy: IfNeeded", "objectSelector: {matchLabels: {strip: me}}"},
	}.mutating())
	r.awaitDenial(podWith(agentLabel+", strip: me", ""), "[proxy-missing]")

	// With the server down, agents are denied, even with the sidecars' names or with the classic sidecars.
	r.server.Kill()
	r.awaitDenial(agentPod(), "[proxy-missing]")
	lookalike := podWith(agentLabel, `
initContainers:
  - {name: proxy-init, image: a}
containers:
  - {name: authbridge-proxy, image: a}
`)
	r.awaitDenial(lookalike, "[proxy-missing]")
	r.awaitDenial(podWith(agentLabel, classicSidecars), "[proxy-missing]")

	// The sidecars of a restored Pod count, unless another container has taken the redirect's place.
	restored := agentPod()
	restored.Spec = injected.Spec
	r.admit(restored)
	restored.Spec.InitContainers[0] = corev1.Container{Name: "proxy-init", Image: "a"}
	r.awaitDenial(restored, "[proxy-missing]")

	// A running agent with the classic sidecars can still be changed and deleted.
	r.kubectl("set", "image", "pod/older", "envoy-proxy=newer")
	r.kubectl("label", "pod", "older", "a=b")
	r.kubectl("delete", "pod", "older", "--wait=false")
	r.kubectl("patch", "pod", "older", "--type=merge", "--patch", `{"metadata": {"finalizers": null}}`)

	// With the action "warn", the Pod is admitted with a warning.
	r.mustUpgrade(guardOverOpenWebhook, "--set", "guard.action=warn")
	eventually(t, func(t *assert.CollectT) {
		output := r.tryKubectl("run a --image=app -l kagenti.io/type=agent --dry-run=server")
		require.NoError(t, output.Err)
		assert.Contains(t, output.Stderr, "[proxy-missing]")
	})
}

// Proxies that are running stay protected, but nothing judges a new Pod.
func TestOnlyThePoliciesForRunningPodsStayWhenInjectionIsOff(t *testing.T) {
	t.Parallel()
	output := render(t, testenv.Helm4, "{guard: {enabled: true}, featureGates: {globalEnabled: false}}")
	require.NoError(t, output.Err)
	objects, err := testenv.ParseManifest(output.Stdout)
	require.NoError(t, err)

	var policies []string
	for _, object := range objects {
		if object.GetKind() == "ValidatingAdmissionPolicy" {
			policies = append(policies, object.GetName())
		}
	}
	assert.ElementsMatch(t, []string{"kagenti-webhook-proxy-config", "kagenti-webhook-proxy-binding"}, policies)
}

func TestTheGuardHoldsImagesAndRepositoriesToTheMirror(t *testing.T) {
	t.Parallel()
	r := newRelease(t, ownPlane(t))
	r.kubectl("run", "older", "--image=outside")
	r.apply(gitRepositoryCRD())
	r.mustUpgrade(airGapValues(t, r.name)+"webhook: {failurePolicy: Ignore}\nrossoctl: {enabled: true}\n",
		"--set", "image.repository=public.example/own,image.tag=1")
	r.server = r.startReadyServer(r.address)

	// New Pods are admitted, because the server moves their images into the mirror.
	r.kubectl("run", "plain", "--image=app")

	// An update or an ephemeral container cannot bring in an image from outside.
	r.awaitKubectlDenial("set image pod/plain plain=nginx --dry-run=server", "[outside-mirror] image nginx")
	debug := r.tryKubectl("debug plain --image=busybox --profile=general")
	require.ErrorContains(t, debug.Err, "[outside-mirror] image busybox")
	r.kubectl("debug", "plain", "--image=registry.example/hub/library/busybox", "--profile=general")

	// An agent is admitted too, because the mirror also takes our own image, which its sidecars run.
	for _, sidecar := range r.admit(agentPod()).Spec.InitContainers {
		assert.Equal(t, "registry.example/mirror/public.example/own:1", sidecar.Image)
	}

	// A Pod from before the guard can still be changed.
	r.kubectl("label", "pod", "older", "a=b")

	// A GitRepository is admitted only if a rule mirrors its host.
	_, err := r.Apply(t.Context(), r.name, gitRepository("a", "https://gitlab.example/a"))
	require.ErrorContains(t, err, "[outside-mirror]")
	r.apply(gitRepository("a", "https://github.com/a"))

	// The doctor's dry run passes the guard.
	doctor := r.Run(t.Context(), testenv.Helm4, "kagenti", "doctor")
	assert.Contains(t, doctor.Stdout, "✓ Dry-run Pods")

	// With the server down, the guard sees images as they were written. It matches whole path segments.
	r.server.Kill()
	images := []struct {
		image       string
		wantAllowed bool
	}{
		{image: "registry.example/apps:1", wantAllowed: true},
		{image: "registry.example/apps/a", wantAllowed: true},
		{image: "registry.example/appstore", wantAllowed: false},
		{image: "registryxexample/apps/a", wantAllowed: false},
	}
	for _, test := range images {
		pod := podWith("", "")
		pod.Spec.Containers[0].Image = test.image
		_, err := r.dryRun(pod)
		assert.Equal(t, test.wantAllowed, err == nil, "%s: %v", test.image, err)
	}

	// Outside the mirror's namespaces, it denies a tool under either prefix, but not a Pod without a type.
	const withoutProxy = ",kagenti.io/envoy-proxy-inject=false"
	tool := r.tryKubectl("run a -n default --image=app -l kagenti.io/type=tool" + withoutProxy)
	require.ErrorContains(t, tool.Err, "[outside-mirror]")
	rossoctlTool := r.tryKubectl("run a -n default --image=app -l rossoctl.io/type=tool" + withoutProxy)
	require.ErrorContains(t, rossoctlTool.Err, "[outside-mirror]")
	r.kubectl("run", "a", "-n", "default", "--image=app")

	r.assertPoliciesAreWellTyped()
}
