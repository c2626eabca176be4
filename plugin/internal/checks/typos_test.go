package checks

import (
	"testing"

	"github.com/kagenti/kagenti-webhook/plugin/internal/cluster"
	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/server/inject/codes"
)

func TestTypos(t *testing.T) {
	misspeltLabel := func(f *fixture) {
		unlabelled("apps/v1", "Deployment")(f)
		edit(func(s *cluster.Snapshot) {
			for _, workload := range s.Targets {
				workload.Pod.Labels = map[string]string{"kagenti.io/type": "agnet"}
				s.Suspects = append(s.Suspects, workload)
			}
		})(f)
	}

	checkTable{
		check:          typosCheck,
		skippedWithout: []cluster.Source{cluster.SourceAgents, cluster.SourceRuntimes},
		cases: []checkCase{
			{
				name:  "well-spelt fields",
				given: []option{agentRuntime("r", 2020, "identity: {}, "+targetsWeather)},
			},
			{
				name:  "a misspelt field",
				given: []option{agentRuntime("r", 2020, "identiy: {}, "+targetsWeather)},
				want: []expected{{
					code:     codes.MisspeltField,
					severity: finding.Warning,
					object:   "AgentRuntime team1/r",
					message:  "spec.identiy has no effect",
					fix:      "did you mean identity?",
				}},
			},
			{
				name:  "a misspelt label",
				given: []option{misspeltLabel},
				want: []expected{{
					code:     codes.Mislabelled,
					severity: finding.Warning,
					object:   weather,
					message:  `its label kagenti.io/type is "agnet"`,
					fix:      "label the Pod template",
				}},
			},
		},
	}.run(t)
}
