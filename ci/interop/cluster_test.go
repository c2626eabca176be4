//go:build interop

package interop

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kagenti/kagenti-webhook/ci/internal/peers"
)

// accountToken returns the token of a ServiceAccount for a workload, in the namespace with no issuer.
func accountToken(t *testing.T, account string, target *workload) string {
	t.Helper()
	token, err := plane.Token(t.Context(), withNoIssuer, account, withNoIssuer+"/"+target.name)
	require.NoError(t, err)
	return token
}

func TestWithNoIssuerOnlyTheAllowedAgentReachesTheTool(t *testing.T) {
	inEach(t, peers.Languages, withNoIssuer, func(t *testing.T, team *team) {
		tool := team.startTool()
		allowed := team.startAgent("weather-agent", nil)
		other := team.startAgent("travel-agent", nil)

		seen := allowed.callTool(accountToken(t, "default", allowed))
		assert.Equal(t, identity("system:serviceaccount:no-issuer:weather-agent", "", "no-issuer/weather-tool"), seen)

		refused := other.ask(accountToken(t, "default", other), peers.AskTool)
		assert.Equal(t, http.StatusForbidden, refused.Status)
		tool.awaitLogLine(logLine{
			Subject: "system:serviceaccount:no-issuer:travel-agent",
			Status:  http.StatusForbidden,
			Reason:  "caller-not-allowed",
			Detail:  "the token fails allow[0].serviceAccounts",
		})
	})
}
