// Package integration tests the chart, the server and the plugin on a real control plane.
package integration

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/kagenti/kagenti-webhook/ci/internal/testenv"
)

// shared serves the tests that need no cluster of their own. It has the CRD, and
// each test's release selects only that test's namespaces.
var shared *testenv.ControlPlane

func TestMain(m *testing.M) {
	if err := withSharedPlane(func() { m.Run() }); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func withSharedPlane(run func()) error {
	if err := testenv.Run(exec.Command("make", "-C", testenv.Path(), "build")).Err; err != nil {
		return err
	}
	dir, err := os.MkdirTemp("", "kagenti-test-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	ctx := context.Background()
	if shared, err = testenv.StartControlPlane(ctx, testenv.ControlPlaneOptions{Runner: testenv.Runner{Dir: dir}}); err != nil {
		return err
	}
	defer shared.Stop()
	if err := installCRD(ctx, shared.Cluster); err != nil {
		return err
	}
	if err := shared.InstallPlugin(); err != nil {
		return err
	}
	run()
	return nil
}

const crdName = "agentruntimes.agent.kagenti.dev"

func installCRD(ctx context.Context, cluster *testenv.Cluster) error {
	if err := cluster.Run(ctx, testenv.Kubectl, "create", "-f", testenv.Path("crds", "agent.kagenti.dev_agentruntimes.yaml")).Err; err != nil {
		return err
	}
	return testenv.Await(ctx, "the CRD", func() error { return cluster.Run(ctx, testenv.Kubectl, "get", crdName).Err })
}

// before130 is true in the run on Kubernetes 1.29.
func before130(t *testing.T) bool {
	version, err := shared.ServerVersion()
	require.NoError(t, err)
	return strings.HasPrefix(version.GitVersion, "v1.29.")
}

// ownPlane is for tests that change the whole cluster.
func ownPlane(t *testing.T, apiServerArgs ...string) *testenv.ControlPlane {
	t.Helper()
	plane, err := testenv.StartControlPlane(t.Context(), testenv.ControlPlaneOptions{Runner: testenv.Runner{Dir: t.TempDir()}, APIServerArgs: apiServerArgs})
	require.NoError(t, err)
	t.Cleanup(plane.Stop)
	require.NoError(t, plane.InstallPlugin())
	return plane
}
