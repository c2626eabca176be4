package agents

import (
	"testing"

	. "github.com/kagenti/kagenti-webhook/plugin/internal/checks/checktest"
	"github.com/kagenti/kagenti-webhook/plugin/internal/cluster"
	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/server/inject/codes"
)

func TestRuntimeTargets(t *testing.T) {
	withoutTemplates := Edit(func(s *cluster.Snapshot) {
		for target := range s.Runtimes {
			s.Targets[target] = nil
		}
	})

	Table{
		Check: runtimeTargetsCheck,
		SkippedWithout: []cluster.Source{
			cluster.SourceRuntimes,
			cluster.SourceAgents,
			cluster.SourceTargets,
		},
		Cases: []Case{
			{Name: "a labelled target", Given: []Option{WeatherAgent, AgentRuntime("r", 2020, TargetsWeather)}},
			{
				Name:  "a target with no Pod template",
				Given: []Option{AgentRuntime("r", 2020, TargetsWeather), withoutTemplates},
			},
			{
				Name: "the oldest applies",
				Given: []Option{
					WeatherAgent,
					AgentRuntime("a", 2021, TargetsWeather),
					AgentRuntime("b", 2020, TargetsWeather),
				},
				Want: []Expected{{
					Code:     codes.DuplicateRuntime,
					Severity: finding.Warning,
					Object:   "AgentRuntime team1/a",
					Message:  "the older b also targets Deployment/weather",
					Fix:      "kubectl -n team1 delete agentruntimes.agent.kagenti.dev a",
				}},
			},
			{
				Name: "the name breaks a tie",
				Given: []Option{
					WeatherAgent,
					AgentRuntime("b", 2020, TargetsWeather),
					AgentRuntime("a", 2020, TargetsWeather),
				},
				Want: []Expected{{
					Code:     codes.DuplicateRuntime,
					Severity: finding.Warning,
					Object:   "AgentRuntime team1/b",
					Message:  "the older a also targets",
					Fix:      "delete agentruntimes.agent.kagenti.dev b",
				}},
			},
			{
				Name:  "no target",
				Given: []Option{AgentRuntime("r", 2020, TargetsWeather)},
				Want: []Expected{{
					Code:     codes.TargetMissing,
					Severity: finding.Warning,
					Object:   "AgentRuntime team1/r",
					Message:  `its target Deployment/weather, in API group "apps", does not exist`,
					Fix:      "targetRef",
				}},
			},
			{
				Name: "an unlabelled Deployment",
				Given: []Option{
					unlabelled("apps/v1", "Deployment"),
					AgentRuntime("r", 2020, "type: tool, "+TargetsWeather),
				},
				Want: []Expected{{
					Code:     codes.TargetUnlabelled,
					Severity: finding.Warning,
					Object:   "AgentRuntime team1/r",
					Message:  "the Pods of Deployment/weather have no kagenti.io/type label",
					Fix: "kubectl -n team1 patch deployment.apps weather --type=merge -p " +
						`'{"spec":{"template":{"metadata":{"labels":{"kagenti.io/type":"tool"}}}}}'`,
				}},
			},
			{
				Name: "an unlabelled Job",
				Given: []Option{
					unlabelled("batch/v1", "Job"),
					AgentRuntime("r", 2020, "targetRef: {apiVersion: batch/v1, kind: Job, name: weather}"),
				},
				Want: []Expected{{
					Code:     codes.TargetUnlabelled,
					Severity: finding.Warning,
					Object:   "AgentRuntime team1/r",
					Message:  "the Pods of Job/weather",
					Fix:      "add the label to its Pod template",
				}},
			},
		},
	}.Run(t)
}

// unlabelled adds a workload named weather whose Pods have no labels.
func unlabelled(apiVersion, kind string) Option {
	return Object(`{apiVersion: %s, kind: %s, metadata: {name: weather, namespace: team1},
		spec: {template: {spec: {containers: [{name: app}]}}}}`, apiVersion, kind)
}
