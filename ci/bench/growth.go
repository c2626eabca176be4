package main

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	ctrlclient "sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kagenti/kagenti-webhook/ci/internal/testenv"
	"github.com/kagenti/kagenti-webhook/server/inject"
)

// inParallel runs a step for each number in a range.
func inParallel(from, to int, step func(i int)) {
	var group errgroup.Group
	group.SetLimit(concurrency)
	for i := from; i < to; i++ {
		group.Go(func() error { step(i); return nil })
	}
	check(group.Wait())
}

// createEach makes an object per number, which stands for %[1]d in the manifest.
func (b *bench) createEach(namespace, manifest string, from, to int) {
	inParallel(from, to, func(i int) {
		object := must(testenv.Objects(fmt.Sprintf(manifest, i)))[0]
		object.SetNamespace(namespace)
		check(b.Client.Create(b.ctx, object))
	})
}

func workload(kind string) string {
	return "{apiVersion: apps/v1, kind: " + kind + `, metadata: {name: agent-%[1]d}, spec: {selector: {matchLabels: {app: agent-%[1]d}},
  template: {metadata: {labels: {app: agent-%[1]d, kagenti.io/type: agent}}, spec: {containers: [{name: app, image: app}]}}}}`
}

func (b *bench) runtimes() {
	const runtime = `{apiVersion: agent.kagenti.dev/v1alpha1, kind: AgentRuntime, metadata: {name: agent-%[1]d},
  spec: {type: agent, targetRef: {apiVersion: apps/v1, kind: Deployment, name: agent-%[1]d}, trace: {endpoint: "http://collector:4318", sampling: {rate: 0.5}}}}`
	b.createEach(namespace, runtime, 1, 10)
	b.restartServer(b.server.Address)
	b.awaitRuntime()
	// The machine drifts while the rest are made, so each figure is taken beside the floor.
	least := b.startRival(floor, nil)
	defer least.Kill()
	header("AgentRuntimes", "CPU per admission", "x floor", "Peak memory")
	row := func(count string) {
		results := medians(func() measure { return least.load(b.small, concurrency, *duration) }, func() measure { return b.ours().load(b.small, concurrency, *duration) })
		fmt.Printf("| %s | %d µs | %.2f | %d MiB |\n", count, results[1].cpu.Microseconds(), float64(results[1].cpu)/float64(results[0].cpu), b.ours().peakMiB())
	}
	row("10")
	b.createEach(namespace, runtime, 10, 10_000)
	row("10,000, as they arrive")
	b.restartServer(b.server.Address)
	row("10,000, from the start")
	b.run(testenv.Kubectl, "delete", "--raw", "/apis/agent.kagenti.dev/v1alpha1/namespaces/"+namespace+"/agentruntimes?fieldSelector=metadata.name!=weather-agent")
}

// awaitInjected waits for that many Pods in a namespace, and panics at one without sidecars or at a failed attempt.
func (b *bench) awaitInjected(namespace string, count int) {
	pods := &metav1.PartialObjectMetadataList{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "PodList"}}
	check(wait.PollUntilContextTimeout(b.ctx, time.Second, 20*time.Minute, true, func(ctx context.Context) (bool, error) {
		page, err := b.CoreV1().Pods(namespace).List(ctx, metav1.ListOptions{Limit: 1})
		return err == nil && len(page.Items)+int(*cmp.Or(page.RemainingItemCount, new(int64))) >= count, err
	}))
	check(b.Client.List(b.ctx, pods, ctrlclient.InNamespace(namespace)))
	for _, pod := range pods.Items {
		if !strings.Contains(pod.Annotations[inject.StatusAnnotation], "envoy-proxy") {
			panic("Pod " + pod.Name + " was not injected")
		}
	}
	if failed := must(b.CoreV1().Events(namespace).List(b.ctx, metav1.ListOptions{FieldSelector: "reason=FailedCreate"})).Items; len(failed) > 0 {
		panic(failed[0].Message)
	}
}

func (b *bench) burst() {
	b.restartServer(b.server.Address)
	header("Burst", "Failed or uninjected", "API calls", "Time")
	for i, burst := range []struct {
		name        string
		pods, count int
	}{{"One Deployment of 1,000", 1000, 1}, {"500 new Deployments", 500, 500}} {
		where := fmt.Sprint("burst-", i)
		check(b.CreateNamespace(b.ctx, where, nil))
		calls, start := b.apiCalls(), time.Now()
		b.createEach(where, strings.Replace(workload("Deployment"), "spec: {", fmt.Sprintf("spec: {replicas: %d, ", burst.pods/burst.count), 1), 0, burst.count)
		b.awaitInjected(where, burst.pods)
		fmt.Printf("| %s | 0 | %d | %.0f s |\n", burst.name, b.apiCalls()-calls, time.Since(start).Seconds())
	}

	fmt.Println()
	header("Creating one Pod at a time", "p50", "p99")
	injected := b.small.patched(b.awaitRuntime())
	for _, row := range []struct {
		name, kind string
		spec       corev1.PodSpec
	}{{"with the webhook", "agent", b.small.pod.Spec}, {"without it", "plain", b.small.pod.Spec}, {"without it, with the sidecars written in", "plain", injected.Spec}} {
		latencies := make([]time.Duration, 300)
		for i := range latencies {
			pod := &corev1.Pod{ObjectMeta: *b.small.pod.ObjectMeta.DeepCopy(), Spec: row.spec}
			pod.Labels["kagenti.io/type"], pod.OwnerReferences = row.kind, nil
			start := time.Now()
			must(b.CoreV1().Pods(namespace).Create(b.ctx, pod, metav1.CreateOptions{}))
			latencies[i] = time.Since(start)
		}
		fmt.Printf("| %s | %s | %s |\n", row.name, milliseconds(percentile(latencies, 50)), milliseconds(percentile(latencies, 99)))
	}
	// So that the next part starts from a small cluster.
	for _, where := range []string{"burst-0", "burst-1"} {
		b.run(testenv.Kubectl, "delete", "namespace", where, "--timeout=10m")
	}
	b.run(testenv.Kubectl, "delete", "--raw", "/api/v1/namespaces/"+namespace+"/pods")
}
