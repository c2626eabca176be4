package dryruns

import (
	"testing"

	. "github.com/kagenti/kagenti-webhook/plugin/internal/checks/checktest"
	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/server/inject/codes"
)

func TestPodSecurity(t *testing.T) {
	const baseline = "pod-security.kubernetes.io/enforce: baseline"

	Table{
		Check:          PodSecurityCheck,
		SkippedWithout: EveryAgentSource,
		Cases: []Case{
			{Name: "no level is enforced", Given: []Option{WeatherAgent}},
			{
				Name:       "baseline, without the proxy",
				Given:      []Option{Namespace("team1", baseline), ProxylessAgent},
				NoEvidence: "no agent gets sidecars",
			},
			{
				Name: "restricted, with port capture",
				Given: []Option{
					Configured(PortCaptureConfig),
					Namespace("team2", `kagenti-enabled: "true", pod-security.kubernetes.io/enforce: restricted`),
				},
			},
			{
				Name:  "baseline rejects proxy-init",
				Given: []Option{Namespace("team1", baseline), WeatherAgent},
				Want: []Expected{{
					Code:     codes.PodSecurity,
					Severity: finding.Error,
					Object:   "Namespace team1",
					Message:  "it enforces Pod Security level baseline, which rejects the Pods of Deployment/weather: ",
					Fix:      "kubectl label namespace team1 pod-security.kubernetes.io/enforce=privileged",
				}},
			},
			{
				Name:  "baseline will reject future agents",
				Given: []Option{Namespace("team2", baseline+`, kagenti-enabled: "true"`)},
				Want: []Expected{{
					Code:     codes.PodSecurity,
					Severity: finding.Warning,
					Object:   "Namespace team2",
					Message:  "rejects the Pods of future agents",
					Fix:      "defaults.proxy.capture=port",
				}},
			},
		},
	}.Run(t)
}

func TestTwoAgentsBreakPodSecurityInDifferentWays(t *testing.T) {
	baseline := Namespace(AgentNamespace, "pod-security.kubernetes.io/enforce: baseline")
	sharesPIDs := AgentDeployment(AgentSpec{Name: "news", PodSpec: "hostPID: true"})

	RunCases(t, PodSecurityCheck,
		Case{
			Name:  "both are reported",
			Given: []Option{baseline, sharesPIDs, WeatherAgent},
			Want: []Expected{
				{
					Code:     codes.PodSecurity,
					Severity: finding.Error,
					Object:   "Namespace team1",
					Message:  "hostPID=true",
					Fix:      "enforce=privileged",
					Affected: []string{News},
				},
				{
					Code:     codes.PodSecurity,
					Severity: finding.Error,
					Object:   "Namespace team1",
					Message:  "NET_ADMIN",
					Fix:      "enforce=privileged",
					Affected: []string{Weather},
				},
			},
		},
	)
}
