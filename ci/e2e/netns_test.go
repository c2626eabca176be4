//go:build e2e

package e2e

import (
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	utilrand "k8s.io/apimachinery/pkg/util/rand"

	"github.com/kagenti/kagenti-webhook/ci/internal/testenv"
)

// requireLocalNode stops a test that changes the network or mounts this machine's files, unless it is on the local node.
func requireLocalNode(t *testing.T) {
	t.Helper()
	require.NotEmpty(t, os.Getenv("E2E_ON_NODE"), "run this test with: make e2e CLUSTER=node")
}

// networkNamespace is a network namespace of one test. It starts with only loopback.
type networkNamespace struct {
	t    *testing.T
	name string
}

func newNetworkNamespace(t *testing.T) networkNamespace {
	t.Helper()
	require.Zero(t, os.Geteuid(), "only root can make a network namespace")

	n := networkNamespace{t: t, name: "e2e-" + utilrand.String(8)}
	require.NoError(t, testenv.Run(exec.Command("ip", "netns", "add", n.name)).Err)
	t.Cleanup(func() {
		assert.NoError(t, testenv.Run(exec.Command("ip", "netns", "delete", n.name)).Err)
	})
	n.run("ip link set lo up")
	return n
}

// networkOf returns the network namespace that the local node has made for a running Pod.
func networkOf(t *testing.T, pod corev1.Pod) networkNamespace {
	t.Helper()
	requireLocalNode(t)
	entries, err := os.ReadDir("/run/netns")
	require.NoError(t, err)
	for _, entry := range entries {
		n := networkNamespace{t: t, name: entry.Name()}
		// This fails for the namespace of another Pod that has just ended.
		addresses := testenv.Run(n.command("ip", "-oneline", "address"))
		if strings.Contains(addresses.Stdout, " "+pod.Status.PodIP+"/") {
			return n
		}
	}
	require.FailNow(t, "no network namespace has the Pod's address", pod.Name)
	return networkNamespace{}
}

func (n networkNamespace) command(args ...string) *exec.Cmd {
	return exec.Command("nsenter", append([]string{"--net=/run/netns/" + n.name}, args...)...)
}

// run runs a command that must succeed, and returns its output. Spaces separate its arguments.
func (n networkNamespace) run(line string) string {
	n.t.Helper()
	output := testenv.Run(n.command(strings.Fields(line)...))
	require.NoError(n.t, output.Err)
	return output.Stdout
}

// doublePath returns where run.sh has put one of the doubles' programs.
func doublePath(program string) string {
	return testenv.Path("bin", "doubles", program)
}

func (n networkNamespace) caller() caller {
	return caller{double: func(args ...string) *exec.Cmd {
		return n.command(append([]string{doublePath("double")}, args...)...)
	}}
}

// asUser begins a command line that runs as that user. It runs in bin, since the user may not be let into bin's parents.
func asUser(user int64) []string {
	return []string{
		"env", "--chdir=" + testenv.Path("bin"),
		"setpriv", fmt.Sprint("--reuid=", user), fmt.Sprint("--regid=", user), "--clear-groups", "--pdeathsig=keep",
	}
}

func (n networkNamespace) callerAs(user int64) caller {
	return caller{double: func(args ...string) *exec.Cmd {
		return n.command(slices.Concat(asUser(user), []string{"./doubles/double"}, args)...)
	}}
}

// assertRefusedAtOnce fails if the port answers, and also if the caller is left to wait for its timeout.
func (c caller) assertRefusedAtOnce(t *testing.T, target string) {
	t.Helper()
	result := c.request(t, target, "")
	assert.Contains(t, result.NoAnswer, "connection refused", "%s: %+v", target, result)
}

// start runs a command until the test ends, and returns once the URL answers 200.
func (n networkNamespace) start(name, readyURL string, args ...string) *testenv.Process {
	n.t.Helper()
	cmd := n.command(args...)
	runner := testenv.Runner{Dir: n.t.TempDir()}
	process, err := runner.Start(name, cmd.Path, cmd.Args[1:]...)
	require.NoError(n.t, err)
	n.t.Cleanup(process.Kill)

	err = process.Await(n.t.Context(), func() error {
		result := n.caller().request(n.t, readyURL, "")
		if result.Status != http.StatusOK {
			return fmt.Errorf("%s: %+v", readyURL, result)
		}
		return nil
	})
	require.NoError(n.t, err)
	return process
}
