package checks

import (
	"testing"

	"github.com/kagenti/kagenti-webhook/plugin/internal/cluster"
	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/server/inject/codes"
)

func TestRuntimeTargets(t *testing.T) {
	withoutTemplates := edit(func(s *cluster.Snapshot) {
		for target := range s.Runtimes {
			s.Targets[target] = nil
		}
	})

	checkTable{
		check: runtimeTargetsCheck,
		skippedWithout: []cluster.Source{
			cluster.SourceRuntimes,
			cluster.SourceAgents,
			cluster.SourceTargets,
		},
		cases: []checkCase{
			{name: "a labelled target", given: []option{weatherAgent, agentRuntime("r", 2020, targetsWeather)}},
			{
				name:  "a target with no Pod template",
				given: []option{agentRuntime("r", 2020, targetsWeather), withoutTemplates},
			},
			{
				name: "the oldest applies",
				given: []option{
					weatherAgent,
					agentRuntime("a", 2021, targetsWeather),
					agentRuntime("b", 2020, targetsWeather),
				},
				want: []expected{{
					code:     codes.DuplicateRuntime,
					severity: finding.Warning,
					object:   "AgentRuntime team1/a",
					message:  "the older b also targets Deployment/weather",
					fix:      "kubectl -n team1 delete agentruntimes.agent.kagenti.dev a",
				}},
			},
			{
				name: "the name breaks a tie",
				given: []option{
					weatherAgent,
					agentRuntime("b", 2020, targetsWeather),
					agentRuntime("a", 2020, targetsWeather),
				},
				want: []expected{{
					code:     codes.DuplicateRuntime,
					severity: finding.Warning,
					object:   "AgentRuntime team1/b",
					message:  "the older a also targets",
					fix:      "delete agentruntimes.agent.kagenti.dev b",
				}},
			},
			{
				name:  "no target",
				given: []option{agentRuntime("r", 2020, targetsWeather)},
				want: []expected{{
					code:     codes.TargetMissing,
					severity: finding.Warning,
					object:   "AgentRuntime team1/r",
					message:  `its target Deployment/weather, in API group "apps", does not exist`,
					fix:      "targetRef",
				}},
			},
			{
				name: "an unlabelled Deployment",
				given: []option{
					unlabelled("apps/v1", "Deployment"),
					agentRuntime("r", 2020, "type: tool, "+targetsWeather),
				},
				want: []expected{{
					code:     codes.TargetUnlabelled,
					severity: finding.Warning,
					object:   "AgentRuntime team1/r",
					message:  "the Pods of Deployment/weather have no kagenti.io/type label",
					fix: "kubectl -n team1 patch deployment.apps weather --type=merge -p " +
						`'{"spec":{"template":{"metadata":{"labels":{"kagenti.io/type":"tool"}}}}}'`,
				}},
			},
			{
				name: "an unlabelled Job",
				given: []option{
					unlabelled("batch/v1", "Job"),
					agentRuntime("r", 2020, "targetRef: {apiVersion: batch/v1, kind: Job, name: weather}"),
				},
				want: []expected{{
					code:     codes.TargetUnlabelled,
					severity: finding.Warning,
					object:   "AgentRuntime team1/r",
					message:  "the Pods of Job/weather",
					fix:      "add the label to its Pod template",
				}},
			},
		},
	}.run(t)
}

// unlabelled adds a workload named weather whose Pods have no labels.
func unlabelled(apiVersion, kind string) option {
	return object(`{apiVersion: %s, kind: %s, metadata: {name: weather, namespace: team1},
		spec: {template: {spec: {containers: [{name: app}]}}}}`, apiVersion, kind)
}
