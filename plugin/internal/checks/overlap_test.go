package checks

import (
	"testing"

	"github.com/kagenti/kagenti-webhook/plugin/internal/cluster"
	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/server/inject/codes"
)

func TestOverlap(t *testing.T) {
	const (
		sidecar    = "name: sidecar"
		sameServer = "clientConfig: {service: {name: server, namespace: a}}"
	)

	checkTable{
		check:          overlapCheck,
		base:           []option{mutating("a", "name: inject")},
		skippedWithout: []cluster.Source{cluster.SourceConfigurations, cluster.SourceNamespaces},
		cases: []checkCase{
			{name: "a mutator that is no injector", given: []option{mutating("b")}},
			{name: "two webhooks of one server", given: []option{mutating("b", sidecar, sameServer)}},
			{
				name: "selectors that exclude each other",
				given: []option{
					mutating("a", "name: inject", optIn("objectSelector", "a")),
					mutating("b", sidecar, optOut("objectSelector", "a", `"true"`)),
				},
			},
			{
				name: "namespace selectors that exclude each other",
				given: []option{
					mutating("a", "name: inject", optIn("namespaceSelector", "a")),
					mutating("b", sidecar, optOut("namespaceSelector", "a", `"true"`)),
				},
			},
			{
				name:  "no namespace of the cluster has the label",
				given: []option{mutating("b", sidecar, optIn("namespaceSelector", "b"))},
			},
			{
				name: "a condition that keeps them apart",
				given: []option{
					mutating("b", sidecar, `matchConditions: [{name: c, expression: "request.namespace == 'other'"}]`),
				},
			},
			{
				name:  "both select every Pod",
				given: []option{mutating("b", sidecar)},
				want: []expected{{
					code:     codes.OverlappingInjectors,
					severity: finding.Warning,
					object:   "MutatingWebhookConfiguration a/inject",
					message:  "it and b/sidecar both select some Pods",
					fix:      "narrow the selectors of one",
				}},
			},
			{
				name:  "manifests, whose cluster may have such a namespace",
				given: []option{offline, mutating("b", sidecar, optIn("namespaceSelector", "b"))},
				want: []expected{{
					code:     codes.OverlappingInjectors,
					severity: finding.Warning,
					object:   "MutatingWebhookConfiguration a/inject",
					message:  "it and b/sidecar both select some Pods",
					fix:      "narrow the selectors of one",
				}},
			},
			{
				name: "a Pod must ask for both",
				given: []option{
					mutating("a", "name: inject", optIn("objectSelector", "a")),
					mutating("b", sidecar, optIn("objectSelector", "b")),
				},
				want: []expected{{
					code:     codes.OverlappingInjectors,
					severity: finding.Info,
					object:   "MutatingWebhookConfiguration a/inject",
					message:  "it and b/sidecar both select some Pods",
					fix:      "narrow the selectors of one",
				}},
			},
			{
				name:  "one webhook that is registered twice",
				given: []option{mutating("b", "name: inject", sameServer)},
				want: []expected{{
					code:     codes.OverlappingInjectors,
					severity: finding.Warning,
					object:   "MutatingWebhookConfiguration a/inject",
					message:  "it and b/inject both select",
					fix:      "narrow the selectors",
				}},
			},
		},
	}.run(t)
}
