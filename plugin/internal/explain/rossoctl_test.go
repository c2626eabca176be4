package explain

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kagenti/kagenti-webhook/plugin/internal/agents"
	"github.com/kagenti/kagenti-webhook/plugin/internal/cluster"
	"github.com/kagenti/kagenti-webhook/server/inject"
)

const bothWebhooks = `---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata: {name: both}
webhooks:
  - name: inject.kagenti.io
    rules: &pods [{apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods]}]
    objectSelector: {matchLabels: {kagenti.io/type: agent}}
  - name: rossoctl.inject.kagenti.io
    rules: *pods
    objectSelector: {matchLabels: {rossoctl.io/type: agent}}
`

func TestRossoctlWorkloads(t *testing.T) {
	runtime := strings.Replace(agentRuntime("r", "Deployment", 2020), "kagenti.dev", "rossoctl.dev", 1)
	tests := []struct {
		name         string
		podLabels    string
		enabled      bool
		wantOutcome  inject.Outcome
		wantSteps    []string
		wantFindings []string
	}{
		{
			name:        "on",
			podLabels:   "rossoctl.io/type: agent",
			enabled:     true,
			wantOutcome: inject.Injected,
			wantSteps: []string{
				"pass objectSelector: matches rossoctl.io/type=agent",
				"pass labels: rossoctl.io/type is agent",
				"info AgentRuntime: r, which targets Deployment/a",
			},
		},
		{
			name:         "off",
			podLabels:    "rossoctl.io/type: agent",
			wantOutcome:  inject.Skipped,
			wantSteps:    []string{"stop objectSelector: needs kagenti.io/type"},
			wantFindings: []string{"warning rossoctl-disabled"},
		},
		{
			name:        "off, with only the AgentRuntime",
			podLabels:   "app: a",
			wantOutcome: inject.Skipped,
			wantSteps: []string{"info AgentRuntime: none targets it, so the defaults apply; " +
				"r of agent.rossoctl.dev is not read without rossoctl.enabled"},
			wantFindings: []string{"warning rossoctl-disabled"},
		},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			s, workload := setup{podLabels: test.podLabels, otherObjects: runtime + bothWebhooks}.snapshot(t)
			if test.enabled {
				s.Config, s.Gates = parseConfig(t, "rossoctl: {enabled: true}", "{}")
				s.Install.Webhook = s.Webhooks[0]
				require.Equal(t, cluster.InjectorName, s.Install.Webhook.Name)
			}

			explanation, err := Run(agents.New(s, pluginVersion), workload)

			require.NoError(t, err)
			assert.Equal(t, test.wantOutcome, explanation.Outcome)
			assert.Subset(t, describeSteps(explanation), test.wantSteps)
			assert.Equal(t, test.wantFindings, describeFindings(explanation))
		})
	}
}
