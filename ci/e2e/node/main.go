// Command node starts a one-node cluster and runs a command against it. It belongs
// inside ci/e2e/node.sh, whose namespaces end with it and take every process along.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"syscall"

	"github.com/kagenti/kagenti-webhook/ci/internal/testenv"
)

const nodeIP = "10.200.0.1"

func main() {
	if os.Getppid() != 1 || len(os.Args) < 3 {
		fmt.Fprintln(os.Stderr, "run this with: make e2e")
		os.Exit(2)
	}
	if err := run(context.Background(), os.Args[1], os.Args[2:]); err != nil {
		fmt.Fprintln(os.Stderr, "node:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, scratch string, command []string) error {
	plane, err := testenv.StartControlPlane(ctx, testenv.ControlPlaneOptions{
		Runner: testenv.Runner{Dir: scratch}, Address: nodeIP + ":6443",
		// This range is safe here, where there is no route out.
		APIServerArgs: []string{"--service-cluster-ip-range=10.96.0.0/16", "--endpoint-reconciler-type=lease", "--kubelet-preferred-address-types=InternalIP"},
	})
	if err != nil {
		return err
	}
	if err := startRuntime(ctx, plane.Runner); err != nil {
		return err
	}
	if err := startNode(ctx, plane); err != nil {
		return err
	}

	restarts := make(chan os.Signal, 1)
	signal.Notify(restarts, syscall.SIGUSR1)
	go func() {
		for range restarts {
			plane.KillAPIServer()
			if err := plane.StartAPIServer(ctx); err != nil {
				fmt.Fprintln(os.Stderr, "node:", err)
			}
		}
	}()
	cmd := exec.Command(command[0], command[1:]...)
	cmd.Env = append(os.Environ(), "KUBECONFIG="+plane.Kubeconfig, fmt.Sprint("E2E_RESTART_API_SERVER=kill -USR1 ", os.Getpid()))
	cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr
	return cmd.Run()
}

const containerdConfig = `version = 2
disabled_plugins = ["io.containerd.internal.v1.opt"]
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "%s/pause:test"
restrict_oom_score_adj = true # without CAP_SYS_RESOURCE, a process may not lower its score
disable_apparmor = true
cni = {bin_dir = "/usr/lib/cni", conf_dir = "%s"}
`

const networkConfig = `{"cniVersion": "0.4.0", "name": "node", "plugins": [{"type": "bridge", "bridge": "cni0", "isGateway": true, "hairpinMode": true,
"ipam": {"type": "host-local", "ranges": [[{"subnet": "10.200.0.0/24"}]], "routes": [{"dst": "0.0.0.0/0"}]}}]}`

func startRuntime(ctx context.Context, runner testenv.Runner) error {
	config := filepath.Join(runner.Dir, "containerd.toml")
	archives, err := filepath.Glob(filepath.Join(runner.Dir, "images", "*.tar"))
	err = errors.Join(err,
		os.WriteFile(config, fmt.Appendf(nil, containerdConfig, os.Getenv("E2E_IMAGES"), runner.Dir), 0o600),
		os.WriteFile(filepath.Join(runner.Dir, "node.conflist"), []byte(networkConfig), 0o600))
	if err != nil {
		return err
	}
	containerd, err := runner.Start("containerd", "containerd", "--config", config)
	if err != nil {
		return err
	}
	for _, archive := range archives {
		if err := containerd.Await(ctx, func() error { return testenv.Run(exec.Command("ctr", "-n", "k8s.io", "images", "import", archive)).Err }); err != nil {
			return err
		}
	}
	return nil
}

const kubeletConfig = `apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
containerRuntimeEndpoint: unix:///run/containerd/containerd.sock
# Nothing outside this network namespace can reach it.
authentication: {anonymous: {enabled: true}, webhook: {enabled: false}}
authorization: {mode: AlwaysAllow}
cgroupDriver: cgroupfs
failCgroupV1: false
failSwapOn: false
oomScoreAdj: 0
resolvConf: ""
volumePluginDir: /var/lib/kubelet/volume-plugins
imageGCHighThresholdPercent: 100 # a collected image could not be pulled again
evictionHard: {memory.available: 100Mi}
`

func startNode(ctx context.Context, plane *testenv.ControlPlane) error {
	config, kubeconfig := filepath.Join(plane.Dir, "kubelet.yaml"), "--kubeconfig="+plane.Kubeconfig
	if err := os.WriteFile(config, []byte(kubeletConfig), 0o600); err != nil {
		return err
	}
	_, schedulerErr := plane.StartKubernetes("kube-scheduler", kubeconfig, "--secure-port=0", "--leader-elect=false")
	kubelet, kubeletErr := plane.StartKubernetes("kubelet", kubeconfig, "--config="+config, "--node-ip="+nodeIP)
	if err := errors.Join(schedulerErr, kubeletErr); err != nil {
		return err
	}
	kubectl := func(args ...string) func() error {
		return func() error { return plane.Run(ctx, testenv.Kubectl, args...).Err }
	}
	if err := kubelet.Await(ctx, kubectl("wait", "--for=condition=Ready", "node/node", "--timeout=5s")); err != nil {
		return err
	}
	// The controller that would lift this taint is off.
	if err := kubectl("taint", "node", "node", "node.kubernetes.io/not-ready-")(); err != nil {
		return err
	}
	proxy, err := plane.StartKubernetes("kube-proxy", kubeconfig, "--cluster-cidr=10.200.0.0/24", "--oom-score-adj=0",
		// These limits belong to the host.
		"--conntrack-max-per-core=0", "--conntrack-tcp-timeout-established=0", "--conntrack-tcp-timeout-close-wait=0")
	if err != nil {
		return err
	}
	return proxy.Await(ctx, kubectl("--server=https://10.96.0.1", "--request-timeout=1s", "get", "--raw=/readyz"))
}
