package integration

import (
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/kagenti/kagenti-webhook/ci/internal/screenshot"
	"github.com/kagenti/kagenti-webhook/ci/internal/testenv"
)

const pictureColumns = 100

// The README's pictures show real runs on a small fleet, in which one agent has no proxy and one has an open port.
func TestGoldenPictures(t *testing.T) {
	t.Parallel()
	r := newRelease(t, ownPlane(t))
	for _, namespace := range []string{"finance", "support", "travel"} {
		require.NoError(t, r.CreateNamespace(t.Context(), namespace, nil))
	}
	uninjectedPod := r.deployPictureAgents("before-install.yaml", 1)[0]
	r.up("")
	r.eventually(agentPod(), func(t *assert.CollectT, pod *corev1.Pod) { assert.NotEmpty(t, initNames(pod)) })
	r.deployPictureAgents("after-install.yaml", 9)

	// These three differ from run to run. Nothing else in the output is changed.
	version, err := r.ServerVersion()
	require.NoError(t, err)
	stabiliser := strings.NewReplacer(
		r.Config.Host, "https://127.0.0.1:6443",
		version.GitVersion, "v1.34.3",
		uninjectedPod.Name, "invoice-agent-6d5f566b7-jvjlf",
	)

	for _, picture := range []struct {
		file         string
		command      string
		wantExitCode int
		wantText     string
	}{
		{file: "doctor.svg", command: "helm kagenti doctor --quiet", wantExitCode: 1, wantText: "[pods-not-injected]"},
		{file: "status.svg", command: "helm kagenti status -A", wantExitCode: 0, wantText: "3 full, 1 partial, 1 none"},
	} {
		t.Run(picture.file, func(t *testing.T) {
			output := r.runInColour(picture.command)
			// These hold under -update too, so that make generate cannot publish a run that went wrong.
			require.Equal(t, picture.wantExitCode, output.ExitCode, output.Stderr)
			require.Contains(t, output.Stdout, picture.wantText)
			require.Contains(t, output.Stdout, "\x1b[", "the output has no colour")

			svg, err := screenshot.Render(picture.command, stabiliser.Replace(output.Stdout), pictureColumns)
			require.NoError(t, err)
			assertGoldenFile(t, testenv.Path("docs", picture.file), svg)
		})
	}
}

// deployPictureAgents applies a file of testdata/pictures, and waits until the cluster has that many agent Pods.
func (r *release) deployPictureAgents(file string, totalPods int) []corev1.Pod {
	r.t.Helper()
	r.apply(readFile(r.t, "ci", "integration", "testdata", "pictures", file))
	pods, err := r.AwaitPods(r.t.Context(), corev1.NamespaceAll, "kagenti.io/type=agent", totalPods)
	require.NoError(r.t, err)
	return pods
}

// runInColour runs a command line as if in the pictures' terminal, whatever the settings of the real one.
func (r *release) runInColour(command string) testenv.Output {
	cmd := r.Shell(r.t.Context(), r.helm, command)
	cmd.Env = append(cmd.Env, "HELM_COLOR=always", "NO_COLOR=", "TERM=xterm", "COLUMNS="+strconv.Itoa(pictureColumns))
	return testenv.Run(cmd)
}
