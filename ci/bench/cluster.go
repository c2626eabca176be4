package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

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
