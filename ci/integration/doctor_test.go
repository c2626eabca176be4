package integration

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kagenti/kagenti-webhook/ci/internal/testenv"
)

// healthy marks the test as parallel, and returns a release on a control plane of its own.
// It has one agent, weather-agent, with everything that the agent needs.
func healthy(t *testing.T, values string) *release {
	t.Helper()
	t.Parallel()
	r := newRelease(t, ownPlane(t)).up(values)
	r.applyAgentPrerequisites()
	r.applyWeatherAgent()
	// The first Pod may have been made before the server saw its AgentRuntime.
	r.recreateWeatherAgentPod()
	return r
}

// applyAgentPrerequisites creates or repairs the ConfigMaps, the Secret and the CSI driver that sidecars need.
func (r *release) applyAgentPrerequisites() {
	r.t.Helper()
	r.apply(readFile(r.t, "docs", "examples", "agent-namespace.yaml"))
	r.apply(readFile(r.t, "ci", "demo", "csi-driver.yaml"))
}

// applyWeatherAgent creates or repairs the example agent, and waits until the server has seen its AgentRuntime.
func (r *release) applyWeatherAgent() {
	r.t.Helper()
	r.applyWhenServed(readFile(r.t, "docs", "examples", "weather-agent.yaml"))
	r.awaitRuntimes()
}

// recreateWeatherAgentPod replaces the agent's Pod with one that is admitted under the current configuration.
func (r *release) recreateWeatherAgentPod() {
	r.t.Helper()
	r.kubectl("delete", "pods", "--all")
	r.pods("app=weather-agent", 1)
}

func TestDoctorBeforeTheInstallAndWithoutRights(t *testing.T) {
	t.Parallel()
	r := newRelease(t, ownPlane(t))

	findings, output := kagenti(t, r.Cluster, "doctor")
	require.Len(t, findings, 1)
	assert.Equal(t, "not-installed", findings[0].Code)
	assert.Zero(t, output.ExitCode)

	r.up("")

	t.Run("an unknown release is an error", func(t *testing.T) {
		output := r.Run(t.Context(), testenv.Helm4, "kagenti", "doctor", "absent")
		assert.Equal(t, 2, output.ExitCode)
	})
	for _, command := range []string{"doctor", "certs", "audit"} {
		t.Run(command+" without rights only skips", func(t *testing.T) {
			findings, _ := kagenti(t, r.Cluster, command, "--kube-as-user=nobody")
			assert.NotEmpty(t, findings)
			assert.Equal(t, findings, findings.With("skipped"))
		})
	}
	t.Run("no check passes without rights", func(t *testing.T) {
		output := r.Run(t.Context(), testenv.Helm4, "kagenti", "doctor", "--kube-as-user=nobody")
		assert.NotContains(t, output.Stdout, "✓")
	})
}

// Argo CD applies the rendered chart, so Helm has no record of such an install.
func TestDoctorFindsAnInstallThatHelmDidNotMake(t *testing.T) {
	t.Parallel()
	r := newRelease(t, ownPlane(t))
	require.NoError(t, r.CreateNamespace(t.Context(), r.namespace, nil))
	rendered := render(t, testenv.Helm3, r.baseValues())
	r.apply(rendered.Stdout)
	r.startReadyServer(r.address)

	output := r.Run(t.Context(), testenv.Helm3, "kagenti", "doctor", "--kube-context", "testenv")

	require.NoError(t, output.Err)
	assert.Contains(t, output.Stdout, "context testenv")
	assert.Contains(t, output.Stdout, "Helm has no record")
	assert.Contains(t, output.Stdout, "✓ a dry-run Pod gets its sidecars")
}
