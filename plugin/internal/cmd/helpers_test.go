package cmd

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestMain(m *testing.M) {
	if err := isolateEnvironment(); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	// Setting klog's logger is not safe once any goroutine logs, and some tests use client-go without Run.
	discardLibraryLogs()
	m.Run()
}

// isolateEnvironment hides the developer's own Helm settings and cluster from the commands.
func isolateEnvironment() error {
	for _, variable := range os.Environ() {
		name, _, _ := strings.Cut(variable, "=")
		if !strings.HasPrefix(name, "HELM_") && !strings.HasPrefix(name, "KUBE") && name != "COLUMNS" {
			continue
		}
		if err := os.Unsetenv(name); err != nil {
			return err
		}
	}
	return os.Setenv("KUBECONFIG", os.DevNull)
}

// result is what a user sees of one command.
type result struct {
	stdout   string
	stderr   string
	exitCode int
}

// run runs the plugin in this process.
func run(stdin string, args ...string) result {
	var stdout, stderr strings.Builder
	code := Run(args, strings.NewReader(stdin), &stdout, &stderr)
	return result{stdout: stdout.String(), stderr: stderr.String(), exitCode: code}
}

func tempFile(t *testing.T, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "file.yaml")
	require.NoError(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

const agentLabels = "kagenti.io/type: agent"

func podTemplate(labels, spec string) string {
	const app = "{name: app, image: app, ports: [{containerPort: 8000}]}"
	return "{metadata: {labels: {" + labels + "}}, spec: {containers: [" + app + "], " + spec + "}}"
}

// object returns a YAML document that has the whole object on its second line.
func object(apiVersion, kind, name, spec string) string {
	const format = "---\n{apiVersion: %s, kind: %s, metadata: {name: %s}, spec: {%s}}\n"
	return fmt.Sprintf(format, apiVersion, kind, name, spec)
}

func deployment(name, podLabels, podSpec string) string {
	return object("apps/v1", "Deployment", name, "template: "+podTemplate(podLabels, podSpec))
}

// agentRuntime returns an AgentRuntime named "b" whose target is a Deployment.
func agentRuntime(target, samplingRate string) string {
	spec := "type: agent, targetRef: {apiVersion: apps/v1, kind: Deployment, name: " + target + "}, " +
		"trace: {sampling: {rate: " + samplingRate + "}}"
	return object("agent.kagenti.dev/v1alpha1", "AgentRuntime", "b", spec)
}
