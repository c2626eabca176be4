package agents

import (
	"testing"

	. "github.com/kagenti/kagenti-webhook/plugin/internal/checks/checktest"
	"github.com/kagenti/kagenti-webhook/plugin/internal/cluster"
	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/server/inject/codes"
)

func TestTypos(t *testing.T) {
	misspeltLabel := func(f *Fixture) {
		unlabelled("apps/v1", "Deployment")(f)
		Edit(func(s *cluster.Snapshot) {
			for _, workload := range s.Targets {
				workload.Pod.Labels = map[string]string{"kagenti.io/type": "agnet"}
				s.Suspects = append(s.Suspects, workload)
			}
		})(f)
	}

	Table{
		Check:          typosCheck,
		SkippedWithout: []cluster.Source{cluster.SourceAgents, cluster.SourceRuntimes},
		Cases: []Case{
			{
				Name:  "well-spelt fields",
				Given: []Option{AgentRuntime("r", 2020, "identity: {}, "+TargetsWeather)},
			},
			{
				Name:  "a misspelt field",
				Given: []Option{AgentRuntime("r", 2020, "identiy: {}, "+TargetsWeather)},
				Want: []Expected{{
					Code:     codes.MisspeltField,
					Severity: finding.Warning,
					Object:   "AgentRuntime team1/r",
					Message:  "spec.identiy has no effect",
					Fix:      "did you mean identity?",
				}},
			},
			{
				Name:  "a misspelt label",
				Given: []Option{misspeltLabel},
				Want: []Expected{{
					Code:     codes.Mislabelled,
					Severity: finding.Warning,
					Object:   Weather,
					Message:  `its label kagenti.io/type is "agnet"`,
					Fix:      "label the Pod template",
				}},
			},
		},
	}.Run(t)
}
