package checks

import (
	"testing"

	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/server/inject/codes"
)

func TestPodSecurity(t *testing.T) {
	const baseline = "pod-security.kubernetes.io/enforce: baseline"

	checkTable{
		check:          podSecurityCheck,
		skippedWithout: everyAgentSource,
		cases: []checkCase{
			{name: "no level is enforced", given: []option{weatherAgent}},
			{
				name:       "baseline, without the proxy",
				given:      []option{namespace("team1", baseline), proxylessAgent},
				noEvidence: "no agent gets sidecars",
			},
			{
				name: "restricted, with port capture",
				given: []option{
					configured(portCaptureConfig),
					namespace("team2", `kagenti-enabled: "true", pod-security.kubernetes.io/enforce: restricted`),
				},
			},
			{
				name:  "baseline rejects proxy-init",
				given: []option{namespace("team1", baseline), weatherAgent},
				want: []expected{{
					code:     codes.PodSecurity,
					severity: finding.Error,
					object:   "Namespace team1",
					message:  "it enforces Pod Security level baseline, which rejects the Pods of Deployment/weather: ",
					fix:      "kubectl label namespace team1 pod-security.kubernetes.io/enforce=privileged",
				}},
			},
			{
				name:  "baseline will reject future agents",
				given: []option{namespace("team2", baseline+`, kagenti-enabled: "true"`)},
				want: []expected{{
					code:     codes.PodSecurity,
					severity: finding.Warning,
					object:   "Namespace team2",
					message:  "rejects the Pods of future agents",
					fix:      "defaults.proxy.capture=port",
				}},
			},
		},
	}.run(t)
}

func TestTwoAgentsBreakPodSecurityInDifferentWays(t *testing.T) {
	baseline := namespace(agentNamespace, "pod-security.kubernetes.io/enforce: baseline")
	sharesPIDs := agentDeployment(agentSpec{name: "news", podSpec: "hostPID: true"})

	runCases(t, podSecurityCheck,
		checkCase{
			name:  "both are reported",
			given: []option{baseline, sharesPIDs, weatherAgent},
			want: []expected{
				{
					code:     codes.PodSecurity,
					severity: finding.Error,
					object:   "Namespace team1",
					message:  "hostPID=true",
					fix:      "enforce=privileged",
					affected: []string{news},
				},
				{
					code:     codes.PodSecurity,
					severity: finding.Error,
					object:   "Namespace team1",
					message:  "NET_ADMIN",
					fix:      "enforce=privileged",
					affected: []string{weather},
				},
			},
		},
	)
}
