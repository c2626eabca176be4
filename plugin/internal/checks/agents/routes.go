package agents

import (
	"slices"

	"github.com/kagenti/kagenti-webhook/plugin/internal/agents"
	"github.com/kagenti/kagenti-webhook/plugin/internal/checks"
	"github.com/kagenti/kagenti-webhook/plugin/internal/cluster"
	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
)

var routesCheck = checks.Check{
	Name:          "routes",
	Title:         "Outbound routes",
	Needs:         append([]cluster.Source{cluster.SourceConfigMaps}, checks.AgentSources...),
	AlsoReads:     []cluster.Source{cluster.SourceAgentServices},
	WhyNoEvidence: noRoutes,
	Run:           checkRoutes,
}

// checkRoutes finds the routes that cannot work, in the Pods that run and in the next ones.
func checkRoutes(in *checks.Input) finding.List {
	found := in.UnobservedAgents()
	for _, podsOf := range []func(*agents.Agent) []agents.Pod{agents.DistinctPods, agents.NextPod} {
		router := in.NewRouter(in.All(), podsOf)
		for _, a := range in.AgentsWithSidecars() {
			_, faults := router.CallsOf(a)
			found.Add(faults...)
		}
	}
	return found.Sorted()
}

func noRoutes(in *checks.Input) string {
	router := in.NewRouter(nil, agents.NextPod)
	hasRoutes := func(a *agents.Agent) bool {
		calls, _ := router.CallsOf(a)
		return len(calls) > 0
	}
	return checks.UnlessFound(slices.ContainsFunc(in.AgentsWithSidecars(), hasRoutes), "no built-in proxy has a route")
}
