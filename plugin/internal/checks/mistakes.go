package checks

import (
	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/plugin/internal/snapshot"
)

var mistakes = Check{
	Title: "no label or AgentRuntime field is a near miss",
	needs: needs(snapshot.SourceAgents, snapshot.SourceRuntimes),
	run:   func(in *input, found *finding.List) { *found = append(*found, in.LikelyTypos...) },
}
