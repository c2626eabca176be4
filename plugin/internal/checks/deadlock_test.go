package checks

import (
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/kagenti/kagenti-webhook/plugin/internal/cluster"
	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/server/inject/codes"
)

func TestDeadlock(t *testing.T) {
	checkTable{
		check: deadlockCheck,
		base:  []option{server("a", "Deployment", 2)},
		skippedWithout: []cluster.Source{
			cluster.SourceConfigurations,
			cluster.SourceNamespaces,
			cluster.SourceServices,
			cluster.SourceBackends,
		},
		cases: []checkCase{
			{name: "its own namespace is excluded", given: []option{mutating("a", excludes("a"))}},
			{
				name:  "its own Pods are excluded",
				given: []option{mutating("a", optOut("objectSelector", "app", "server"))},
			},
			{name: "it fails open", given: []option{mutating("a", failsOpen)}},
			{name: "it does not cover Pods", given: []option{mutating("a", rule("", "secrets"))}},
			{
				name:  "its Service has no selector",
				given: []option{mutating("b"), service("b", "ports: [{port: 443}]")},
			},
			{
				name: "one webhook depends on another",
				given: []option{
					mutating("a", excludes("a")),
					mutating("b", excludes("a, b")),
					server("b", "Deployment", 2),
				},
			},
			{
				name:  "it blocks its own Pods",
				given: []option{mutating("a")},
				want: []expected{{
					code:     codes.SelfDeadlock,
					severity: finding.Error,
					object:   hookA,
					message:  "its own Pods in a, so once they are all down none can start",
					fix:      "exclude a and kube-system in its namespaceSelector",
				}},
			},
			{
				name:  "it blocks whatever its Service selects",
				given: []option{mutating("b"), service("b", "selector: {app: server}")},
				want: []expected{{
					code:     codes.SelfDeadlock,
					severity: finding.Error,
					object:   hookB,
					message:  "its own Pods in b",
					fix:      "exclude b",
				}},
			},
			{
				name:  "it may block its own Pods",
				given: []option{offline, mutating("a", optOut("namespaceSelector", "skip", "all"))},
				want: []expected{{
					code:     codes.SelfDeadlock,
					severity: finding.Warning,
					object:   hookA,
					message:  "unless they are excluded by its namespaceSelector skip notin (all)",
					fix:      "exclude a",
				}},
			},
			{
				name:  "its Pods are unknown",
				given: []option{offline, mutating("b", optOut("objectSelector", "app", "server"))},
				want: []expected{{
					code:     codes.NotChecked,
					severity: finding.Skipped,
					object:   hookB,
					message:  "depends on its objectSelector app notin (server)",
					fix:      "audit it together with",
				}},
			},
			{
				name: "two webhooks block each other",
				given: []option{
					mutating("a", excludes("a")),
					mutating("b", excludes("b")),
					server("b", "Deployment", 2),
				},
				want: []expected{
					{
						code:     codes.MutualDeadlock,
						severity: finding.Error,
						object:   hookA,
						message:  "the Pods of b/hook, which in turn must admit its own Pods",
						fix:      "exclude b",
					},
					{
						code:     codes.MutualDeadlock,
						severity: finding.Error,
						object:   hookB,
						message:  "the Pods of a/hook",
						fix:      "exclude a",
					},
				},
			},
			{
				name: "three webhooks block each other in a ring",
				given: []option{
					mutating("a", excludes("a, c")),
					mutating("b", excludes("b, a")),
					mutating("c", excludes("c, b")),
					server("b", "Deployment", 2),
					server("c", "Deployment", 2),
				},
				want: []expected{
					{
						code:     codes.MutualDeadlock,
						severity: finding.Error,
						object:   hookA,
						message:  "the Pods of b/hook",
						fix:      "exclude b",
					},
					{
						code:     codes.MutualDeadlock,
						severity: finding.Error,
						object:   hookB,
						message:  "the Pods of c/hook",
						fix:      "exclude c",
					},
					{
						code:     codes.MutualDeadlock,
						severity: finding.Error,
						object:   "MutatingWebhookConfiguration c/hook",
						message:  "the Pods of a/hook",
						fix:      "exclude a",
					},
				},
			},
		},
	}.run(t)
}

// excludes is an override for mutating that leaves out namespaces by name.
func excludes(namespaces string) string {
	return optOut("namespaceSelector", corev1.LabelMetadataName, namespaces)
}
