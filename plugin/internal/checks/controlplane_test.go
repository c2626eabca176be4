package checks

import (
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/kagenti/kagenti-webhook/plugin/internal/cluster"
	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/server/inject/codes"
)

func TestControlPlane(t *testing.T) {
	reviews := mutating("a", rule("*", "tokenreviews"))

	checkTable{
		check:          controlPlaneCheck,
		skippedWithout: []cluster.Source{cluster.SourceConfigurations, cluster.SourceNamespaces},
		cases: []checkCase{
			{
				name:  "kube-system is excluded",
				given: []option{mutating("a", optOut("namespaceSelector", corev1.LabelMetadataName, "kube-system"))},
			},
			{
				name:  "a wildcard that fails open is left to its own check",
				given: []option{mutating("a", rule("*", "*"), failsOpen)},
			},
			{
				name:  "system Pods",
				given: []option{mutating("a")},
				want: []expected{{
					code:     codes.InterceptsSystem,
					severity: finding.Error,
					object:   hookA,
					message:  "fails closed on Pods in kube-system, so while it is down DNS",
					fix:      `{"key":"kubernetes.io/metadata.name","operator":"NotIn","values":["a","kube-system"]}`,
				}},
			},
			{
				name:  "system Pods, unless an unseen label keeps them out",
				given: []option{offline, mutating("a", optOut("namespaceSelector", "skip", "all"))},
				want: []expected{{
					code:     codes.InterceptsSystem,
					severity: finding.Warning,
					object:   hookA,
					message:  "unless they are excluded by its namespaceSelector skip notin (all)",
					fix:      "exclude kube-system",
				}},
			},
			{
				name:  "system Pods, failing open",
				given: []option{mutating("a", failsOpen)},
				want: []expected{{
					code:     codes.InterceptsSystem,
					severity: finding.Info,
					object:   hookA,
					message:  "can delay each by 10 s",
					fix:      "exclude those requests",
				}},
			},
			{
				name:  "Leases",
				given: []option{mutating("a", rule("coordination.k8s.io", "leases"))},
				want: []expected{{
					code:     codes.InterceptsLeases,
					severity: finding.Error,
					object:   hookA,
					message:  "nodes go NotReady",
					fix:      `"failurePolicy":"Ignore"`,
				}},
			},
			{
				name:  "Node status",
				given: []option{mutating("a", rule("", "nodes/status"))},
				want: []expected{{
					code:     codes.InterceptsNodes,
					severity: finding.Error,
					object:   hookA,
					message:  "nodes cannot join or report",
					fix:      "set failurePolicy to Ignore",
				}},
			},
			{
				name:  "token reviews on 1.28",
				given: []option{reviews, serverVersion("v1.28.9-eks-1")},
				want: []expected{{
					code:     codes.InterceptsTokenReviews,
					severity: finding.Error,
					object:   hookA,
					message:  "cannot check their callers",
					fix:      "set failurePolicy to Ignore",
				}},
			},
			{
				name:  "token reviews on 1.36",
				given: []option{reviews, serverVersion("v1.36.4")},
				want: []expected{{
					code:     codes.InterceptsTokenReviews,
					severity: finding.Error,
					object:   hookA,
					message:  "cannot check their callers",
					fix:      "set failurePolicy to Ignore",
				}},
			},
			{
				name:  "token reviews on 1.37, which calls no webhook for them",
				given: []option{reviews, serverVersion("v1.37.0")},
			},
			{
				name:  "access reviews in manifests",
				given: []option{offline, mutating("a", rule("authorization.k8s.io", "subjectaccessreviews"))},
				want: []expected{{
					code:     codes.InterceptsTokenReviews,
					severity: finding.Error,
					object:   hookA,
					message:  "cannot check their callers",
					fix:      "set failurePolicy to Ignore",
				}},
			},
		},
	}.run(t)
}
