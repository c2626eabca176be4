// Command node starts a one-node cluster and runs a command against it. It must run inside
// ci/e2e/node.sh. It stops nothing itself, since every process ends with that script's namespaces.
//
//	node SCRATCH_FOLDER COMMAND...
package main

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"syscall"

	"github.com/kagenti/kagenti-webhook/ci/internal/testenv"
)

// These match the bridge and the route that node.sh sets up.
const (
	nodeIP      = "10.200.0.1"
	podCIDR     = "10.200.0.0/24"
	serviceCIDR = "10.96.0.0/16"
	// kubernetesServiceIP is the first address of serviceCIDR.
	kubernetesServiceIP = "10.96.0.1"
)

func main() {
	// node.sh is process 1 of its namespaces.
	startedByNodeScript := os.Getppid() == 1
	if !startedByNodeScript || len(os.Args) < 3 {
		fmt.Fprintln(os.Stderr, "run this with: make e2e")
		os.Exit(2)
	}
	if err := run(context.Background(), os.Args[1], os.Args[2:]); err != nil {
		fmt.Fprintln(os.Stderr, "node:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, scratchDir string, command []string) error {
	plane, err := testenv.StartControlPlane(ctx, testenv.ControlPlaneOptions{
		Runner:  testenv.Runner{Dir: scratchDir},
		Address: nodeIP + ":6443",
		APIServerArgs: []string{
			// This range is safe here, where there is no route out.
			"--service-cluster-ip-range=" + serviceCIDR,
			"--endpoint-reconciler-type=lease",
			"--kubelet-preferred-address-types=InternalIP",
		},
	})
	if err != nil {
		return err
	}
	if err := startContainerd(ctx, plane.Runner); err != nil {
		return err
	}
	if err := startDNS(ctx, plane.CoreV1()); err != nil {
		return err
	}
	if err := startScheduler(plane); err != nil {
		return err
	}
	if err := startKubelet(ctx, plane); err != nil {
		return err
	}
	if err := startKubeProxy(ctx, plane); err != nil {
		return err
	}

	restartRequests := make(chan os.Signal, 1)
	signal.Notify(restartRequests, syscall.SIGUSR1)
	go restartAPIServerOn(ctx, restartRequests, plane)

	cmd := exec.Command(command[0], command[1:]...)
	cmd.Env = append(os.Environ(),
		"KUBECONFIG="+plane.Kubeconfig,
		fmt.Sprintf("E2E_RESTART_API_SERVER=kill -USR1 %d", os.Getpid()),
	)
	cmd.Stdout = os.Stdout
	cmd.Stderr = os.Stderr
	return cmd.Run()
}

// restartAPIServerOn lets the tests, which are another process, crash the API server.
func restartAPIServerOn(ctx context.Context, requests <-chan os.Signal, plane *testenv.ControlPlane) {
	for range requests {
		plane.KillAPIServer()
		if err := plane.StartAPIServer(ctx); err != nil {
			fmt.Fprintln(os.Stderr, "node:", err)
		}
	}
}
