package webhooks

import (
	"testing"

	corev1 "k8s.io/api/core/v1"

	. "github.com/kagenti/kagenti-webhook/plugin/internal/checks/checktest"
	"github.com/kagenti/kagenti-webhook/plugin/internal/cluster"
	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/server/inject/codes"
)

func TestControlPlane(t *testing.T) {
	reviews := Mutating("a", Rule("*", "tokenreviews"))

	Table{
		Check:          controlPlaneCheck,
		SkippedWithout: []cluster.Source{cluster.SourceConfigurations, cluster.SourceNamespaces},
		Cases: []Case{
			{
				Name:  "kube-system is excluded",
				Given: []Option{Mutating("a", OptOut("namespaceSelector", corev1.LabelMetadataName, "kube-system"))},
			},
			{
				Name:  "a wildcard that fails open in time is left to its own check",
				Given: []Option{Mutating("a", Rule("*", "*"), FailsOpen, "timeoutSeconds: 4")},
			},
			{
				Name:  "system Pods",
				Given: []Option{Mutating("a")},
				Want: []Expected{{
					Code:     codes.InterceptsSystem,
					Severity: finding.Error,
					Object:   HookA,
					Message:  "fails closed on Pods in kube-system (CREATE pods), so while it is down DNS",
					Fix:      `{"key":"kubernetes.io/metadata.name","operator":"NotIn","values":["a","kube-system"]}`,
				}},
			},
			{
				Name:  "system Pods, unless an unseen label keeps them out",
				Given: []Option{Offline, Mutating("a", OptOut("namespaceSelector", "skip", "all"))},
				Want: []Expected{{
					Code:     codes.InterceptsSystem,
					Severity: finding.Warning,
					Object:   HookA,
					Message:  "unless they are excluded by its namespaceSelector skip notin (all)",
					Fix:      "exclude kube-system",
				}},
			},
			{
				Name:  "system Pods, failing open",
				Given: []Option{Mutating("a", FailsOpen)},
				Want: []Expected{{
					Code:     codes.InterceptsSystem,
					Severity: finding.Info,
					Object:   HookA,
					Message:  "can delay each by 10 s",
					Fix:      "exclude those requests",
				}},
			},
			{
				Name:  "Leases",
				Given: []Option{Mutating("a", Rule("coordination.k8s.io", "leases"))},
				Want: []Expected{{
					Code:     codes.InterceptsLeases,
					Severity: finding.Error,
					Object:   HookA,
					Message:  "nodes go NotReady",
					Fix:      `"values":["kube-node-lease","kube-system"]`,
				}},
			},
			{
				Name:  "Leases, failing open after the leader has given up",
				Given: []Option{Mutating("a", Rule("*", "*"), FailsOpen, "timeoutSeconds: 5")},
				Want: []Expected{{
					Code:     codes.InterceptsLeases,
					Severity: finding.Error,
					Object:   HookA,
					Message:  "after 5 s on Leases (UPDATE leases), for which system:kube-controller-manager waits only 5 s",
					Fix:      `"values":["kube-node-lease","kube-system"]`,
				}},
			},
			{
				Name:  "only the nodes' Leases, failing open in time",
				Given: []Option{Mutating("a", Rule("*", "*"), FailsOpen, excludes("kube-system"), "timeoutSeconds: 9")},
			},
			{
				Name:  "only the nodes' Leases, failing open too late",
				Given: []Option{Mutating("a", Rule("*", "*"), FailsOpen, excludes("kube-system"))},
				Want: []Expected{{
					Code:     codes.InterceptsLeases,
					Severity: finding.Error,
					Object:   HookA,
					Message:  "waits only 10 s",
					Fix:      "exclude kube-node-lease",
				}},
			},
			{
				Name: "Leases, with two that are too slow together",
				Given: []Option{
					Mutating("a", Rule("*", "*"), FailsOpen, "timeoutSeconds: 3"),
					Mutating("b", Rule("*", "*"), FailsOpen, "timeoutSeconds: 3", onServerA),
				},
				Want: []Expected{{
					Code:     codes.InterceptsLeases,
					Severity: finding.Warning,
					Object:   HookA,
					Message:  "a/hook, b/hook together fail open after 6 s",
					Fix:      "exclude kube-node-lease and kube-system",
					Affected: []string{HookA, HookB},
				}},
			},
			{
				Name: "Leases, with a quick one beside a slow one",
				Given: []Option{
					Mutating("a", Rule("*", "*"), FailsOpen, "timeoutSeconds: 1"),
					Mutating("b", Rule("*", "*"), FailsOpen),
				},
				Want: []Expected{{
					Code:     codes.InterceptsLeases,
					Severity: finding.Error,
					Object:   HookB,
					Message:  "fails open after 10 s",
					Fix:      "exclude kube-node-lease and kube-system",
				}},
			},
			{
				Name:  "the scheduling of system Pods",
				Given: []Option{Mutating("a", Rule("", "pods/binding"))},
				Want: []Expected{{
					Code:     codes.InterceptsSystem,
					Severity: finding.Error,
					Object:   HookA,
					Message:  "Pods in kube-system (CREATE pods/binding)",
					Fix:      "exclude a and kube-system",
				}},
			},
			{
				Name:  "the taints of Nodes",
				Given: []Option{Mutating("a", ruleFor("UPDATE nodes"))},
				Want: []Expected{{
					Code:     codes.InterceptsNodes,
					Severity: finding.Error,
					Object:   HookA,
					Message:  "Nodes (UPDATE nodes)",
					Fix:      `"failurePolicy":"Ignore"`,
				}},
			},
			{
				Name:  "Node status, failing open too late",
				Given: []Option{Mutating("a", Rule("", "nodes/status"), FailsOpen)},
				Want: []Expected{{
					Code:     codes.InterceptsNodes,
					Severity: finding.Error,
					Object:   HookA,
					Message:  "waits only 10 s",
					Fix:      `"failurePolicy":"Ignore","timeoutSeconds":9`,
				}},
			},
			{
				Name:  "Node status",
				Given: []Option{Mutating("a", Rule("", "nodes/status"))},
				Want: []Expected{{
					Code:     codes.InterceptsNodes,
					Severity: finding.Error,
					Object:   HookA,
					Message:  "nodes cannot join or report",
					Fix:      "set failurePolicy to Ignore",
				}},
			},
			{
				Name:  "token reviews on 1.28",
				Given: []Option{reviews, ServerVersion("v1.28.9-eks-1")},
				Want: []Expected{{
					Code:     codes.InterceptsTokenReviews,
					Severity: finding.Error,
					Object:   HookA,
					Message:  "cannot check their callers",
					Fix:      "set failurePolicy to Ignore",
				}},
			},
			{
				Name:  "token reviews on 1.36",
				Given: []Option{reviews, ServerVersion("v1.36.4")},
				Want: []Expected{{
					Code:     codes.InterceptsTokenReviews,
					Severity: finding.Error,
					Object:   HookA,
					Message:  "cannot check their callers",
					Fix:      "set failurePolicy to Ignore",
				}},
			},
			{
				Name:  "token reviews on 1.37, which calls no webhook for them",
				Given: []Option{reviews, ServerVersion("v1.37.0")},
			},
			{
				Name:  "access reviews in manifests",
				Given: []Option{Offline, Mutating("a", Rule("authorization.k8s.io", "subjectaccessreviews"))},
				Want: []Expected{{
					Code:     codes.InterceptsTokenReviews,
					Severity: finding.Error,
					Object:   HookA,
					Message:  "cannot check their callers",
					Fix:      "set failurePolicy to Ignore",
				}},
			},
		},
	}.Run(t)
}
