package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/utils/ptr"

	"github.com/kagenti/kagenti-webhook/ci/internal/testenv"
)

const (
	releaseName      = "kagenti-webhook"
	releaseNamespace = "kagenti-webhook-system"
	agentNamespace   = "team1"
	issuer           = "https://keycloak.example/realms/kagenti"
)

// bench is the cluster under measurement. Its methods panic on failure.
type bench struct {
	*testenv.ControlPlane
	ctx context.Context
	// address is where the API server calls the webhook.
	address string
	server  *testenv.Server
	// sample is a 2 KB Pod whose ReplicaSet leads to an AgentRuntime.
	sample *corev1.Pod
}

// install sets up the chart, the plugin, the server and the example agent.
func (b *bench) install() {
	b.address = testenv.FreeAddress()
	b.run(testenv.Helm4, "install", releaseName, testenv.Path("chart"),
		"-n", releaseNamespace, "--create-namespace", "--wait",
		"--set", "replicaCount=0,webhook.url=https://"+b.address+",defaults.auth.issuer="+issuer)
	mustSucceed(b.InstallPlugin())
	b.startServer()

	mustSucceed(b.CreateNamespace(b.ctx, agentNamespace, nil))
	b.run(testenv.Kubectl, "apply", "-n", agentNamespace, "-f", testenv.Path("docs", "examples", "weather-agent.yaml"))
	pods := must(b.AwaitPods(b.ctx, agentNamespace, "app=weather-agent", 1))
	b.sample = samplePod(pods[0].OwnerReferences)
}

func (b *bench) startServer() {
	b.server = must(b.StartServer(b.ctx, releaseNamespace, releaseName, b.address))
	mustSucceed(b.server.AwaitReady(b.ctx))
}

// restartServer returns a fresh server, whose peak memory belongs to the next measurement alone.
func (b *bench) restartServer() target {
	b.server.Kill()
	httpClient.CloseIdleConnections()
	b.startServer()
	webhook := target{Process: b.server.Process, name: "ours", address: b.address}
	b.awaitAgentRuntime(webhook)
	return webhook
}

// awaitAgentRuntime waits until the server injects the sample with the settings of its AgentRuntime.
func (b *bench) awaitAgentRuntime(server target) {
	mustSucceed(server.Await(b.ctx, func() error {
		patch, err := server.patchFor(b.sample)
		if err != nil {
			return err
		}
		if !bytes.Contains(patch, []byte("agentRuntime")) {
			return errors.New("the AgentRuntime does not apply yet")
		}
		return nil
	}))
}

// dryRun sends a Pod through the API server and the webhook, and fails unless it gets the proxy.
func (b *bench) dryRun(pod *corev1.Pod) error {
	options := metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}}
	admitted, err := b.CoreV1().Pods(agentNamespace).Create(b.ctx, pod, options)
	if err != nil {
		return err
	}
	return checkHasProxy(admitted)
}

// createNumbered creates that many objects. The format gets each object's number.
func (b *bench) createNumbered(namespace, format string, count int) {
	inParallel(count, func(number int) error {
		object := must(testenv.ParseManifest(fmt.Sprintf(format, number)))[0]
		object.SetNamespace(namespace)
		return b.Client.Create(b.ctx, object)
	})
}

// inParallel calls the function with each number from 0 up to the count.
func inParallel(count int, function func(number int) error) {
	var group errgroup.Group
	group.SetLimit(concurrency)
	for number := range count {
		group.Go(func() error { return function(number) })
	}
	mustSucceed(group.Wait())
}

// run runs Helm or kubectl.
func (b *bench) run(tool testenv.Tool, args ...string) {
	output := b.Run(b.ctx, tool, args...)
	mustSucceed(output.Err)
}

// podSize is one size of Pod in the admission table.
type podSize struct {
	label string
	// minBytes is the size to which the sample is grown. Zero leaves it as it is.
	minBytes int
}

// podSizes ascend, because a server's peak memory never falls.
var podSizes = []podSize{
	{label: "2 KB", minBytes: 0},
	{label: "38 KB", minBytes: 36_000},
	{label: "1 MB", minBytes: 1_000_000},
}

// measureAdmission measures the webhook and any other builds in turns, for each size of Pod.
func (b *bench) measureAdmission() {
	servers := []target{b.restartServer()}
	for _, program := range splitList(*compareFlag) {
		other := b.startOtherBuild(program)
		defer other.Kill()
		servers = append(servers, other)
	}

	printTableHeader("One admission", "Pod", "Server", "CPU", "Per second", "p99", "Peak memory")
	for _, size := range podSizes {
		pod := grownTo(b.sample, size.minBytes)
		var loads []func() measurement
		for _, server := range servers {
			loads = append(loads, func() measurement { return server.load(pod, *durationFlag) })
		}
		results := medians(loads...)

		for i, result := range results {
			fmt.Printf("| %s | %s | %d µs | %.0f | %d ms | %d MiB |\n",
				size.label, servers[i].name, result.cpu.Microseconds(),
				result.perSecond, result.p99.Milliseconds(), servers[i].peakMemoryMiB())
		}
	}
}

// startOtherBuild runs another build of the server with a configuration of its own, since the chart's may not fit it.
func (b *bench) startOtherBuild(program string) target {
	dir := must(os.MkdirTemp(b.Dir, "build-"))
	leaf := testenv.NewCA("bench", testenv.Year).Issue("127.0.0.1", testenv.Year)
	writeFile(dir, corev1.TLSCertKey, leaf.PEM())
	writeFile(dir, corev1.TLSPrivateKeyKey, leaf.KeyPEM())
	config := writeFile(dir, "config.yaml", fmt.Appendf(nil, "{profile: proxy-sidecar, auth: {issuer: %q}}", issuer))

	address := testenv.FreeAddress()
	process := must(b.Start(filepath.Base(dir), program,
		"--kubeconfig="+b.Kubeconfig, "--config-path="+config, "--webhook-cert-path="+dir,
		"--webhook-bind-address="+address, "--metrics-bind-address=0", "--health-probe-bind-address=0"))
	server := target{Process: process, name: filepath.Base(program), address: address}
	b.awaitAgentRuntime(server)
	return server
}

// writeFile returns the file's path.
func writeFile(dir, name string, content []byte) string {
	path := filepath.Join(dir, name)
	mustSucceed(os.WriteFile(path, content, 0o600))
	return path
}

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
