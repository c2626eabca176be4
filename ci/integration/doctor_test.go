package integration

import (
	"bufio"
	"io"
	"os"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kagenti/kagenti-webhook/ci/internal/testenv"
)

// healthy marks the test as parallel, and returns a release on a control plane of its own.
// It has one agent, weather-agent.
func healthy(t *testing.T, values string) *release {
	t.Helper()
	t.Parallel()
	r := newRelease(t, ownPlane(t)).up(values)
	r.applyWeatherAgent()
	// The first Pod may have been made before the server saw its AgentRuntime.
	r.recreateWeatherAgentPod()
	return r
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
			findings, output := kagenti(t, r.Cluster, command, "--kube-as-user=nobody")
			assert.Equal(t, 2, output.ExitCode)
			assert.NotEmpty(t, findings)
			assert.Equal(t, findings, findings.With("skipped"))
		})
	}
	t.Run("no check passes without rights", func(t *testing.T) {
		output := r.Run(t.Context(), testenv.Helm4, "kagenti", "doctor", "--kube-as-user=nobody")
		assert.NotContains(t, output.Stdout, "✓")
	})
}

// Kustomize renders the chart for the namespace "default", and then moves the objects, but not the selector.
func TestASelectorThatExcludesTheWrongNamespaceIsNamed(t *testing.T) {
	t.Parallel()
	r := newRelease(t, ownPlane(t))
	require.NoError(t, r.CreateNamespace(t.Context(), r.namespace, nil))
	rendered := render(t, testenv.Helm3, "", "--namespace", "default")
	require.NoError(t, rendered.Err)
	dir := t.TempDir()
	require.NoError(t, os.CopyFS(dir, fstest.MapFS{
		"kustomization.yaml": {Data: []byte("{namespace: " + r.namespace + ", resources: [chart.yaml]}")},
		"chart.yaml":         {Data: []byte(rendered.Stdout)},
	}))
	wrong := fault{code: "wrong-namespace-excluded", severity: "error", mentions: "default"}

	inFiles, output := kagenti(t, offline(t), "audit", dir)
	require.NotEmpty(t, inFiles.With(wrong.code), output.Stdout)
	assert.Contains(t, inFiles.With(wrong.code)[0].Message, r.namespace)
	assert.Equal(t, 1, output.ExitCode)

	r.apply(r.kubectl("kustomize", dir))
	r.awaitFinding("audit", wrong)
	r.awaitFinding("doctor", wrong)

	// The chart, rendered for the namespace in which it runs, has no such finding.
	r.apply(render(t, testenv.Helm3, "").Stdout)
	findings, _ := kagenti(t, r.Cluster, "audit")
	assert.Empty(t, findings.With(wrong.code))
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
	assert.Contains(t, output.Stdout, "✓ Dry-run Pods")

	// That Helm has no record is a finding of severity info.
	quiet := r.Run(t.Context(), testenv.Helm3, "kagenti", "doctor", "--quiet")
	require.NoError(t, quiet.Err)
	assert.NotContains(t, quiet.Stdout, "✓")
	assert.NotContains(t, quiet.Stdout, "Helm has no record")
	assert.Contains(t, quiet.Stdout, "\n0 errors, ")

	strict := r.Run(t.Context(), testenv.Helm3, "kagenti", "doctor", "--quiet", "--fail-on=info")
	assert.Equal(t, 1, strict.ExitCode)
	assert.Contains(t, strict.Stdout, "Helm has no record")
}

func TestDoctorWaitsForTheInstallAndWritesAReport(t *testing.T) {
	t.Parallel()
	r := newRelease(t, ownPlane(t))
	doctor := r.Command(t.Context(), testenv.Helm4, "kagenti", "doctor", "--wait", "--timeout=5m", "-o", "markdown")
	var report strings.Builder
	doctor.Stdout = &report
	progress, err := doctor.StderrPipe()
	require.NoError(t, err)
	require.NoError(t, doctor.Start())
	lines := bufio.NewScanner(progress)
	awaitLine := func(text string) {
		for !strings.Contains(lines.Text(), text) {
			require.True(t, lines.Scan(), "the doctor ended before it said %q", text)
		}
	}

	awaitLine("waiting: the chart is not installed")
	r.mustUpgrade("")
	awaitLine("waiting: error")
	r.startReadyServer(r.address)

	_, err = io.Copy(io.Discard, progress)
	require.NoError(t, err)
	require.NoError(t, doctor.Wait())
	assert.Contains(t, report.String(), "**0 errors")
	assert.Contains(t, report.String(), "| Install | Dry-run Pods | ✓ passed |")
	assert.Contains(t, report.String(), `request --> mutating1["kagenti-webhook/inject.kagenti.io`)
}

func TestAReportHoldsNoSecretData(t *testing.T) {
	r := healthyWithCredentials(t, "")
	r.kubectl("patch", "secret", "credentials", "--patch", "data: {client-id.txt: null}")

	for _, command := range []string{"doctor", "audit", "certs"} {
		output := r.Run(t.Context(), testenv.Helm3, "kagenti", command, "-o", "markdown")

		assert.Regexp(t, `(?s)\| Time \|.*\| Kubernetes \|.*\| Plugin \|.*## Checks.*flowchart`, output.Stdout)
		assert.NotRegexp(t, "change-me|"+encoded([]byte("change-me"))+"|PRIVATE KEY", output.Stdout)
		assert.Equal(t, command == "doctor", strings.Contains(output.Stdout, "key-missing"))
	}
}

// Flux keeps Helm's records in its storageNamespace, which need not be the release's.
func TestDoctorFindsAReleaseThatIsStoredElsewhere(t *testing.T) {
	r := healthy(t, "webhook: {failurePolicy: Ignore}")
	record, err := r.CoreV1().Secrets(r.namespace).Get(t.Context(), "sh.helm.release.v1."+r.name+".v1", metav1.GetOptions{})
	require.NoError(t, err)
	require.NoError(t, r.Client.Delete(t.Context(), record))
	record.ObjectMeta = metav1.ObjectMeta{Namespace: "default", Name: record.Name, Labels: record.Labels}
	require.NoError(t, r.Client.Create(t.Context(), record))

	findings, _ := kagenti(t, r.Cluster, "doctor")

	assert.Equal(t, []string{"warning fails-open"}, severitiesAndCodes(findings), "its values are checked")
}
