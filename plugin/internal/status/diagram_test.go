package status

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kagenti/kagenti-webhook/plugin/internal/agents/agentstest"
	"github.com/kagenti/kagenti-webhook/plugin/internal/cluster"
)

func diagramOf(t *testing.T, s *cluster.Snapshot) string {
	t.Helper()
	var page strings.Builder
	require.NoError(t, statusOf(s).WriteMarkdown(&page))
	_, diagram, _ := strings.Cut(page.String(), "```mermaid\n")
	return diagram
}

func runtimeOf(workload, auth string) string {
	return fmt.Sprintf(`{apiVersion: agent.kagenti.dev/v1alpha1, kind: AgentRuntime, metadata: {name: %[1]s},
		spec: {targetRef: {apiVersion: apps/v1, kind: Deployment, name: %[1]s}, auth: {%[2]s}}}`, workload, auth)
}

func TestTheDiagramShowsRulesRoutesAndFaults(t *testing.T) {
	s := agentstest.Running(t, "",
		agentstest.Agent{}.Manifest(),
		runtimeOf("weather", "outbound: [{destination: {host: tool}, audiences: [typo]}, {destination: {host: api.example}, audiences: [api]}]"),
		agentstest.Agent{Name: "tool", Labels: "kagenti.io/type: tool, app: tool"}.Manifest(),
		runtimeOf("tool", "inbound: {allow: [{serviceAccounts: [team1/default]}]}"),
		"{apiVersion: v1, kind: Service, metadata: {name: tool}, spec: {selector: {app: tool}}}",
		agentstest.Agent{Name: "open", Labels: "kagenti.io/type: agent, kagenti.io/inject: disabled"}.Manifest())

	diagram, _, _ := strings.Cut(diagramOf(t, s), "  classDef")

	assert.Equal(t, `flowchart LR
  n1(["any ServiceAccount of team1"])
  n2["team1/weather<br>protection full<br>not serving"]:::error
  n1 -.-> n2
  n3["team1/tool<br>protection full"]
  n2 -->|"route-audience-refused"| n3
  linkStyle 1 stroke:#cf222e,stroke-width:3px
  n4(["api.example"])
  n2 -->|"api"| n4
  n5(["anyone, without a token"])
  n6["team1/open<br>protection none"]:::error
  n5 -.->|"opted-out"| n6
  linkStyle 3 stroke:#cf222e,stroke-width:3px
  n7(["serviceAccounts team1/default"])
  n7 -.-> n3
`, diagram)
}

func TestARuleStaysTextInTheDiagram(t *testing.T) {
	s := agentstest.Running(t, "", agentstest.Agent{}.Manifest(), runtimeOf("weather", `inbound: {allow: [{subjects: ['a"]) --> x; click x <b>']}]}`))
	assert.Regexp(t, `(?m)^  n1\(\["([a-z -]|#\d+;)*"\]\)$`, diagramOf(t, s))
}

func TestALargeDiagramHasTheFaultsAndCountsTheRest(t *testing.T) {
	var many []agentstest.Agent
	for i := range maxArrows {
		many = append(many, agentstest.Agent{Name: fmt.Sprint("a", i)})
	}
	diagram := diagramOf(t, agentstest.Cluster(t, "", append(many, agentstest.Agent{Name: "z", Annotations: "kagenti.io/inbound-bypass-paths: /"})...))

	assert.Contains(t, diagram, `-.->|"bypass-all"|`)
	assert.Contains(t, diagram, "leaves out 2 arrows")
}
