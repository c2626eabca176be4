package webhooks

import (
	"testing"

	. "github.com/kagenti/kagenti-webhook/plugin/internal/checks/checktest"
	"github.com/kagenti/kagenti-webhook/plugin/internal/cluster"
	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/plugin/internal/webhooks"
	"github.com/kagenti/kagenti-webhook/server/inject/codes"
)

func TestPodUpdates(t *testing.T) {
	const (
		core       = `"apiGroups":[""],"apiVersions":["v1"]`
		adviceOnly = "drop UPDATE of pods from its rules"
	)
	want := func(severity finding.Severity, fix string) []Expected {
		return []Expected{{Code: codes.MutatesPodUpdates, Severity: severity, Object: HookA, Message: "finalizers", Fix: fix}}
	}

	Table{
		Check:          podUpdatesCheck,
		SkippedWithout: []cluster.Source{cluster.SourceConfigurations},
		Cases: []Case{
			{Name: "only new Pods", Given: []Option{Mutating("a", ruleFor("CREATE pods"))}},
			{Name: "a subresource", Given: []Option{Mutating("a", Rule("", "pods/ephemeralcontainers"))}},
			{Name: "it only validates", Given: []Option{Configuration(webhooks.ValidatingKind, "a")}},
			{Name: "a condition leaves updates out", Given: []Option{Mutating("a", conditions(`request.operation == "CREATE"`))}},
			{Name: "ours", Given: []Option{Installed()}},
			{
				Name:  "failing open does not help, and nor does opting in",
				Given: []Option{Mutating("a", FailsOpen, OptIn("objectSelector", "x"), OptIn("namespaceSelector", "y"))},
				Want:  want(finding.Warning, `"rules":[{"operations":["CREATE"],`+core+`,"resources":["pods"]}]`),
			},
			{
				Name: "other resources keep their operations",
				Given: []Option{
					Mutating("a", `rules: [{apiGroups: [""], apiVersions: [v1], operations: ["*"], resources: [pods, services]}]`),
				},
				Want: want(finding.Warning, `[{"operations":["CREATE","DELETE"],`+core+`,"resources":["pods"]},`+
					`{"operations":["*"],`+core+`,"resources":["services"]}]`),
			},
			{Name: "pods/*", Given: []Option{Mutating("a", Rule("", "pods/*"))}, Want: want(finding.Warning, adviceOnly)},
			{Name: "a policy engine", Given: []Option{Mutating("a", Rule("*", "*"))}, Want: want(finding.Info, adviceOnly)},
			{Name: "only updates", Given: []Option{Mutating("a", ruleFor("UPDATE pods"))}, Want: want(finding.Info, adviceOnly)},
		},
	}.Run(t)
}
