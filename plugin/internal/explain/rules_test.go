package explain

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kagenti/kagenti-webhook/plugin/internal/agents"
	"github.com/kagenti/kagenti-webhook/plugin/internal/agents/agentstest"
	"github.com/kagenti/kagenti-webhook/server/inject"
)

func TestAPodWithoutItsRulesIsExplained(t *testing.T) {
	s := agentstest.WithAuth(t, "", "", "inbound: {allow: [{serviceAccounts: [team1/a]}]}")
	explanation, err := Run(agents.New(s, agentstest.Version), s.Workloads[0])
	require.NoError(t, err)

	assert.Equal(t, []string{"error rules-outdated", "warning auth-not-required"}, describeFindings(explanation))
	assert.Contains(t, describeSteps(explanation), "info callers: any ServiceAccount of its namespace")
	assert.Contains(t, explanation.Settings, inject.Setting{Name: "allow", Value: "serviceAccounts team1/a", Source: "AgentRuntime r"})
}
