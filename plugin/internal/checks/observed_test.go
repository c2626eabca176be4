package checks

import (
	"testing"

	"github.com/kagenti/kagenti-webhook/plugin/internal/cluster"
	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/server/inject/codes"
)

// asAppTeam hides the install. It must follow the options that use the server's real engine.
func asAppTeam(f *fixture) {
	configured(rossoctlConfig)(f)
	unread(cluster.SourceInstalls)(f)
	unread(cluster.SourceServerConfig)(f)
	unread(cluster.SourceConfigurations)(f)
	edit(func(s *cluster.Snapshot) {
		s.ConfigIsUnknown = true
		s.OnlyNamespace = agentNamespace
	})(f)
}

func TestAnAppTeamSeesWhatTheServerDid(t *testing.T) {
	withIssuer := configured(issuerConfig)
	editDryRun := func(change func(*cluster.DryRun)) option {
		return edit(func(s *cluster.Snapshot) { change(s.AgentDryRuns[0]) })
	}
	notInjected := editDryRun(func(d *cluster.DryRun) { d.Admitted = d.Sent })
	warned := editDryRun(func(d *cluster.DryRun) {
		d.Warnings = []string{"[no-credentials] it has none. Fix: get some", "[another] webhook. Fix: none"}
	})

	runCases(t, admissionCheck,
		checkCase{name: "injected", given: []option{weatherAgent, ownDryRuns(""), asAppTeam}},
		checkCase{
			name:  "a warning",
			given: []option{weatherAgent, ownDryRuns(""), warned, asAppTeam},
			want: []expected{{
				code:     "no-credentials",
				severity: finding.Warning,
				object:   weather,
				message:  "it has none",
				fix:      "get some",
			}},
		},
		checkCase{
			name:  "not injected",
			given: []option{weatherAgent, ownDryRuns(""), notInjected, asAppTeam},
			want: []expected{{
				code:     codes.DryRunNotInjected,
				severity: finding.Error,
				object:   weather,
				message:  "came back without the proxy",
				fix:      "administrator",
			}},
		},
	)
	runCases(t, sidecarNeedsCheck,
		checkCase{
			name:       "with the server's issuer it needs nothing",
			given:      []option{kagentiAgent, withIssuer, ownDryRuns(""), withoutConfigMaps, asAppTeam},
			noEvidence: "no agent's sidecars need one",
		},
		checkCase{
			name:  "an existing Pod shows the needs",
			given: []option{weatherAgent, podAdmittedUnder(proxySidecarConfig), withoutConfigMaps, asAppTeam},
			want: []expected{{
				code:     codes.ConfigMapMissing,
				severity: finding.Error,
				object:   "ConfigMap team1/authbridge-config",
				message:  "cannot start",
				fix:      "copy the ConfigMap",
			}},
		},
		checkCase{
			name:  "nothing shows the needs",
			given: []option{weatherAgent, withoutConfigMaps, asAppTeam},
			want: []expected{{
				code:     codes.NotChecked,
				severity: finding.Skipped,
				object:   weather,
				message:  "its sidecars are not known",
				fix:      "may create Pods",
			}},
		},
	)
	runCases(t, runningPodsCheck,
		checkCase{name: "up to date", given: []option{weatherAgent, podAdmittedUnder(""), ownDryRuns(""), asAppTeam}},
		checkCase{
			name:       "no dry run",
			given:      []option{weatherAgent, podAdmittedUnder(""), asAppTeam},
			noEvidence: "no new Pod to compare",
		},
		checkCase{
			name:  "outdated",
			given: []option{kagentiAgent, podAdmittedUnder(""), withIssuer, ownDryRuns(""), asAppTeam},
			want: []expected{{
				code:     codes.PodsOutdated,
				severity: finding.Warning,
				object:   weather,
				message:  "1 of its 1 Pods",
				fix:      "rollout restart",
			}},
		},
	)
}
