package agents_test

import (
	"errors"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/kagenti/kagenti-webhook/plugin/internal/agents"
	"github.com/kagenti/kagenti-webhook/plugin/internal/agents/agentstest"
	"github.com/kagenti/kagenti-webhook/plugin/internal/cluster"
	"github.com/kagenti/kagenti-webhook/server/inject"
	"github.com/kagenti/kagenti-webhook/server/inject/codes"
)

func withNamespaces(t *testing.T, namespaces map[string]labels.Set) *cluster.Snapshot {
	s := agentstest.Cluster(t, "")
	s.Namespaces = namespaces
	return s
}

func TestTheExampleIsTriedUntilItShowsSomething(t *testing.T) {
	namespaces := map[string]labels.Set{
		"a-restricted": {agents.EnforceLabel: "restricted"},
		"b-baseline":   {agents.EnforceLabel: "baseline"},
		"c-unselected": {"skip": "me"},
		"d":            {},
		"e":            {},
		"f":            {},
	}
	tests := map[string]struct {
		rejection error
		wantTried []string
	}{
		"it is admitted":            {wantTried: []string{"d"}},
		"a webhook call fails":      {rejection: errors.New(`failed calling webhook "a"`), wantTried: []string{"d"}},
		"admission times out":       {rejection: errors.New("Timeout: request did not complete"), wantTried: []string{"d"}},
		"four namespaces reject it": {rejection: errors.New("no quota"), wantTried: []string{"d", "e", "f", "b-baseline"}},
	}
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			s := withNamespaces(t, namespaces)
			s.Webhooks = nil
			var tried []string

			example := agents.TryPods(s, func(dryRuns ...*cluster.DryRun) {
				for _, dryRun := range dryRuns {
					tried = append(tried, dryRun.Namespace)
					dryRun.Err = test.rejection
				}
			}).ExampleDryRun

			assert.Equal(t, test.wantTried, tried)
			assert.Equal(t, tried[len(tried)-1], example.Namespace)
			assert.Equal(t, inject.Injected, agents.New(s, "").Expected(example).Outcome)
		})
	}
}

func TestWithoutAnInstallOnlyAgentNamespacesGetADryRun(t *testing.T) {
	s := withNamespaces(t, map[string]labels.Set{"default": {}, "team2": {"kagenti-enabled": "true"}})
	s.Install = nil

	tried := agents.TryPods(s, func(...*cluster.DryRun) {})

	assert.True(t, tried.DryRunsWanted)
	require.Len(t, tried.AllDryRuns(), 1)
	assert.Equal(t, "team2", tried.AgentDryRuns[0].Namespace)
}

func TestTheExamplePodIsRestrictedAndDrawsNoWarning(t *testing.T) {
	for _, config := range []string{"proxy: {capture: iptables}", "proxy: {capture: port}", "profile: proxy-sidecar, auth: {mtls: strict}"} {
		t.Run(config, func(t *testing.T) {
			fleet := agents.New(agentstest.Cluster(t, config), "")
			pod := fleet.ExamplePod("team1")
			// A dry run cannot name an account of its own, since the API server rejects one that does not exist.
			pod.Spec.ServiceAccountName = "agent"

			admission, err := fleet.AdmitPod(pod)

			require.NoError(t, err)
			assert.Equal(t, inject.Injected, admission.Outcome)
			assert.Empty(t, admission.Warnings)
			assert.Contains(t, fleet.Injector.Images(), pod.Spec.Containers[0].Image)
			assert.Empty(t, agents.PodSecurityViolations(map[string]string{agents.EnforceLabel: "restricted"}, pod))
		})
	}
}

func TestWithoutTheConfigurationTheSelectorShowsTheGateForTools(t *testing.T) {
	for selectedTypes, want := range map[string]bool{"agent": true, "agent, tool": false} {
		s := agentstest.Files(t, agentstest.Webhook(
			"objectSelector: {matchExpressions: [{key: kagenti.io/type, operator: In, values: ["+selectedTypes+"]}]}"),
			agentstest.Agent{Labels: "kagenti.io/type: tool"}.Manifest())
		s.Install = &cluster.Install{Webhook: s.Webhooks[0]}
		s.ConfigIsUnknown = true

		assert.Equal(t, want, agents.New(s, "").All()[0].IsSkippedFor(codes.ToolsDisabled), selectedTypes)
	}
}
