package webhooks

import (
	"testing"

	. "github.com/kagenti/kagenti-webhook/plugin/internal/checks/checktest"
	"github.com/kagenti/kagenti-webhook/plugin/internal/cluster"
	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/plugin/internal/webhooks"
	"github.com/kagenti/kagenti-webhook/server/inject/codes"
)

func TestDrift(t *testing.T) {
	Table{
		Check:          driftCheck,
		SkippedWithout: []cluster.Source{cluster.SourceConfigurations},
		Cases: []Case{
			{Name: "it mutates Pods", Given: []Option{Mutating("a")}},
			{
				Name:  "it only validates workloads",
				Given: []Option{Configuration(webhooks.ValidatingKind, "a", Rule("apps", "deployments"))},
			},
			{
				Name:  "it is never called",
				Given: []Option{Mutating("a", Rule("apps", "deployments"), alwaysFalse)},
			},
			{
				Name:  "it mutates Deployments",
				Given: []Option{Mutating("a", Rule("apps", "deployments"))},
				Want: []Expected{{
					Code:     codes.MutatesWorkloads,
					Severity: finding.Warning,
					Object:   HookA,
					Message:  "may change workloads (Deployment)",
					Fix:      "change Pods instead",
				}},
			},
			{
				Name:  "it matches everything",
				Given: []Option{Mutating("a", Rule("*", "*"))},
				Want: []Expected{{
					Code:     codes.MutatesWorkloads,
					Severity: finding.Info,
					Object:   HookA,
					Message:  "(CronJob, DaemonSet, Deployment and 2 more)",
					Fix:      "Argo CD and Flux",
				}},
			},
		},
	}.Run(t)
}
