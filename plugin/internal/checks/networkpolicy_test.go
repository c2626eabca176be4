package checks

import (
	"testing"

	"github.com/kagenti/kagenti-webhook/plugin/internal/cluster"
	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/server/inject/codes"
)

func TestNetworkPolicies(t *testing.T) {
	policy := func(name, spec string) option {
		return object("{apiVersion: networking.k8s.io/v1, kind: NetworkPolicy, metadata: {name: %s, namespace: a}, "+
			"spec: {%s}}", name, spec)
	}
	allowing := func(rule string) option { return policy("allow", "podSelector: {}, ingress: [{"+rule+"}]") }
	denyAll := policy("deny", "podSelector: {}")
	blocks := func(policies string) []expected {
		return []expected{{
			code:     codes.BlockedByPolicy,
			severity: finding.Warning,
			object:   hookA,
			message:  "NetworkPolicy " + policies + " lets nothing from the control plane reach port 9443",
			fix:      `"ingress":[{"ports":[{"port":9443}]}]}}' | kubectl -n a apply -f -`,
		}}
	}

	checkTable{
		check: networkPolicyCheck,
		base:  []option{mutating("a"), server("a", "Deployment", 2)},
		skippedWithout: []cluster.Source{
			cluster.SourceConfigurations,
			cluster.SourceServices,
			cluster.SourceBackends,
			cluster.SourceNetworkPolicies,
		},
		cases: []checkCase{
			{name: "no policy"},
			{
				name:  "a policy for other Pods",
				given: []option{policy("p", "podSelector: {matchLabels: {app: other}}")},
			},
			{
				name:  "a policy for egress",
				given: []option{policy("p", "podSelector: {}, policyTypes: [Egress]")},
			},
			{name: "another policy opens the port", given: []option{denyAll, allowing("ports: [{port: 9443}]")}},
			{name: "the port by name", given: []option{allowing("ports: [{port: https}]")}},
			{name: "a range of ports", given: []option{allowing("ports: [{port: 9000, endPort: 9999}]")}},
			{name: "a range of addresses", given: []option{allowing("from: [{ipBlock: {cidr: 192.0.2.0/24}}]")}},
			{
				name: "konnectivity-agent",
				given: []option{
					allowing("from: [{namespaceSelector: {}, podSelector: {matchLabels: {a: konnectivity}}}]"),
				},
			},
			{name: "everything is denied", given: []option{denyAll}, want: blocks("a/deny")},
			{name: "only its namespace", given: []option{allowing("from: [{podSelector: {}}]")}, want: blocks("a/allow")},
			{name: "the Service's port", given: []option{allowing("ports: [{port: 443}]")}, want: blocks("a/allow")},
			{
				name:  "only UDP",
				given: []option{denyAll, allowing("ports: [{protocol: UDP}]")},
				want:  blocks("a/allow, a/deny"),
			},
		},
	}.run(t)
}
