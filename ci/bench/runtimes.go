package main

import (
	"fmt"

	"github.com/kagenti/kagenti-webhook/ci/internal/testenv"
)

// measureAgentRuntimes shows how the cost of an admission grows with the number of AgentRuntimes.
func (b *bench) measureAgentRuntimes() {
	// The example agent has one already.
	b.createNumbered(agentNamespace, agentRuntimeManifest, 1, 10)
	b.restartServer()
	b.awaitAgentRuntime()
	floor := b.startBaseline(floorBaseline, nil)
	defer floor.Kill()

	fmt.Print(tableHeader("AgentRuntimes", "CPU per admission", "x floor", "Peak memory"))
	b.printAgentRuntimesRow("10", floor)
	b.createNumbered(agentNamespace, agentRuntimeManifest, 10, 10_000)
	b.printAgentRuntimesRow("10,000, as they arrive", floor)
	b.restartServer()
	b.printAgentRuntimesRow("10,000, from the start", floor)

	// One call to the collection is much quicker than a call for each object.
	collection := "/apis/agent.kagenti.dev/v1alpha1/namespaces/" + agentNamespace + "/agentruntimes"
	b.run(testenv.Kubectl, "delete", "--raw", collection+"?fieldSelector=metadata.name!=weather-agent")
}

// printAgentRuntimesRow measures the floor for every row, because the machine's speed drifts between them.
func (b *bench) printAgentRuntimesRow(label string, floor target) {
	webhook := b.webhook()
	floorScenario := scenario{server: floor, review: b.sample}
	webhookScenario := scenario{server: webhook, review: b.sample}

	results := medians(floorScenario.runRound, webhookScenario.runRound)
	floorResult := results[0]
	webhookResult := results[1]
	fmt.Printf("| %s | %d µs | %.2f | %d MiB |\n",
		label, webhookResult.cpu.Microseconds(), webhookResult.cpuRatio(floorResult), webhook.peakMemoryMiB())
}
