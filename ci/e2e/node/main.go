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
	"path/filepath"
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

// containerdConfigFormat takes the prefix of the images and the directory of the CNI configuration.
const containerdConfigFormat = `version = 2
disabled_plugins = ["io.containerd.internal.v1.opt"]
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "%s/pause:test"
restrict_oom_score_adj = true # without CAP_SYS_RESOURCE, a process may not lower its score
disable_apparmor = true
cni = {bin_dir = "/usr/lib/cni", conf_dir = "%s"}
`

const cniConfig = `{
  "cniVersion": "0.4.0",
  "name": "node",
  "plugins": [{
    "type": "bridge",
    "bridge": "cni0",
    "isGateway": true,
    "hairpinMode": true,
    "ipam": {"type": "host-local", "ranges": [[{"subnet": "` + podCIDR + `"}]], "routes": [{"dst": "0.0.0.0/0"}]}
  }]
}`

// startContainerd returns once containerd holds the images that images.sh left in the runner's directory.
func startContainerd(ctx context.Context, runner testenv.Runner) error {
	configFile, err := writeContainerdConfig(runner.Dir, os.Getenv("E2E_IMAGES"))
	if err != nil {
		return err
	}
	archives, err := filepath.Glob(filepath.Join(runner.Dir, "images", "*.tar"))
	if err != nil {
		return err
	}
	containerd, err := runner.Start("containerd", "containerd", "--config", configFile)
	if err != nil {
		return err
	}

	for _, archive := range archives {
		// The import is retried, since containerd may not listen yet.
		err := containerd.Await(ctx, func() error {
			cmd := exec.Command("ctr", "-n", "k8s.io", "images", "import", archive)
			return testenv.Run(cmd).Err
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// writeContainerdConfig writes the configuration of containerd and of its network, and returns the path of the first.
func writeContainerdConfig(dir, imagePrefix string) (string, error) {
	cniFile := filepath.Join(dir, "node.conflist")
	if err := os.WriteFile(cniFile, []byte(cniConfig), 0o600); err != nil {
		return "", err
	}
	configFile := filepath.Join(dir, "containerd.toml")
	config := fmt.Appendf(nil, containerdConfigFormat, imagePrefix, dir)
	return configFile, os.WriteFile(configFile, config, 0o600)
}

// nodeName is the host name that node.sh sets.
const nodeName = "node"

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
clusterDNS: [` + nodeIP + `]
clusterDomain: ` + clusterDomain + `
volumePluginDir: /var/lib/kubelet/volume-plugins
imageGCHighThresholdPercent: 100 # a collected image could not be pulled again
evictionHard: {memory.available: 100Mi}
`

func startScheduler(plane *testenv.ControlPlane) error {
	_, err := plane.StartKubernetes("kube-scheduler",
		"--kubeconfig="+plane.Kubeconfig,
		"--secure-port=0",
		"--leader-elect=false",
	)
	return err
}

// startKubelet returns once Pods can be scheduled on the node.
func startKubelet(ctx context.Context, plane *testenv.ControlPlane) error {
	configFile := filepath.Join(plane.Dir, "kubelet.yaml")
	if err := os.WriteFile(configFile, []byte(kubeletConfig), 0o600); err != nil {
		return err
	}
	kubelet, err := plane.StartKubernetes("kubelet",
		"--kubeconfig="+plane.Kubeconfig,
		"--config="+configFile,
		"--node-ip="+nodeIP,
	)
	if err != nil {
		return err
	}
	err = kubelet.Await(ctx, func() error {
		return kubectl(ctx, plane, "wait", "--for=condition=Ready", "node/"+nodeName, "--timeout=5s")
	})
	if err != nil {
		return err
	}
	// The controller that would lift this taint is off.
	return kubectl(ctx, plane, "taint", "node", nodeName, "node.kubernetes.io/not-ready-")
}

// startKubeProxy returns once a ClusterIP can be reached.
func startKubeProxy(ctx context.Context, plane *testenv.ControlPlane) error {
	kubeProxy, err := plane.StartKubernetes("kube-proxy",
		"--kubeconfig="+plane.Kubeconfig,
		"--cluster-cidr="+podCIDR,
		"--oom-score-adj=0",
		// These limits belong to the host, and 0 leaves them as they are.
		"--conntrack-max-per-core=0",
		"--conntrack-tcp-timeout-established=0",
		"--conntrack-tcp-timeout-close-wait=0",
	)
	if err != nil {
		return err
	}
	return kubeProxy.Await(ctx, func() error {
		throughService := "--server=https://" + kubernetesServiceIP
		return kubectl(ctx, plane, throughService, "--request-timeout=1s", "get", "--raw=/readyz")
	})
}

func kubectl(ctx context.Context, plane *testenv.ControlPlane, args ...string) error {
	return plane.Run(ctx, testenv.Kubectl, args...).Err
}
