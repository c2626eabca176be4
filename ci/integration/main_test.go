// Package integration tests the chart, the server and the plugin with the real Helm, on a real control plane.
package integration

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/kagenti/kagenti-webhook/ci/internal/testenv"
)

const crdName = "agentruntimes.agent.kagenti.dev"

// shared is the control plane of the tests that need none of their own. It has the CRD, and each test's release
// selects only that test's namespace.
var shared *testenv.ControlPlane

// byVersionSuffix ends the name of each test whose result can depend on the version of Kubernetes.
const byVersionSuffix = "ByVersion"

var (
	oldest = flag.Bool("oldest", false, "run only the tests named *"+byVersionSuffix+", and require Kubernetes 1.29")
	// sawOldestVersion is set once a test has found that it runs on Kubernetes 1.29.
	sawOldestVersion atomic.Bool
)

func TestMain(m *testing.M) {
	flag.Parse()
	run := runWithSharedPlane
	if *oldest {
		run = runOnOldestVersion
	}
	if err := run(m); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

// runOnOldestVersion runs the tests that depend on the version. It fails if that tested nothing on 1.29.
func runOnOldestVersion(m *testing.M) error {
	if err := flag.Set("test.run", byVersionSuffix+"$"); err != nil {
		return err
	}
	if err := runWithSharedPlane(m); err != nil {
		return err
	}
	if !sawOldestVersion.Load() {
		return errors.New("no test ran on Kubernetes 1.29: use make test-oldest, which selects that version")
	}
	return nil
}

// runWithSharedPlane builds the programs, starts the shared control plane and runs the tests.
// It returns only errors of the setup: the testing package takes the exit code from m.Run.
func runWithSharedPlane(m *testing.M) error {
	// The programs that the tests start are short-lived. With fewer garbage collections they take a sixth less CPU.
	if err := os.Setenv("GOGC", "300"); err != nil {
		return err
	}
	build := testenv.Run(exec.Command("make", "-C", testenv.Path(), "build"))
	if build.Err != nil {
		return build.Err
	}

	dir, err := os.MkdirTemp("", "kagenti-test-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)

	ctx := context.Background()
	shared, err = testenv.StartControlPlane(ctx, testenv.ControlPlaneOptions{Runner: testenv.Runner{Dir: dir}})
	if err != nil {
		return err
	}
	defer shared.Stop()

	if err := installCRD(ctx, shared.Cluster); err != nil {
		return err
	}
	if err := shared.InstallPlugin(); err != nil {
		return err
	}
	m.Run()
	return nil
}

// installCRD creates the AgentRuntime CRD without Helm, and waits until it is served.
func installCRD(ctx context.Context, cluster *testenv.Cluster) error {
	file := testenv.Path("crds", "agent.kagenti.dev_agentruntimes.yaml")
	create := cluster.Run(ctx, testenv.Kubectl, "create", "-f", file)
	if create.Err != nil {
		return create.Err
	}
	return testenv.Await(ctx, "the CRD", func() error {
		return cluster.Run(ctx, testenv.Kubectl, "get", crdName).Err
	})
}

// before130 reports whether this is the run on Kubernetes 1.29. It fails a test that such a run would leave out.
func before130(t *testing.T) bool {
	t.Helper()
	test, _, _ := strings.Cut(t.Name(), "/")
	require.True(t, strings.HasSuffix(test, byVersionSuffix),
		"%s depends on the version of Kubernetes, so its name must end in %s", test, byVersionSuffix)

	version, err := shared.ServerVersion()
	require.NoError(t, err)
	isOldest := strings.HasPrefix(version.GitVersion, "v1.29.")
	if isOldest {
		sawOldestVersion.Store(true)
	}
	return isOldest
}

// ownPlane starts a control plane for a test that changes or inspects the whole cluster.
func ownPlane(t *testing.T, apiServerArgs ...string) *testenv.ControlPlane {
	t.Helper()
	plane, err := testenv.StartControlPlane(t.Context(), testenv.ControlPlaneOptions{
		Runner:        testenv.Runner{Dir: t.TempDir()},
		APIServerArgs: apiServerArgs,
	})
	require.NoError(t, err)
	t.Cleanup(plane.Stop)
	require.NoError(t, plane.InstallPlugin())
	return plane
}
