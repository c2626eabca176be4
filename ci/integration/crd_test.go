package integration

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/kagenti/kagenti-webhook/ci/internal/testenv"
)

func TestServerFollowsTheCRDAsItComesAndGoes(t *testing.T) {
	t.Parallel()
	r := newRelease(t, ownPlane(t)).up("crds: {install: false}")
	require.Empty(t, r.kubectl("get", "crds", "-o", "name"))
	assert.Equal(t, defaultSidecars, initNames(r.admit(agentPod())))

	require.NoError(t, installCRD(t.Context(), r.Cluster))
	r.apply(agentRuntime("late", "v1", "Pod", "probe"))
	r.eventually(agentPod(), func(t *assert.CollectT, pod *corev1.Pod) { assert.Equal(t, "late", statusOf(t, pod).AgentRuntime) })

	r.kubectl("delete", "crd", crdName)
	r.eventually(agentPod(), func(t *assert.CollectT, pod *corev1.Pod) { assert.Empty(t, statusOf(t, pod).AgentRuntime) })
}

func TestSomeoneElsesCRDIsLeftAlone(t *testing.T) {
	t.Parallel()
	for _, helm := range []testenv.Tool{testenv.Helm3, testenv.Helm4} {
		r := newRelease(t, shared)
		r.helm = helm
		before := r.kubectl("get", "crd", crdName, "-o", "yaml")
		require.NoError(t, r.upgrade("").Err)
		require.NoError(t, r.upgrade("logLevel: warn").Err)
		require.NoError(t, r.Run(t.Context(), helm, "uninstall", r.name, "-n", r.namespace).Err)
		assert.Equal(t, before, r.kubectl("get", "crd", crdName, "-o", "yaml"))
	}
}

func TestTheOperatorsFieldsAreNotPruned(t *testing.T) {
	t.Parallel()
	r := newRelease(t, shared)
	r.apply(`{apiVersion: agent.kagenti.dev/v1alpha1, kind: AgentRuntime, metadata: {name: a},
		spec: {type: agent, targetRef: {apiVersion: v1, kind: Pod, name: a}, later: one, identity: {later: two}}}`)
	r.kubectl("patch", "art", "a", "--subresource=status", "--type=merge", "-p", `{"status":{"phase":"three"}}`)
	assert.Equal(t, "one two three", r.kubectl("get", "agentrt", "a", "-o", "jsonpath={.spec.later} {.spec.identity.later} {.status.phase}"))
}

// takeOverCRD installs a chart that, like kagenti-operator's, has the CRD in crds/.
// Helm 4 applies it as the same field manager, which drops our annotations.
func (r *release) takeOverCRD() {
	r.t.Helper()
	chart := r.t.TempDir()
	require.NoError(r.t, os.Mkdir(filepath.Join(chart, "crds"), 0o700))
	require.NoError(r.t, os.WriteFile(filepath.Join(chart, "Chart.yaml"), []byte("{apiVersion: v2, name: operator, version: 1.0.0}"), 0o600))
	require.NoError(r.t, os.WriteFile(filepath.Join(chart, "crds", "crd.yaml"), []byte(readFile(r.t, "crds", "agent.kagenti.dev_agentruntimes.yaml")), 0o600))
	require.NoError(r.t, r.Run(r.t.Context(), testenv.Helm4, "install", "operator", chart).Err)
	require.NotContains(r.t, r.kubectl("get", "crd", crdName, "-o", "jsonpath={.metadata.annotations}"), "helm.sh")
}

func TestNoUpgradeDeletesTheCRD(t *testing.T) {
	t.Parallel()
	r := newRelease(t, ownPlane(t))
	require.NoError(t, r.upgrade("", "--wait").Err)
	r.apply(agentRuntime("precious", "v1", "Pod", "probe"))
	intact := func() {
		t.Helper()
		require.Empty(t, r.kubectl("get", "crd", crdName, "-o", "jsonpath={.metadata.deletionTimestamp}"))
		r.kubectl("get", "agentruntime", "precious")
	}
	require.NoError(t, r.upgrade("crds: {install: false}").Err)
	intact()
	require.NoError(t, r.upgrade("").Err)

	r.takeOverCRD()
	var refusal testenv.Output
	for _, r.helm = range []testenv.Tool{testenv.Helm3, testenv.Helm4} {
		for _, values := range []string{"", "crds: {install: false}", "fullnameOverride: renamed", "webhook: {enabled: false}"} {
			refusal = r.upgrade(values)
			require.ErrorContains(t, refusal.Err, "this upgrade would delete CRD", values)
		}
	}
	intact()

	_, fix, _ := strings.Cut(refusal.Stderr, "  kubectl ")
	fix, _, _ = strings.Cut(fix, "\n")
	r.kubectl(strings.Fields(fix)...)
	require.NoError(t, r.upgrade("").Err)
	require.NoError(t, r.Run(t.Context(), r.helm, "uninstall", r.name, "-n", r.namespace).Err)
	intact()
}
