package checks

import (
	"github.com/kagenti/kagenti-webhook/plugin/internal/agents"
	"github.com/kagenti/kagenti-webhook/plugin/internal/cluster"
	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
)

var typosCheck = Check{
	Name:  "typos",
	Title: "Spelling of labels and AgentRuntime fields",
	needs: []cluster.Source{cluster.SourceAgents, cluster.SourceRuntimes},
	run:   checkTypos,
}

// checkTypos reports the workload labels and AgentRuntime fields that have no effect, being misspelt or misplaced.
func checkTypos(in *input) finding.List {
	return agents.Typos(in.Snapshot)
}
