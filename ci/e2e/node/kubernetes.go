package main

import (
	"context"
	"os"
	"path/filepath"

	"github.com/kagenti/kagenti-webhook/ci/internal/testenv"
)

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
