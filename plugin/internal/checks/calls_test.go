package checks

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kagenti/kagenti-webhook/plugin/internal/agents"
	"github.com/kagenti/kagenti-webhook/plugin/internal/cluster"
	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/server/inject/codes"
)

// counted sets the counters of every webhook named "hook", before the dry runs and after them.
func counted(before, after cluster.CallCounts) option {
	return edit(func(s *cluster.Snapshot) {
		s.Counters = &cluster.Counters{
			Started: now.Add(-day),
			Before:  map[string]cluster.CallCounts{"admit/hook": before},
			After:   map[string]cluster.CallCounts{"admit/hook": after},
		}
	})
}

func TestCalls(t *testing.T) {
	const url = `clientConfig: {url: "https://hook.example"}`
	var (
		none      = cluster.CallCounts{}
		allWell   = cluster.CallCounts{Total: 9}
		allFailed = cluster.CallCounts{Total: 2, Failed: 2}
		oneFailed = cluster.CallCounts{Total: 9, Failed: 1}
	)
	reached := func(f *fixture) {
		weatherAgent(f)
		ownDryRuns("")(f)
	}
	noHandshake := edit(func(s *cluster.Snapshot) { s.Webhooks[0].Certificates.Gaps = []string{"refused"} })
	failingOpen := mutating("a", url, failsOpen)

	checkTable{
		check:          callsCheck,
		base:           []option{mutating("a", url)},
		skippedWithout: []cluster.Source{cluster.SourceConfigurations},
		cases: []checkCase{
			{name: "a dry run needed its answer", given: []option{reached}},
			{name: "a dry run outweighs old failures", given: []option{reached, counted(allFailed, allFailed)}},
			{name: "its counted calls were answered", given: []option{counted(allWell, allWell)}},
			{
				name:       "it is never called",
				given:      []option{mutating("a", url, noRules)},
				noEvidence: "no webhook can be called",
			},
			{
				name:  "no call was tried or counted",
				given: []option{counted(none, none)},
				want: []expected{{
					code:     codes.NotChecked,
					severity: finding.Skipped,
					object:   hookA,
					message:  "no call to it could be tried",
					fix:      "send a request that it matches",
				}},
			},
			{
				name:  "a dry run proves nothing of a webhook that fails open",
				given: []option{failingOpen, reached, unread(cluster.SourceMetrics)},
				want: []expected{{
					code:     codes.NotChecked,
					severity: finding.Skipped,
					object:   hookA,
					message:  "metrics could not be read",
					fix:      "may get /metrics",
				}},
			},
			{
				name:  "it fails open during the dry run",
				given: []option{failingOpen, reached, counted(none, allFailed)},
				want: []expected{{
					code:     codes.CallsFailing,
					severity: finding.Warning,
					object:   hookA,
					message:  "while the doctor ran, so the API server skips it without any error",
					fix:      "mutatingwebhookconfiguration/a",
				}},
			},
			{
				name:  "others' calls fail while the doctor runs",
				given: []option{counted(allWell, cluster.CallCounts{Total: 10, Failed: 1})},
				want: []expected{{
					code:     codes.CallsFailing,
					severity: finding.Error,
					object:   hookA,
					message:  "every request that it matches is rejected",
					fix:      "the log of the webhook's server",
				}},
			},
			{
				name:  "every call has failed, at some time",
				given: []option{counted(allFailed, allFailed)},
				want: []expected{{
					code:     codes.CallsFailing,
					severity: finding.Warning,
					object:   hookA,
					message:  "since the API server started on 2030-05-31 00:00 UTC failed; if it has been repaired",
					fix:      "the log of the webhook's server",
				}},
			},
			{
				name:  "every call has failed, and a handshake does now",
				given: []option{counted(allFailed, allFailed), noHandshake},
				want: []expected{{
					code:     codes.CallsFailing,
					severity: finding.Error,
					object:   hookA,
					message:  "a TLS handshake with it fails now",
					fix:      "the log of the webhook's server",
				}},
			},
			{
				name:  "one call failed, at some time",
				given: []option{counted(oneFailed, oneFailed)},
				want: []expected{{
					code:     codes.CallsFailing,
					severity: finding.Info,
					object:   hookA,
					message:  "1 of the 9 calls",
					fix:      "the log of the webhook's server",
				}},
			},
			{
				name: "a dry run fails",
				given: []option{
					weatherAgent,
					ownDryRuns(`failed calling webhook "hook": EOF`),
					counted(none, allFailed),
				},
				want: []expected{{
					code:     codes.DryRunFailed,
					severity: finding.Error,
					object:   "canary in team1",
					message:  "EOF",
					fix:      "another webhook, a/hook",
					culprit:  hookA,
				}},
			},
		},
	}.run(t)
}

func TestAURLThatRefusesConnectionsIsAWarningBeforeAnyCall(t *testing.T) {
	s := newSnapshot(t, mutating("a"), edit(func(s *cluster.Snapshot) {
		s.Webhooks[0].Backend = nil
		s.Webhooks[0].Certificates = cluster.ServedCertificates{Gaps: []string{"connect: connection refused"}}
	}))
	found := checkCalls(newInput(agents.New(s, pluginVersion), 0))
	require.Len(t, found, 1)
	assert.Equal(t, finding.Warning, found[0].Severity)
	assert.Contains(t, found[0].Fix, "no server is listening at that address")
}
