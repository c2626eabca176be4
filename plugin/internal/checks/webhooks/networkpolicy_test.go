package webhooks

import (
	"testing"

	. "github.com/kagenti/kagenti-webhook/plugin/internal/checks/checktest"
	"github.com/kagenti/kagenti-webhook/plugin/internal/cluster"
	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/server/inject/codes"
)

func TestNetworkPolicies(t *testing.T) {
	policy := func(name, spec string) Option {
		return Object("{apiVersion: networking.k8s.io/v1, kind: NetworkPolicy, metadata: {name: %s, namespace: a}, "+
			"spec: {%s}}", name, spec)
	}
	allowing := func(rule string) Option { return policy("allow", "podSelector: {}, ingress: [{"+rule+"}]") }
	denyAll := policy("deny", "podSelector: {}")
	oneFailed := cluster.CallCounts{Total: 9, Failed: 1}
	blocks := func(policies string) []Expected {
		return []Expected{{
			Code:     codes.BlockedByPolicy,
			Severity: finding.Warning,
			Object:   HookA,
			Message:  "NetworkPolicy " + policies + " lets nothing from the control plane reach port 9443",
			Fix:      `"ingress":[{"ports":[{"port":9443}]}]}}' | kubectl -n a apply -f -`,
		}}
	}

	Table{
		Check: networkPolicyCheck,
		Base:  []Option{Mutating("a"), Server("a", "Deployment", 2)},
		SkippedWithout: []cluster.Source{
			cluster.SourceConfigurations,
			cluster.SourceServices,
			cluster.SourceBackends,
			cluster.SourceNetworkPolicies,
		},
		Cases: []Case{
			{Name: "no policy"},
			{
				Name:  "calls have failed, and none is answered now",
				Given: []Option{denyAll, Counted(oneFailed, oneFailed)},
				Want:  []Expected{{Code: codes.BlockedByPolicy, Severity: finding.Error, Object: HookA, Message: "a/deny", Fix: "apply"}},
			},
			{Name: "calls are answered now", Given: []Option{denyAll, Counted(oneFailed, cluster.CallCounts{Total: 10, Failed: 1})}, Want: blocks("a/deny")},
			{
				Name:  "a policy for other Pods",
				Given: []Option{policy("p", "podSelector: {matchLabels: {app: other}}")},
			},
			{
				Name:  "a policy for egress",
				Given: []Option{policy("p", "podSelector: {}, policyTypes: [Egress]")},
			},
			{Name: "another policy opens the port", Given: []Option{denyAll, allowing("ports: [{port: 9443}]")}},
			{Name: "the port by name", Given: []Option{allowing("ports: [{port: https}]")}},
			{Name: "a range of ports", Given: []Option{allowing("ports: [{port: 9000, endPort: 9999}]")}},
			{Name: "a range of addresses", Given: []Option{allowing("from: [{ipBlock: {cidr: 192.0.2.0/24}}]")}},
			{
				Name: "konnectivity-agent",
				Given: []Option{
					allowing("from: [{namespaceSelector: {}, podSelector: {matchLabels: {a: konnectivity}}}]"),
				},
			},
			{Name: "everything is denied", Given: []Option{denyAll}, Want: blocks("a/deny")},
			{Name: "only its namespace", Given: []Option{allowing("from: [{podSelector: {}}]")}, Want: blocks("a/allow")},
			{Name: "the Service's port", Given: []Option{allowing("ports: [{port: 443}]")}, Want: blocks("a/allow")},
			{
				Name:  "only UDP",
				Given: []Option{denyAll, allowing("ports: [{protocol: UDP}]")},
				Want:  blocks("a/allow, a/deny"),
			},
		},
	}.Run(t)
}
