package dryruns

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kagenti/kagenti-webhook/plugin/internal/agents"
	"github.com/kagenti/kagenti-webhook/plugin/internal/checks"
	. "github.com/kagenti/kagenti-webhook/plugin/internal/checks/checktest"
	"github.com/kagenti/kagenti-webhook/plugin/internal/cluster"
	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/server/inject/codes"
)

func TestCalls(t *testing.T) {
	const url = `clientConfig: {url: "https://hook.example"}`
	var (
		none      = cluster.CallCounts{}
		allWell   = cluster.CallCounts{Total: 9}
		allFailed = cluster.CallCounts{Total: 2, Failed: 2}
		oneFailed = cluster.CallCounts{Total: 9, Failed: 1}
	)
	reached := func(f *Fixture) {
		WeatherAgent(f)
		OwnDryRuns("")(f)
	}
	noHandshake := Edit(func(s *cluster.Snapshot) { s.Webhooks[0].Certificates.Gaps = []string{"refused"} })
	failingOpen := Mutating("a", url, FailsOpen)

	Table{
		Check:          callsCheck,
		Base:           []Option{Mutating("a", url)},
		SkippedWithout: []cluster.Source{cluster.SourceConfigurations},
		Cases: []Case{
			{Name: "a dry run needed its answer", Given: []Option{reached}},
			{Name: "a dry run outweighs old failures", Given: []Option{reached, Counted(allFailed, allFailed)}},
			{Name: "its counted calls were answered", Given: []Option{Counted(allWell, allWell)}},
			{
				Name:       "it is never called",
				Given:      []Option{Mutating("a", url, NoRules)},
				NoEvidence: "no webhook can be called",
			},
			{
				Name:  "no call was tried or counted",
				Given: []Option{Counted(none, none)},
				Want: []Expected{{
					Code:     codes.NotChecked,
					Severity: finding.Skipped,
					Object:   HookA,
					Message:  "no call to it could be tried",
					Fix:      "send a request that it matches",
				}},
			},
			{
				Name:  "a dry run proves nothing of a webhook that fails open",
				Given: []Option{failingOpen, reached, Unread(cluster.SourceMetrics)},
				Want: []Expected{{
					Code:     codes.NotChecked,
					Severity: finding.Skipped,
					Object:   HookA,
					Message:  "metrics could not be read",
					Fix:      "may get /metrics",
				}},
			},
			{
				Name:  "it fails open during the dry run",
				Given: []Option{failingOpen, reached, Counted(none, allFailed)},
				Want: []Expected{{
					Code:     codes.CallsFailing,
					Severity: finding.Warning,
					Object:   HookA,
					Message:  "while the doctor ran, so the API server skips it without any error",
					Fix:      "mutatingwebhookconfiguration/a",
				}},
			},
			{
				Name: "it fails open behind a mesh's sidecar",
				Given: []Option{
					Mutating("a", FailsOpen),
					Server("a", "Deployment", 1),
					RunningPod(IstioSidecar, nil),
					Trusting(NewCA(t, "current", -10, 355)),
					Counted(none, allFailed),
				},
				Want: []Expected{{
					Code:     codes.CallsFailing,
					Severity: finding.Warning,
					Object:   HookA,
					Message:  "only failed calls",
					Fix:      "If the calls end in EOF or a reset: its Pods have Istio's sidecar istio-proxy",
				}},
			},
			{
				Name:  "others' calls fail while the doctor runs",
				Given: []Option{Counted(allWell, cluster.CallCounts{Total: 10, Failed: 1})},
				Want: []Expected{{
					Code:     codes.CallsFailing,
					Severity: finding.Error,
					Object:   HookA,
					Message:  "every request that it matches is rejected",
					Fix:      "the log of the webhook's server",
				}},
			},
			{
				Name:  "every call has failed, at some time",
				Given: []Option{Counted(allFailed, allFailed)},
				Want: []Expected{{
					Code:     codes.CallsFailing,
					Severity: finding.Error,
					Object:   HookA,
					Message:  "since the API server started on 2030-05-31 00:00 UTC failed; if it has been repaired",
					Fix:      "the log of the webhook's server",
				}},
			},
			{
				Name:  "every call has failed, and a handshake does now",
				Given: []Option{Counted(allFailed, allFailed), noHandshake},
				Want: []Expected{{
					Code:     codes.CallsFailing,
					Severity: finding.Error,
					Object:   HookA,
					Message:  "a TLS handshake with it fails now",
					Fix:      "the log of the webhook's server",
				}},
			},
			{
				Name:  "one call failed, at some time",
				Given: []Option{Counted(oneFailed, oneFailed)},
				Want: []Expected{{
					Code:     codes.CallsFailing,
					Severity: finding.Info,
					Object:   HookA,
					Message:  "1 of the 9 calls",
					Fix:      "the log of the webhook's server",
				}},
			},
			{
				Name: "a dry run fails",
				Given: []Option{
					WeatherAgent,
					OwnDryRuns(`failed calling webhook "hook": EOF`),
					Counted(none, allFailed),
				},
				Want: []Expected{{
					Code:     codes.DryRunFailed,
					Severity: finding.Error,
					Object:   "canary in team1",
					Message:  "EOF",
					Fix:      "another webhook, a/hook",
					Culprit:  HookA,
				}},
			},
		},
	}.Run(t)
}

func TestAURLThatRefusesConnectionsIsAWarningBeforeAnyCall(t *testing.T) {
	s := NewSnapshot(t, Mutating("a"), Edit(func(s *cluster.Snapshot) {
		s.Webhooks[0].Backend = nil
		s.Webhooks[0].Certificates = cluster.ServedCertificates{Gaps: []string{"connect: connection refused"}}
	}))
	found := checkCalls(checks.NewInput(agents.New(s, PluginVersion), 0))
	require.Len(t, found, 1)
	assert.Equal(t, finding.Warning, found[0].Severity)
	assert.Contains(t, found[0].Fix, "no server is listening at that address")
}
