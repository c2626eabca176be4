package agents

import (
	"testing"

	. "github.com/kagenti/kagenti-webhook/plugin/internal/checks/checktest"
	"github.com/kagenti/kagenti-webhook/plugin/internal/cluster"
	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/server/inject/codes"
)

// asAppTeam hides the install. It must follow the options that use the server's real engine.
func asAppTeam(f *Fixture) {
	Configured(RossoctlConfig)(f)
	Unread(cluster.SourceInstalls)(f)
	Unread(cluster.SourceServerConfig)(f)
	Unread(cluster.SourceConfigurations)(f)
	Edit(func(s *cluster.Snapshot) {
		s.ConfigIsUnknown = true
		s.OnlyNamespace = AgentNamespace
	})(f)
}

func TestAnAppTeamSeesWhatTheServerDid(t *testing.T) {
	withIssuer := Configured(IssuerConfig)
	editDryRun := func(change func(*cluster.DryRun)) Option {
		return Edit(func(s *cluster.Snapshot) { change(s.AgentDryRuns[0]) })
	}
	notInjected := editDryRun(func(d *cluster.DryRun) { d.Admitted = d.Sent })
	warned := editDryRun(func(d *cluster.DryRun) {
		d.Warnings = []string{"[no-credentials] it has none. Fix: get some", "[another] webhook. Fix: none"}
	})

	RunCases(t, admissionCheck,
		Case{Name: "injected", Given: []Option{WeatherAgent, OwnDryRuns(""), asAppTeam}},
		Case{
			Name:  "a warning",
			Given: []Option{WeatherAgent, OwnDryRuns(""), warned, asAppTeam},
			Want: []Expected{{
				Code:     "no-credentials",
				Severity: finding.Warning,
				Object:   Weather,
				Message:  "it has none",
				Fix:      "get some",
			}},
		},
		Case{
			Name:  "not injected",
			Given: []Option{WeatherAgent, OwnDryRuns(""), notInjected, asAppTeam},
			Want: []Expected{{
				Code:     codes.DryRunNotInjected,
				Severity: finding.Error,
				Object:   Weather,
				Message:  "came back without the proxy",
				Fix:      "administrator",
			}},
		},
	)
	RunCases(t, sidecarNeedsCheck,
		Case{
			Name:       "with the server's issuer it needs nothing",
			Given:      []Option{KagentiAgent, withIssuer, OwnDryRuns(""), WithoutConfigMaps, asAppTeam},
			NoEvidence: "no agent's sidecars need one",
		},
		Case{
			Name:  "an existing Pod shows the needs",
			Given: []Option{WeatherAgent, PodAdmittedUnder(ProxySidecarConfig), WithoutConfigMaps, asAppTeam},
			Want: []Expected{{
				Code:     codes.ConfigMapMissing,
				Severity: finding.Error,
				Object:   "ConfigMap team1/authbridge-config",
				Message:  "cannot start",
				Fix:      "copy the ConfigMap",
			}},
		},
		Case{
			Name:  "nothing shows the needs",
			Given: []Option{WeatherAgent, WithoutConfigMaps, asAppTeam},
			Want: []Expected{{
				Code:     codes.NotChecked,
				Severity: finding.Skipped,
				Object:   Weather,
				Message:  "its sidecars are not known",
				Fix:      "may create Pods",
			}},
		},
	)
	RunCases(t, runningPodsCheck,
		Case{Name: "up to date", Given: []Option{WeatherAgent, PodAdmittedUnder(""), OwnDryRuns(""), asAppTeam}},
		Case{
			Name:       "no dry run",
			Given:      []Option{WeatherAgent, PodAdmittedUnder(""), asAppTeam},
			NoEvidence: "no new Pod to compare",
		},
		Case{
			Name:  "outdated",
			Given: []Option{KagentiAgent, PodAdmittedUnder(""), withIssuer, OwnDryRuns(""), asAppTeam},
			Want: []Expected{{
				Code:     codes.PodsOutdated,
				Severity: finding.Warning,
				Object:   Weather,
				Message:  "1 of its 1 Pods",
				Fix:      "rollout restart",
			}},
		},
	)
}
