package main

import (
	"context"
	"fmt"
	"syscall"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/utils/ptr"

	"github.com/kagenti/kagenti-webhook/ci/internal/testenv"
)

const (
	largeNamespace  = "large"
	deploymentCount = 1000
)

const deploymentFormat = `{apiVersion: apps/v1, kind: Deployment, metadata: {name: agent-%[1]d},
  spec: {selector: {matchLabels: {app: agent-%[1]d}}, template: {
    metadata: {labels: {app: agent-%[1]d, kagenti.io/type: agent}},
    spec: {containers: [{name: app, image: app, ports: [{containerPort: 8000}]}]}}}}`

// measureLargeCluster times the creation of many agents at once, and then the plugin's commands on them.
func (b *bench) measureLargeCluster() {
	webhook := b.restartServer()
	mustSucceed(b.CreateNamespace(b.ctx, largeNamespace, nil))
	printTableHeader("A cluster with 1,000 agents", "Task", "Time", "Peak memory")

	start := time.Now()
	b.createNumbered(largeNamespace, deploymentFormat, deploymentCount)
	mustSucceed(wait.PollUntilContextTimeout(b.ctx, time.Second, 10*time.Minute, true, b.allPodsExist))
	elapsed := time.Since(start)
	b.checkAllPodsWereInjected()
	fmt.Printf("| Creating the Deployments and their Pods | %.0f s | %d MiB, in the server |\n",
		elapsed.Seconds(), webhook.peakMemoryMiB())

	var manifests []byte
	for number := range deploymentCount {
		manifests = fmt.Appendf(manifests, "---\n"+deploymentFormat+"\n", number)
	}
	file := writeFile(b.Dir, "agents.yaml", manifests)
	b.measurePlugin("`doctor`", "doctor")
	b.measurePlugin("`status -A`", "status", "-A")
	b.measurePlugin("`preview` of their manifests", "preview", file, "--set", "defaults.auth.issuer="+issuer)
	b.measurePlugin("`audit` of their manifests", "audit", file)
}

// allPodsExist lists a single Pod, so that polling does not slow the API server down.
func (b *bench) allPodsExist(ctx context.Context) (bool, error) {
	page, err := b.CoreV1().Pods(largeNamespace).List(ctx, metav1.ListOptions{Limit: 1})
	if err != nil {
		return false, err
	}
	remaining := ptr.Deref(page.RemainingItemCount, 0)
	return len(page.Items)+int(remaining) >= deploymentCount, nil
}

// checkAllPodsWereInjected panics if a Pod has no proxy, or if a controller failed to create one.
func (b *bench) checkAllPodsWereInjected() {
	pods := must(b.CoreV1().Pods(largeNamespace).List(b.ctx, metav1.ListOptions{}))
	for _, pod := range pods.Items {
		mustSucceed(checkHasProxy(&pod))
	}
	failedCreates := metav1.ListOptions{FieldSelector: "reason=FailedCreate"}
	events := must(b.CoreV1().Events(largeNamespace).List(b.ctx, failedCreates))
	if len(events.Items) > 0 {
		panic(events.Items[0].Message)
	}
}

// measurePlugin prints a command's row. The plugin may report findings, but must not fail.
func (b *bench) measurePlugin(task string, args ...string) {
	helm := b.Command(b.ctx, testenv.Helm4, append([]string{"kagenti", "--fail-on=never"}, args...)...)
	start := time.Now()
	mustSucceed(testenv.Run(helm).Err)
	elapsed := time.Since(start)

	// Linux reports the larger of Helm and its child, the plugin, in KiB.
	usage := helm.ProcessState.SysUsage().(*syscall.Rusage)
	fmt.Printf("| %s | %.1f s | %d MiB |\n", task, elapsed.Seconds(), usage.Maxrss/1024)
}
