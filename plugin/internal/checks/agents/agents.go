// Package agents checks the agents and their namespaces.
package agents

import (
	"github.com/kagenti/kagenti-webhook/plugin/internal/agents"
	"github.com/kagenti/kagenti-webhook/plugin/internal/checks"
	"github.com/kagenti/kagenti-webhook/plugin/internal/checks/dryruns"
	"github.com/kagenti/kagenti-webhook/plugin/internal/cluster"
	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
)

// Namespaces checks what the sidecars need.
var Namespaces = checks.Group{
	Name: "Agent namespaces",
	Checks: []checks.Check{
		sidecarNeedsCheck,
		tokenChecksCheck,
		routesCheck,
		csiDriverCheck,
		dryruns.PodSecurityCheck,
		namedPortsCheck,
	},
}

// Workloads checks each agent.
var Workloads = checks.Group{
	Name: "Agents",
	Checks: []checks.Check{
		admissionCheck,
		containersCheck,
		runningPodsCheck,
		protectionCheck,
		probesCheck,
		runtimeTargetsCheck,
		authCheck,
		typosCheck,
	},
}

var typosCheck = checks.Check{
	Name:  "typos",
	Title: "Spelling of labels and AgentRuntime fields",
	Needs: []cluster.Source{cluster.SourceAgents, cluster.SourceRuntimes},
	Run:   checkTypos,
}

// checkTypos reports the workload labels and AgentRuntime fields that have no effect, being misspelt or misplaced.
func checkTypos(in *checks.Input) finding.List {
	return agents.Typos(in.Snapshot)
}
