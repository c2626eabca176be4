package cmd

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestExitCodes(t *testing.T) {
	tests := []struct {
		args         string
		wantExitCode int
		wantOutput   string
	}{
		{args: "validate --set replicaCount=1", wantExitCode: 0, wantOutput: "[single-replica]"},
		{args: "validate --set replicaCount=1 --fail-on warning", wantExitCode: 1, wantOutput: "1 warning"},
		{
			args:         "validate --set replicaCount=1 --fail-on warning --ignore single-replica",
			wantExitCode: 0,
			wantOutput:   "1 ignored",
		},
		{args: "validate --set nonsense=1 --fail-on never", wantExitCode: 0, wantOutput: "1 error"},
		{args: "validate --qps 5 --burst-limit 9 -nteam --debug=true", wantExitCode: 0, wantOutput: "0 errors"},
		{args: "validate --ignore single-replicas", wantExitCode: 2, wantOutput: "the nearest is single-replica"},
		{args: "validate -o xml", wantExitCode: 2, wantOutput: "github; see helm kagenti validate --help"},
		{args: "validate -f absent.yaml", wantExitCode: 2, wantOutput: "[unreadable-input] absent.yaml"},
		{args: "validate values.yaml", wantExitCode: 2, wantOutput: "as Helm does: -f values.yaml"},
		{args: "preview -f -", wantExitCode: 2, wantOutput: "name the manifests"},
		{args: "preview - --against absent.yaml", wantExitCode: 2, wantOutput: "error: --against: "},
		{args: "nonsense", wantExitCode: 2, wantOutput: `error: unknown command "nonsense"`},
	}
	for _, test := range tests {
		t.Run(test.args, func(t *testing.T) {
			got := run("", strings.Fields(test.args)...)
			assert.Equal(t, test.wantExitCode, got.exitCode)
			assert.Contains(t, got.stdout+got.stderr, test.wantOutput)
		})
	}
}

func TestVersionIsThatOfTheChartAndThePluginManifest(t *testing.T) {
	version := run("", "version").stdout
	require.Regexp(t, `^\d+\.\d+\.\d+.*\n$`, version)

	for _, file := range []string{"chart/Chart.yaml", "plugin.yaml"} {
		content, err := os.ReadFile(filepath.Join("..", "..", "..", file))
		require.NoError(t, err)
		assert.Contains(t, string(content), "\nversion: "+version, file)
	}
}

func TestHelpShowsOnlyTheMainHelmFlags(t *testing.T) {
	help := run("", "--help").stdout
	assert.Contains(t, help, "--kube-context")
	assert.Contains(t, help, "--timeout")
	assert.NotContains(t, help, "--burst-limit")
}
