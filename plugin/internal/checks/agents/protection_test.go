package agents

import (
	"testing"

	"github.com/kagenti/kagenti-webhook/plugin/internal/agents/agentstest"
	. "github.com/kagenti/kagenti-webhook/plugin/internal/checks/checktest"
	"github.com/kagenti/kagenti-webhook/plugin/internal/cluster"
	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/server/inject/codes"
)

func TestProtection(t *testing.T) {
	Table{
		Check:          protectionCheck,
		Base:           []Option{Installed()},
		SkippedWithout: EveryAgentSource,
		Cases: []Case{
			{Name: "it is protected", Given: []Option{WeatherAgent}},
			{Name: "not installed", Given: []Option{NotInstalled}, Omitted: true},
			{
				Name:  "it opts out",
				Given: []Option{OptedOutAgent},
				Want: []Expected{{
					Code:     codes.Unprotected,
					Severity: finding.Info,
					Object:   Weather,
					Message:  "opted-out",
					Fix:      "remove that label",
				}},
			},
			{
				Name:  "a label turns its proxy off",
				Given: []Option{ProxylessAgent},
				Want: []Expected{{
					Code:     codes.Unprotected,
					Severity: finding.Warning,
					Object:   Weather,
					Message:  "it has no proxy",
					Fix:      "remove the label kagenti.io/envoy-proxy-inject",
				}},
			},
			{
				Name:  "upstream's proxy",
				Given: []Option{Configured(ProxySidecarConfig), WeatherAgent},
				Want: []Expected{
					{Code: codes.PartlyProtected, Severity: finding.Info, Object: Weather, Message: "dotted-paths-open", Fix: "builtin"},
					{Code: codes.PartlyProtected, Severity: finding.Info, Object: Weather, Message: "keys-never-refreshed", Fix: "builtin"},
				},
			},
			{
				Name: "a mesh came after the last call",
				Given: []Option{
					WeatherAgent,
					weatherPod("p", "{}"),
					Edit(func(s *cluster.Snapshot) { agentstest.AddMeshLate(t, s.Pods[0], "linkerd-native") }),
				},
				Want: []Expected{{
					Code:     codes.PartlyProtected,
					Severity: finding.Warning,
					Object:   Weather,
					Message:  "mesh-unchecked (Linkerd)",
					Fix:      "keep that sidecar out",
				}},
			},
			{
				Name:  "every path is open",
				Given: []Option{AgentDeployment(AgentSpec{Annotations: `kagenti.io/inbound-bypass-paths: "/"`})},
				Want: []Expected{{
					Code:     codes.PartlyProtected,
					Severity: finding.Info,
					Object:   Weather,
					Message:  "bypass-all",
					Fix:      "list only the public paths",
				}},
			},
		},
	}.Run(t)
}

func TestAToolCountsUnlessItsGateIsOff(t *testing.T) {
	tool := ServingAgent("kagenti.io/type: tool", "")
	gateOff := []Option{Installed(KagentiSelector), FeatureGates("injectTools: false"), tool, weatherPod("p", "")}

	RunCases(t, protectionCheck, Case{Name: "off", Given: gateOff, NoEvidence: "there is no agent"})
	RunCases(t, admissionCheck, Case{Name: "off", Given: gateOff, NoEvidence: "no workload asks for sidecars"})
	RunCases(t, runningPodsCheck,
		Case{Name: "off", Given: gateOff, NoEvidence: "no agent that asks for sidecars"},
		Case{
			Name:  "on",
			Given: []Option{Installed(), tool, weatherPod("p", "")},
			Want: []Expected{{
				Code:     codes.PodsNotInjected,
				Severity: finding.Error,
				Object:   Weather,
				Message:  "the proxy is missing",
				Fix:      "rollout restart",
			}},
		},
	)
}
