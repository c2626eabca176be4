package webhooks

import (
	"testing"

	corev1 "k8s.io/api/core/v1"

	. "github.com/kagenti/kagenti-webhook/plugin/internal/checks/checktest"
	"github.com/kagenti/kagenti-webhook/plugin/internal/cluster"
	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/server/inject/codes"
)

func TestDeadlock(t *testing.T) {
	Table{
		Check: deadlockCheck,
		Base:  []Option{Server("a", "Deployment", 2)},
		SkippedWithout: []cluster.Source{
			cluster.SourceConfigurations,
			cluster.SourceNamespaces,
			cluster.SourceServices,
			cluster.SourceBackends,
		},
		Cases: []Case{
			{Name: "its own namespace is excluded", Given: []Option{Mutating("a", excludes("a"))}},
			{
				Name:  "its own Pods are excluded",
				Given: []Option{Mutating("a", OptOut("objectSelector", "app", "server"))},
			},
			{Name: "it fails open", Given: []Option{Mutating("a", FailsOpen)}},
			{Name: "it does not cover Pods", Given: []Option{Mutating("a", Rule("", "secrets"))}},
			{
				Name:  "its Service has no selector",
				Given: []Option{Mutating("b"), Service("b", "ports: [{port: 443}]")},
			},
			{
				Name: "one webhook depends on another",
				Given: []Option{
					Mutating("a", excludes("a")),
					Mutating("b", excludes("a, b")),
					Server("b", "Deployment", 2),
				},
			},
			{
				Name:  "it blocks its own Pods",
				Given: []Option{Mutating("a")},
				Want: []Expected{{
					Code:     codes.SelfDeadlock,
					Severity: finding.Error,
					Object:   HookA,
					Message:  "its own Pods in a, so once they are all down none can start",
					Fix:      "exclude a and kube-system in its namespaceSelector",
				}},
			},
			{
				Name:  "it blocks whatever its Service selects",
				Given: []Option{Mutating("b"), Service("b", "selector: {app: server}")},
				Want: []Expected{{
					Code:     codes.SelfDeadlock,
					Severity: finding.Error,
					Object:   HookB,
					Message:  "its own Pods in b",
					Fix:      "exclude b",
				}},
			},
			{
				Name:  "it may block its own Pods",
				Given: []Option{Offline, Mutating("a", OptOut("namespaceSelector", "skip", "all"))},
				Want: []Expected{{
					Code:     codes.SelfDeadlock,
					Severity: finding.Warning,
					Object:   HookA,
					Message:  "unless they are excluded by its namespaceSelector skip notin (all)",
					Fix:      "exclude a",
				}},
			},
			{
				Name:  "its Pods are unknown",
				Given: []Option{Offline, Mutating("b", OptOut("objectSelector", "app", "server"))},
				Want: []Expected{{
					Code:     codes.NotChecked,
					Severity: finding.Skipped,
					Object:   HookB,
					Message:  "depends on its objectSelector app notin (server)",
					Fix:      "audit it together with",
				}},
			},
			{
				Name: "two webhooks block each other",
				Given: []Option{
					Mutating("a", excludes("a")),
					Mutating("b", excludes("b")),
					Server("b", "Deployment", 2),
				},
				Want: []Expected{
					{
						Code:     codes.MutualDeadlock,
						Severity: finding.Error,
						Object:   HookA,
						Message:  "the Pods of b/hook, which in turn must admit its own Pods",
						Fix:      "exclude b",
					},
					{
						Code:     codes.MutualDeadlock,
						Severity: finding.Error,
						Object:   HookB,
						Message:  "the Pods of a/hook",
						Fix:      "exclude a",
					},
				},
			},
			{
				Name: "three webhooks block each other in a ring",
				Given: []Option{
					Mutating("a", excludes("a, c")),
					Mutating("b", excludes("b, a")),
					Mutating("c", excludes("c, b")),
					Server("b", "Deployment", 2),
					Server("c", "Deployment", 2),
				},
				Want: []Expected{
					{
						Code:     codes.MutualDeadlock,
						Severity: finding.Error,
						Object:   HookA,
						Message:  "the Pods of b/hook",
						Fix:      "exclude b",
					},
					{
						Code:     codes.MutualDeadlock,
						Severity: finding.Error,
						Object:   HookB,
						Message:  "the Pods of c/hook",
						Fix:      "exclude c",
					},
					{
						Code:     codes.MutualDeadlock,
						Severity: finding.Error,
						Object:   "MutatingWebhookConfiguration c/hook",
						Message:  "the Pods of a/hook",
						Fix:      "exclude a",
					},
				},
			},
		},
	}.Run(t)
}

// excludes is an override for mutating that leaves out namespaces by name.
func excludes(namespaces string) string {
	return OptOut("namespaceSelector", corev1.LabelMetadataName, namespaces)
}
