package testenv

import (
	"os/exec"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestRun(t *testing.T) {
	t.Run("success", func(t *testing.T) {
		output := Run(exec.Command("sh", "-c", "echo out; echo err >&2"))
		assert.Equal(t, Output{Stdout: "out\n", Stderr: "err\n"}, output)
	})

	t.Run("failure", func(t *testing.T) {
		output := Run(exec.Command("sh", "-c", "echo out; echo err >&2; exit 3"))
		assert.Equal(t, 3, output.ExitCode)
		assert.EqualError(t, output.Err, "sh -c echo out; echo err >&2; exit 3: exit status 3\nout\nerr\n")
	})

	t.Run("no such program", func(t *testing.T) {
		output := Run(exec.Command("kagenti-no-such-program"))
		require.ErrorIs(t, output.Err, exec.ErrNotFound)
		assert.Equal(t, -1, output.ExitCode)
	})
}

func TestCommandsDoNotReachTheUsersCluster(t *testing.T) {
	t.Setenv("KUBECONFIG", "/home/user/.kube/config")
	t.Setenv("HELM_KUBECONTEXT", "production")
	t.Setenv("EDITOR", "vi")

	cmd := exec.Command("sh", "-c", `echo "$KUBECONFIG,$HELM_KUBECONTEXT,$HELM_DATA_HOME,$EDITOR"`)
	cmd.Env = Offline("/scratch").commandEnv()
	assert.Equal(t, "/scratch/no-kubeconfig,,/scratch/helm,vi\n", Run(cmd).Stdout)
}

func TestPathStartsAtTheCheckoutsRoot(t *testing.T) {
	assert.FileExists(t, Path("go.mod"))
	assert.Equal(t, Path()+"/chart/Chart.yaml", Path("chart", "Chart.yaml"))
}
