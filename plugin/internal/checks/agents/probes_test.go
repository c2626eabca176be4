package agents

import (
	"errors"
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/kagenti/kagenti-webhook/plugin/internal/agents"
	"github.com/kagenti/kagenti-webhook/plugin/internal/agents/agentstest"
	"github.com/kagenti/kagenti-webhook/plugin/internal/checks"
	. "github.com/kagenti/kagenti-webhook/plugin/internal/checks/checktest"
	"github.com/kagenti/kagenti-webhook/plugin/internal/cluster"
	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/server/inject/codes"
	proxyconfig "github.com/kagenti/kagenti-webhook/server/proxy/config"
)

func TestProbes(t *testing.T) {
	noKeys := func(_ *corev1.Pod, status *proxyconfig.Status) { status.Keys, status.LastError = 0, "no such host" }
	tests := map[string]struct {
		prober *agents.Prober
		want   finding.Result
		code   codes.Code
	}{
		"none was sent": {want: finding.NothingToCheck},
		"all is well":   {prober: agentstest.Prober(t, nil, nil), want: finding.Passed},
		"no keys":       {prober: agentstest.Prober(t, nil, noKeys), want: finding.Result(finding.Error), code: codes.NoSigningKeys},
		"it is open": {
			prober: agentstest.Prober(t, func(probe *cluster.Probe) { probe.StatusCode = http.StatusOK }, nil),
			want:   finding.Result(finding.Error),
			code:   codes.AnswersWithoutToken,
		},
		"the API server cannot reach it": {
			prober: agentstest.Prober(t, func(probe *cluster.Probe) { probe.Err = errors.New("i/o timeout") }, nil),
			want:   finding.Result(finding.Skipped),
			code:   codes.NotChecked,
		},
	}
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			fleet := agents.New(agentstest.Cluster(t, "", agentstest.Agent{}), agentstest.Version)
			require.NoError(t, fleet.Verify(fleet.All(), test.prober))

			section := checks.Run(fleet, WarnWithin, []checks.Group{{Checks: []checks.Check{probesCheck}}})[0]

			assert.Equal(t, test.want, section.Result())
			assert.Empty(t, section.Findings.Without([]codes.Code{test.code}))
		})
	}
}

func TestProbesDoNotPassWhereAnotherCheckHasTheError(t *testing.T) {
	s := agentstest.Cluster(t, "", agentstest.Agent{})
	agentstest.LoseKeys(s.Pods[0], s.Now.Add(-time.Hour))
	fleet := agents.New(s, agentstest.Version)
	unreachable := func(probes []*cluster.Probe) error {
		for _, probe := range probes {
			probe.Err = errors.New("i/o timeout")
		}
		return nil
	}
	require.NoError(t, fleet.Verify(fleet.All(), &agents.Prober{MaxPods: 1, Send: unreachable}))

	section := checks.Run(fleet, WarnWithin, []checks.Group{{Checks: []checks.Check{probesCheck}}})[0]

	assert.Equal(t, finding.Result(finding.Skipped), section.Result())
}
