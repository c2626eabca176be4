package main

import (
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kagenti/kagenti-webhook/ci/internal/testenv"
)

// burst is a set of Deployments that are created at once.
type burst struct {
	label       string
	namespace   string
	deployments int
	// replicas is the size of each Deployment.
	replicas int
}

var bursts = []burst{
	{label: "One Deployment of 1,000", namespace: "burst-0", deployments: 1, replicas: 1000},
	{label: "500 new Deployments", namespace: "burst-1", deployments: 500, replicas: 1},
}

// measureBursts times Pod creation through the API server: many at once, and then one at a time.
func (b *bench) measureBursts() {
	b.restartServer()
	fmt.Print(tableHeader("Burst", "Failed or uninjected", "API calls", "Time"))
	for _, burst := range bursts {
		b.printBurstRow(burst)
	}

	fmt.Println()
	fmt.Print(tableHeader("Creating one Pod at a time", "p50", "p99"))
	injected := b.sample.patchedPod(b.awaitAgentRuntime())
	b.printLatencyRow("with the webhook", "agent", b.sample.pod.Spec)
	b.printLatencyRow("without it", "plain", b.sample.pod.Spec)
	b.printLatencyRow("without it, with the sidecars written in", "plain", injected.Spec)

	// The next part must start from a small cluster.
	for _, burst := range bursts {
		b.run(testenv.Kubectl, "delete", "namespace", burst.namespace, "--timeout=10m")
	}
	b.run(testenv.Kubectl, "delete", "--raw", "/api/v1/namespaces/"+agentNamespace+"/pods")
}

func (b *bench) printBurstRow(burst burst) {
	mustSucceed(b.CreateNamespace(b.ctx, burst.namespace, nil))
	manifest := func(number int) string {
		return scaledDeploymentManifest(number, burst.replicas)
	}

	callsBefore := b.apiCalls(releaseName)
	start := time.Now()
	b.createNumbered(burst.namespace, manifest, 0, burst.deployments)
	b.awaitInjectedPods(burst.namespace, burst.deployments*burst.replicas)
	calls := b.apiCalls(releaseName) - callsBefore
	elapsed := time.Since(start)

	// The count of failures is 0, or awaitInjectedPods would have panicked.
	fmt.Printf("| %s | 0 | %d | %.0f s |\n", burst.label, calls, elapsed.Seconds())
}

// printLatencyRow creates Pods one after another. Their type label decides whether the webhook is called.
func (b *bench) printLatencyRow(label, podType string, spec corev1.PodSpec) {
	const podCount = 300
	latencies := make([]time.Duration, podCount)
	for i := range latencies {
		pod := &corev1.Pod{ObjectMeta: *b.sample.pod.ObjectMeta.DeepCopy(), Spec: spec}
		pod.Labels["kagenti.io/type"] = podType
		pod.OwnerReferences = nil

		start := time.Now()
		must(b.CoreV1().Pods(agentNamespace).Create(b.ctx, pod, metav1.CreateOptions{}))
		latencies[i] = time.Since(start)
	}
	p50 := percentile(latencies, 50)
	p99 := percentile(latencies, 99)
	fmt.Printf("| %s | %s | %s |\n", label, milliseconds(p50), milliseconds(p99))
}
