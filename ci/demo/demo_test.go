package main

import (
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/kagenti/kagenti-webhook/ci/internal/testenv"
)

func TestPrintContainers(t *testing.T) {
	spec := &corev1.PodSpec{
		InitContainers: []corev1.Container{
			{Name: "proxy-init", Image: "init:1"},
			{Name: "proxy", Image: "proxy:1", RestartPolicy: new(corev1.ContainerRestartPolicyAlways)},
			{Name: "migrate", Image: "agent:1"},
		},
		Containers: []corev1.Container{{Name: "agent", Image: "agent:1"}},
	}
	var out strings.Builder
	printContainers(&out, spec, []string{"proxy-init", "proxy"})

	assert.Equal(t, `    CONTAINER   ROLE                 IMAGE
    proxy-init  injected, runs once  init:1
    proxy       injected sidecar     proxy:1
    migrate     app                  agent:1
    agent       app                  agent:1
`, out.String())
}

func TestAWrongAnswerFailsTheDemo(t *testing.T) {
	var out strings.Builder
	withoutToken := call{title: "no token", wantStatus: http.StatusUnauthorized}

	err := withoutToken.printAnswer(&out, testenv.Answer{Status: http.StatusOK, Body: "Hello"})

	require.EqualError(t, err, `the call "no token" got 200, and should get 401: Hello`)
	assert.Contains(t, out.String(), "200 Hello")
}

func TestPrintAccessInstructions(t *testing.T) {
	var out strings.Builder
	printAccessInstructions(&out, testenv.Offline("/my demo").Env(), "/tools/helm", "/tools/kubernetes")

	assert.Equal(t, `
The cluster is still running. Use it with:

  export KUBECONFIG="/my demo/no-kubeconfig"
  export HELM_DATA_HOME="/my demo/helm"
  export PATH="/tools/helm:/tools/kubernetes:$PATH"

Stop it with: make demo-down
`, out.String())
}

func TestRunAndKeepLeavesAnEarlierDemoAlone(t *testing.T) {
	runner := testenv.Runner{Dir: t.TempDir()}
	err := runAndKeep(t.Context(), runner)
	require.EqualError(t, err, "an earlier demo was kept; stop it with: make demo-down")
	assert.DirExists(t, runner.Dir)
}

func TestTearDownCanBeRepeated(t *testing.T) {
	runner := testenv.Runner{Dir: filepath.Join(t.TempDir(), "demo")}
	require.NoError(t, os.MkdirAll(filepath.Join(runner.Dir, "etcd"), 0o700))

	require.NoError(t, tearDown(runner))
	assert.NoDirExists(t, runner.Dir)
	require.NoError(t, tearDown(runner))
}
