package integration

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kagenti/kagenti-webhook/ci/internal/podgen"
	"github.com/kagenti/kagenti-webhook/ci/internal/testenv"
)

// refusedAsTooOld is true on Kubernetes 1.29, where all that the guard can do is say so.
func (r *release) refusedAsTooOld() bool {
	if !before130(r.t) {
		return false
	}
	require.ErrorContains(r.t, r.upgrade("guard: {enabled: true}").Err, "guard.enabled needs Kubernetes 1.30")
	return true
}

func (r *release) awaitDenial(pod *corev1.Pod, code string) {
	r.t.Helper()
	eventually(r.t, func(t *assert.CollectT) {
		_, err := r.dryRun(pod)
		assert.ErrorContains(t, err, code)
	})
}

func (r *release) tryKubectl(args string) testenv.Output {
	return r.Run(r.t.Context(), testenv.Kubectl, append([]string{"-n", r.name}, strings.Fields(args)...)...)
}

func TestTheGuardCatchesAMissingProxy(t *testing.T) {
	t.Parallel()
	r := newRelease(t, shared)
	if r.refusedAsTooOld() {
		return
	}
	unprotected := agentPod()
	unprotected.Name, unprotected.Finalizers = "unprotected", []string{"example.com/held"}
	_, err := r.CoreV1().Pods(r.name).Create(t.Context(), unprotected, metav1.CreateOptions{})
	require.NoError(t, err)
	r.up("{guard: {enabled: true}, webhook: {failurePolicy: Ignore}}")

	r.kubectl("run", "plain", "--image=app")
	eventually(t, func(t *assert.CollectT) {
		assert.ErrorContains(t, r.tryKubectl("label pod plain kagenti.io/type=agent --dry-run=server").Err, "[proxy-missing]")
	})
	r.admit(agentPod())

	stripper := trustedWebhook(t, func(*corev1.Pod) string { return `[{"op":"add","path":"/spec/initContainers","value":[]}]` })
	r.apply(configuration("Mutating", "z"+r.name, stripper+", reinvocationPolicy: IfNeeded, objectSelector: {matchLabels: {strip: me}}, "+only(r.name)+rules("", "pods")))
	r.awaitDenial(podWith(agentLabel+", strip: me", ""), "[proxy-missing]")

	r.server.Kill()
	r.awaitDenial(agentPod(), "[proxy-missing]")
	r.awaitDenial(podWith(agentLabel, "initContainers: [{name: proxy-init, image: a}], containers: [{name: envoy-proxy, image: a}]"), "[proxy-missing]")
	for _, args := range []string{"label pod unprotected a=b", "delete pod unprotected --wait=false", `patch pod unprotected --type=merge -p {"metadata":{"finalizers":null}}`} {
		require.NoError(t, r.tryKubectl(args).Err)
	}

	require.NoError(t, r.upgrade("{guard: {enabled: true, action: warn}, webhook: {failurePolicy: Ignore}}").Err)
	eventually(t, func(t *assert.CollectT) {
		output := r.tryKubectl("run a --image=app -l kagenti.io/type=agent --dry-run=server")
		require.NoError(t, output.Err)
		assert.Contains(t, output.Stderr, "[proxy-missing]")
	})
}

func TestTheGuardWantsTheProxyWhereTheEngineDoes(t *testing.T) {
	t.Parallel()
	for _, switches := range []string{
		"featureGates: {injectTools: true, combinedSidecar: true}", "defaults: {nativeSidecars: false, sidecars: {envoyProxy: {enabled: false}}}",
	} {
		r := newRelease(t, shared)
		if r.refusedAsTooOld() {
			return
		}
		r.up("{guard: {enabled: true}, webhook: {failurePolicy: Ignore}, " + switches + "}")
		r.kubectl("run", "plain", "--image=app")
		eventually(t, func(t *assert.CollectT) {
			assert.Error(t, r.tryKubectl("label pod plain kagenti.io/type=agent kagenti.io/envoy-proxy-inject=true --dry-run=server").Err)
		})
		proxied := map[uint64]bool{}
		for seed := range uint64(80) {
			pod, err := r.dryRun(podgen.New(seed).Pod())
			require.NotContains(t, fmt.Sprint(err), "proxy-missing", seed)
			if err == nil {
				proxied[seed] = envOf(pod, "proxy-init", "PROXY_UID") != ""
			}
		}
		r.server.Kill()
		for seed, wanted := range proxied {
			_, err := r.dryRun(podgen.New(seed).Pod())
			assert.Equal(t, wanted, err != nil, "seed %d: %v", seed, err)
		}
	}
	for _, gate := range []string{"globalEnabled", "envoyProxy"} {
		assert.NotContains(t, render(t, testenv.Helm4, "{guard: {enabled: true}, featureGates: {"+gate+": false}}").Stdout, "ValidatingAdmissionPolicy")
	}
}

func TestTheGuardHoldsImagesAndRepositoriesToTheMirror(t *testing.T) {
	t.Parallel()
	r := newRelease(t, ownPlane(t))
	if r.refusedAsTooOld() {
		return
	}
	r.kubectl("run", "older", "--image=outside")
	r.apply(anyKind("source.toolkit.fluxcd.io", "GitRepository"))
	r.up(airGap(t, r.name) + "webhook: {failurePolicy: Ignore}\n")
	r.kubectl("run", "plain", "--image=app")
	r.admit(agentPod())

	eventually(t, func(t *assert.CollectT) {
		assert.ErrorContains(t, r.tryKubectl("set image pod/plain plain=nginx --dry-run=server").Err, "[outside-mirror] image nginx")
	})
	require.ErrorContains(t, r.tryKubectl("debug plain --image=busybox --profile=general").Err, "[outside-mirror] image busybox")
	require.NoError(t, r.tryKubectl("debug plain --image=registry.example/hub/library/busybox --profile=general").Err)
	require.NoError(t, r.tryKubectl("label pod older a=b").Err)

	_, err := r.Apply(t.Context(), r.name, gitRepository("a", "https://gitlab.example/a"))
	require.ErrorContains(t, err, "[outside-mirror]")
	r.apply(gitRepository("a", "https://github.com/a"))

	assert.Contains(t, r.Run(t.Context(), testenv.Helm4, "kagenti", "doctor").Stdout, "✓ a dry-run Pod gets its sidecars", "the canary passes the guard")

	r.server.Kill()
	for image, allowed := range map[string]bool{"registry.example/apps:1": true, "registry.example/apps/a": true, "registry.example/appstore": false, "registryxexample/apps/a": false} {
		_, err := r.dryRun(podWith("", "containers: [{name: a, image: '"+image+"'}]"))
		assert.Equal(t, allowed, err == nil, image)
	}
	require.ErrorContains(t, r.tryKubectl("run a -n default --image=app -l kagenti.io/type=tool").Err, "[outside-mirror]")
	require.NoError(t, r.tryKubectl("run a -n default --image=app").Err)
	assert.Empty(t, r.kubectl("get", "validatingadmissionpolicies", "-o", "jsonpath={.items[*].status.typeChecking.expressionWarnings}"))
}
