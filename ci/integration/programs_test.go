package integration

import (
	"context"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/kagenti/kagenti-webhook/ci/internal/testenv"
)

// supportedHelmVersions are the Helm programs with which the chart and the plugin must work.
var supportedHelmVersions = []testenv.Tool{testenv.Helm3, testenv.Helm4}

// offline returns an environment that has Helm with the plugin, and no cluster.
func offline(t *testing.T) *testenv.Cluster {
	t.Helper()
	cluster := testenv.Offline(t.TempDir())
	require.NoError(t, cluster.InstallPlugin())
	return cluster
}

// kagenti runs "helm kagenti" and decodes its findings. An exit code other than 0 does not fail the test.
func kagenti(t require.TestingT, cluster *testenv.Cluster, args ...string) (testenv.Findings, testenv.Output) {
	findings, output, err := cluster.RunPlugin(context.Background(), testenv.Helm4, args...)
	require.NoError(t, err)
	return findings, output
}

// severitiesAndCodes describes each finding as "SEVERITY CODE".
func severitiesAndCodes(findings testenv.Findings) []string {
	var described []string
	for _, finding := range findings {
		described = append(described, finding.Severity+" "+finding.Code)
	}
	return described
}

// shell runs a Bash script that must succeed, with Helm 4 and kubectl on PATH, and returns its output.
func shell(t *testing.T, cluster *testenv.Cluster, script string) string {
	t.Helper()
	output := testenv.Run(cluster.Shell(t.Context(), testenv.Helm4, script))
	require.NoError(t, output.Err)
	return output.Stdout
}

// render runs "helm template" on the chart, with no cluster.
func render(t *testing.T, helm testenv.Tool, values string, flags ...string) testenv.Output {
	t.Helper()
	args := []string{
		"template", "kagenti-webhook", testenv.Path("chart"),
		"--namespace", "kagenti-webhook-system",
		"--kube-version", "1.34.0",
		"--values", tempFile(t, values),
	}
	args = append(args, flags...)
	return testenv.Offline(t.TempDir()).Run(t.Context(), helm, args...)
}
