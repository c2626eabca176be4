package checks

import (
	"testing"

	"github.com/kagenti/kagenti-webhook/plugin/internal/agents/agentstest"
	"github.com/kagenti/kagenti-webhook/plugin/internal/cluster"
	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/server/inject/codes"
)

func TestProtection(t *testing.T) {
	checkTable{
		check:          protectionCheck,
		base:           []option{installed()},
		skippedWithout: everyAgentSource,
		cases: []checkCase{
			{name: "it is protected", given: []option{weatherAgent}},
			{name: "not installed", given: []option{notInstalled}, omitted: true},
			{
				name:  "it opts out",
				given: []option{optedOutAgent},
				want: []expected{{
					code:     codes.Unprotected,
					severity: finding.Info,
					object:   weather,
					message:  "opted-out",
					fix:      "remove that label",
				}},
			},
			{
				name:  "a label turns its proxy off",
				given: []option{proxylessAgent},
				want: []expected{{
					code:     codes.Unprotected,
					severity: finding.Warning,
					object:   weather,
					message:  "it has no proxy",
					fix:      "remove the label kagenti.io/envoy-proxy-inject",
				}},
			},
			{
				name:  "upstream's proxy",
				given: []option{configured(proxySidecarConfig), weatherAgent},
				want: []expected{
					{code: codes.PartlyProtected, severity: finding.Info, object: weather, message: "dotted-paths-open", fix: "builtin"},
					{code: codes.PartlyProtected, severity: finding.Info, object: weather, message: "keys-never-refreshed", fix: "builtin"},
				},
			},
			{
				name: "a mesh came after the last call",
				given: []option{
					weatherAgent,
					weatherPod("p", "{}"),
					edit(func(s *cluster.Snapshot) { agentstest.AddMeshLate(t, s.Pods[0], "linkerd-native") }),
				},
				want: []expected{{
					code:     codes.PartlyProtected,
					severity: finding.Warning,
					object:   weather,
					message:  "mesh-unchecked (Linkerd)",
					fix:      "docs/meshes.md",
				}},
			},
			{
				name:  "every path is open",
				given: []option{agentDeployment(agentSpec{annotations: `kagenti.io/inbound-bypass-paths: "/"`})},
				want: []expected{{
					code:     codes.PartlyProtected,
					severity: finding.Info,
					object:   weather,
					message:  "bypass-all",
					fix:      "list only the public paths",
				}},
			},
		},
	}.run(t)
}

func TestAToolCountsUnlessItsGateIsOff(t *testing.T) {
	tool := servingAgent("kagenti.io/type: tool", "")
	gateOff := []option{installed(kagentiSelector), featureGates("injectTools: false"), tool, weatherPod("p", "")}

	runCases(t, protectionCheck, checkCase{name: "off", given: gateOff, noEvidence: "there is no agent"})
	runCases(t, admissionCheck, checkCase{name: "off", given: gateOff, noEvidence: "no workload asks for sidecars"})
	runCases(t, runningPodsCheck,
		checkCase{name: "off", given: gateOff, noEvidence: "no agent that asks for sidecars"},
		checkCase{
			name:  "on",
			given: []option{installed(), tool, weatherPod("p", "")},
			want: []expected{{
				code:     codes.PodsNotInjected,
				severity: finding.Error,
				object:   weather,
				message:  "the proxy is missing",
				fix:      "rollout restart",
			}},
		},
	)
}
