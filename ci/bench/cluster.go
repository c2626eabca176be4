package main

import (
	"context"
	"errors"
	"strings"

	"github.com/kagenti/kagenti-webhook/ci/internal/testenv"
	"github.com/kagenti/kagenti-webhook/server/inject/names"
)

const (
	releaseName      = "kagenti-webhook"
	releaseNamespace = "kagenti-webhook-system"
	agentNamespace   = "team1"
)

// bench is the cluster under measurement. Its methods panic on failure.
type bench struct {
	*testenv.ControlPlane
	ctx    context.Context
	server *testenv.Server
	// sample is the review of a 2 KB Pod whose ReplicaSet leads to an AgentRuntime.
	sample review
	// profile is the one that the release has.
	profile profile
	// summaryProfiles are those that the summary measures.
	summaryProfiles []profile
}

// install sets up the chart, the plugin, the server and the example agent.
func (b *bench) install() {
	address := testenv.FreeAddress()
	b.run(testenv.Helm4, "install", releaseName, testenv.Path("chart"),
		"-n", releaseNamespace, "--create-namespace", "--wait",
		"--set", externalServerValues(address), "--set", classicProfile.values)
	b.profile = classicProfile
	mustSucceed(b.InstallPlugin())
	b.startServer(address)

	mustSucceed(b.CreateNamespace(b.ctx, agentNamespace, nil))
	b.run(testenv.Kubectl, "apply", "-n", agentNamespace,
		"-f", testenv.Path("docs", "examples", "agent-namespace.yaml"),
		"-f", testenv.Path("docs", "examples", "weather-agent.yaml"))
	pods := must(b.AwaitPods(b.ctx, agentNamespace, "app=weather-agent", 1))
	b.sample = b.profile.sample(pods[0].OwnerReferences)
}

// externalServerValues point the API server at a server that runs outside the cluster.
func externalServerValues(address string) string {
	return "replicaCount=0,webhook.url=https://" + address
}

func (b *bench) startServer(address string) {
	b.server = must(b.StartServer(b.ctx, releaseNamespace, releaseName, address))
	mustSucceed(b.server.AwaitReady(b.ctx))
}

// restartServer resets the server's peak memory, so that the next figure belongs to the next measurement alone.
func (b *bench) restartServer() {
	b.server.Kill()
	httpClient.CloseIdleConnections()
	b.startServer(b.server.Address)
}

// webhook returns the running kagenti-webhook as a target for load.
func (b *bench) webhook() target {
	return target{Process: b.server.Process, name: "kagenti-webhook", address: b.server.Address}
}

// awaitAgentRuntime returns the response to the sample, once the server has seen the sample's AgentRuntime.
func (b *bench) awaitAgentRuntime() []byte {
	var response []byte
	err := testenv.Await(b.ctx, "the AgentRuntime", func() error {
		response = b.webhook().admit(b.sample)
		status := b.sample.patchedPod(response).Annotations[names.StatusAnnotation]
		if !strings.Contains(status, "agentRuntime") {
			return errors.New("it does not apply yet")
		}
		return nil
	})
	mustSucceed(err)
	return response
}

// apiCalls counts the requests so far from a ServiceAccount in the release's namespace.
func (b *bench) apiCalls(serviceAccount string) int {
	calls := must(b.CallsBy(releaseNamespace, serviceAccount))
	return len(calls)
}

// run runs Helm or kubectl.
func (b *bench) run(tool testenv.Tool, args ...string) {
	output := b.Run(b.ctx, tool, args...)
	mustSucceed(output.Err)
}
