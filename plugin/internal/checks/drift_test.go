package checks

import (
	"testing"

	"github.com/kagenti/kagenti-webhook/plugin/internal/cluster"
	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/plugin/internal/webhooks"
	"github.com/kagenti/kagenti-webhook/server/inject/codes"
)

func TestDrift(t *testing.T) {
	checkTable{
		check:          driftCheck,
		skippedWithout: []cluster.Source{cluster.SourceConfigurations},
		cases: []checkCase{
			{name: "it mutates Pods", given: []option{mutating("a")}},
			{
				name:  "it only validates workloads",
				given: []option{configuration(webhooks.ValidatingKind, "a", rule("apps", "deployments"))},
			},
			{
				name:  "it is never called",
				given: []option{mutating("a", rule("apps", "deployments"), alwaysFalse)},
			},
			{
				name:  "it mutates Deployments",
				given: []option{mutating("a", rule("apps", "deployments"))},
				want: []expected{{
					code:     codes.MutatesWorkloads,
					severity: finding.Warning,
					object:   hookA,
					message:  "may change workloads (Deployment)",
					fix:      "change Pods instead",
				}},
			},
			{
				name:  "it matches everything",
				given: []option{mutating("a", rule("*", "*"))},
				want: []expected{{
					code:     codes.MutatesWorkloads,
					severity: finding.Info,
					object:   hookA,
					message:  "(CronJob, DaemonSet, Deployment and 2 more)",
					fix:      "Argo CD and Flux",
				}},
			},
		},
	}.run(t)
}
