package webhooks

import (
	"testing"

	. "github.com/kagenti/kagenti-webhook/plugin/internal/checks/checktest"
	"github.com/kagenti/kagenti-webhook/plugin/internal/cluster"
	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/server/inject/codes"
)

func TestTimeout(t *testing.T) {
	Table{
		Check:          timeoutCheck,
		SkippedWithout: []cluster.Source{cluster.SourceConfigurations},
		Cases: []Case{
			{Name: "the default", Given: []Option{Mutating("a")}},
			{Name: "long, but never called", Given: []Option{Mutating("a", "timeoutSeconds: 30", NoRules)}},
			{
				Name:  "long, for Pods",
				Given: []Option{Mutating("a", "timeoutSeconds: 11")},
				Want: []Expected{{
					Code:     codes.LongTimeout,
					Severity: finding.Warning,
					Object:   HookA,
					Message:  "each request waits 11 s",
					Fix:      `"timeoutSeconds":10`,
				}},
			},
			{
				Name:  "long, for a project's own resources",
				Given: []Option{Mutating("a", "timeoutSeconds: 30", Rule("example.com", "*"))},
				Want: []Expected{{
					Code:     codes.LongTimeout,
					Severity: finding.Info,
					Object:   HookA,
					Message:  "each request waits 30 s",
					Fix:      "set timeoutSeconds to 10 or less",
				}},
			},
		},
	}.Run(t)
}
