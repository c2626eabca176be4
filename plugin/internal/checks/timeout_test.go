package checks

import (
	"testing"

	"github.com/kagenti/kagenti-webhook/plugin/internal/cluster"
	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/server/inject/codes"
)

func TestTimeout(t *testing.T) {
	checkTable{
		check:          timeoutCheck,
		skippedWithout: []cluster.Source{cluster.SourceConfigurations},
		cases: []checkCase{
			{name: "the default", given: []option{mutating("a")}},
			{name: "long, but never called", given: []option{mutating("a", "timeoutSeconds: 30", noRules)}},
			{
				name:  "long, for Pods",
				given: []option{mutating("a", "timeoutSeconds: 11")},
				want: []expected{{
					code:     codes.LongTimeout,
					severity: finding.Warning,
					object:   hookA,
					message:  "each request waits 11 s",
					fix:      `"timeoutSeconds":10`,
				}},
			},
			{
				name:  "long, for a project's own resources",
				given: []option{mutating("a", "timeoutSeconds: 30", rule("example.com", "*"))},
				want: []expected{{
					code:     codes.LongTimeout,
					severity: finding.Info,
					object:   hookA,
					message:  "each request waits 30 s",
					fix:      "set timeoutSeconds to 10 or less",
				}},
			},
		},
	}.run(t)
}
