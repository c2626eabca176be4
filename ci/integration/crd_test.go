package integration

import (
	"os"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/kagenti/kagenti-webhook/ci/internal/testenv"
)

func TestServerFollowsTheCRDAsItComesAndGoes(t *testing.T) {
	t.Parallel()
	r := newRelease(t, ownPlane(t)).up("crds: {install: false}")

	// The server works without the CRD.
	require.Empty(t, r.kubectl("get", "crds", "-o", "name"))
	assert.Equal(t, defaultSidecars, initNames(r.admit(agentPod())))

	// It uses AgentRuntimes once the CRD exists.
	require.NoError(t, installCRD(t.Context(), r.Cluster))
	r.apply(agentRuntime("late", "v1", "Pod", "probe"))
	r.eventually(agentPod(), func(t *assert.CollectT, pod *corev1.Pod) {
		assert.Equal(t, "late", statusOf(t, pod).AgentRuntime)
	})

	// It forgets them when the CRD is deleted.
	r.kubectl("delete", "crd", crdName)
	r.eventually(agentPod(), func(t *assert.CollectT, pod *corev1.Pod) {
		assert.Empty(t, statusOf(t, pod).AgentRuntime)
	})
}

func TestSomeoneElsesCRDIsLeftAlone(t *testing.T) {
	t.Parallel()
	for _, helm := range supportedHelmVersions {
		t.Run(helm.Bundle, func(t *testing.T) {
			r := newRelease(t, shared)
			r.helm = helm
			before := r.kubectl("get", "crd", crdName, "-o", "yaml")

			r.mustUpgrade("")
			r.mustUpgrade("logLevel: warn")
			r.uninstall()

			after := r.kubectl("get", "crd", crdName, "-o", "yaml")
			assert.Equal(t, before, after)
		})
	}
}

// A later kagenti-operator may use fields that our copy of the CRD does not list.
func TestTheOperatorsFieldsAreNotPruned(t *testing.T) {
	t.Parallel()
	r := newRelease(t, shared)
	r.apply(`
apiVersion: agent.kagenti.dev/v1alpha1
kind: AgentRuntime
metadata:
  name: a
spec:
  type: agent
  targetRef: {apiVersion: v1, kind: Pod, name: a}
  later: one
  identity:
    later: two
`)

	// These commands also use both of the CRD's short names.
	r.kubectl("patch", "art", "a", "--subresource=status", "--type=merge", "--patch", `{"status": {"phase": "three"}}`)
	stored := r.kubectl("get", "agentrt", "a", "-o", "jsonpath={.spec.later} {.spec.identity.later} {.status.phase}")
	assert.Equal(t, "one two three", stored)
}

// takeOverCRD installs a release named operator whose chart, like kagenti-operator's, has the CRD in crds/.
// Helm 4 applies it as the same field manager, which drops our annotations.
func (r *release) takeOverCRD() {
	r.t.Helper()
	crd := readFile(r.t, "crds", "agent.kagenti.dev_agentruntimes.yaml")
	chart := r.t.TempDir()
	require.NoError(r.t, os.CopyFS(chart, fstest.MapFS{
		"Chart.yaml":    {Data: []byte("{apiVersion: v2, name: operator, version: 1.0.0}")},
		"crds/crd.yaml": {Data: []byte(crd)},
	}))

	output := r.Run(r.t.Context(), testenv.Helm4, "install", "operator", chart)
	require.NoError(r.t, output.Err)

	annotations := r.kubectl("get", "crd", crdName, "-o", "jsonpath={.metadata.annotations}")
	require.NotContains(r.t, annotations, "helm.sh")
}

// Deleting the CRD would delete every AgentRuntime.
func TestNoUpgradeDeletesTheCRD(t *testing.T) {
	t.Parallel()
	r := newRelease(t, ownPlane(t))
	r.mustUpgrade("", "--wait")
	r.apply(agentRuntime("kept", "v1", "Pod", "probe"))
	requireCRDAndRuntimeExist := func() {
		t.Helper()
		require.Empty(t, r.kubectl("get", "crd", crdName, "-o", "jsonpath={.metadata.deletionTimestamp}"))
		r.kubectl("get", "agentruntime", "kept")
	}

	// The keep annotation protects a CRD that the release stops rendering.
	r.mustUpgrade("crds: {install: false}")
	requireCRDAndRuntimeExist()
	r.mustUpgrade("")

	// Without that annotation, the chart refuses every upgrade.
	r.takeOverCRD()
	upgrades := []string{"", "crds: {install: false}", "fullnameOverride: renamed", "webhook: {enabled: false}"}
	var refusal testenv.Output
	for _, helm := range supportedHelmVersions {
		r.helm = helm
		for _, values := range upgrades {
			refusal = r.upgrade(values)
			require.ErrorContains(t, refusal.Err, "this upgrade would delete CRD", "%s with %q", helm.Bundle, values)
		}
	}
	requireCRDAndRuntimeExist()

	// The command in the refusal makes upgrading and uninstalling safe.
	_, afterKubectl, _ := strings.Cut(refusal.Stderr, "  kubectl ")
	fixArgs, _, _ := strings.Cut(afterKubectl, "\n")
	r.kubectl(strings.Fields(fixArgs)...)
	r.mustUpgrade("")
	r.uninstall()
	requireCRDAndRuntimeExist()
}
