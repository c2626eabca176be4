package webhooks

import (
	"testing"

	. "github.com/kagenti/kagenti-webhook/plugin/internal/checks/checktest"
	"github.com/kagenti/kagenti-webhook/plugin/internal/cluster"
	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/server/inject/codes"
)

func TestOverlap(t *testing.T) {
	const (
		sidecar    = "name: sidecar"
		sameServer = "clientConfig: {service: {name: server, namespace: a}}"
	)

	Table{
		Check:          overlapCheck,
		Base:           []Option{Mutating("a", "name: inject")},
		SkippedWithout: []cluster.Source{cluster.SourceConfigurations, cluster.SourceNamespaces},
		Cases: []Case{
			{Name: "a mutator that is no injector", Given: []Option{Mutating("b")}},
			{Name: "two webhooks of one server", Given: []Option{Mutating("b", sidecar, sameServer)}},
			{
				Name: "selectors that exclude each other",
				Given: []Option{
					Mutating("a", "name: inject", OptIn("objectSelector", "a")),
					Mutating("b", sidecar, OptOut("objectSelector", "a", `"true"`)),
				},
			},
			{
				Name: "namespace selectors that exclude each other",
				Given: []Option{
					Mutating("a", "name: inject", OptIn("namespaceSelector", "a")),
					Mutating("b", sidecar, OptOut("namespaceSelector", "a", `"true"`)),
				},
			},
			{
				Name:  "no namespace of the cluster has the label",
				Given: []Option{Mutating("b", sidecar, OptIn("namespaceSelector", "b"))},
			},
			{
				Name: "a condition that keeps them apart",
				Given: []Option{
					Mutating("b", sidecar, `matchConditions: [{name: c, expression: "request.namespace == 'other'"}]`),
				},
			},
			{
				Name:  "both select every Pod",
				Given: []Option{Mutating("b", sidecar)},
				Want: []Expected{{
					Code:     codes.OverlappingInjectors,
					Severity: finding.Warning,
					Object:   "MutatingWebhookConfiguration a/inject",
					Message:  "it and b/sidecar both select some Pods",
					Fix:      "narrow the selectors of one",
				}},
			},
			{
				Name:  "manifests, whose cluster may have such a namespace",
				Given: []Option{Offline, Mutating("b", sidecar, OptIn("namespaceSelector", "b"))},
				Want: []Expected{{
					Code:     codes.OverlappingInjectors,
					Severity: finding.Warning,
					Object:   "MutatingWebhookConfiguration a/inject",
					Message:  "it and b/sidecar both select some Pods",
					Fix:      "narrow the selectors of one",
				}},
			},
			{
				Name: "a Pod must ask for both",
				Given: []Option{
					Mutating("a", "name: inject", OptIn("objectSelector", "a")),
					Mutating("b", sidecar, OptIn("objectSelector", "b")),
				},
				Want: []Expected{{
					Code:     codes.OverlappingInjectors,
					Severity: finding.Info,
					Object:   "MutatingWebhookConfiguration a/inject",
					Message:  "it and b/sidecar both select some Pods",
					Fix:      "narrow the selectors of one",
				}},
			},
			{
				Name:  "one webhook that is registered twice",
				Given: []Option{Mutating("b", "name: inject", sameServer)},
				Want: []Expected{{
					Code:     codes.OverlappingInjectors,
					Severity: finding.Warning,
					Object:   "MutatingWebhookConfiguration a/inject",
					Message:  "it and b/inject both select",
					Fix:      "narrow the selectors",
				}},
			},
		},
	}.Run(t)
}
