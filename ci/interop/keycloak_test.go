//go:build interop

package interop

import (
	"fmt"
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kagenti/kagenti-webhook/ci/internal/peers"
	"github.com/kagenti/kagenti-webhook/ci/internal/testenv"
)

func TestTheToolSeesTheUserTheAgentAndOnlyItsOwnAudience(t *testing.T) {
	inEach(t, withTunnels, withKeycloak, func(t *testing.T, team *team) {
		keycloak := useKeycloak(t)
		keycloak.addDefaultRoles(peers.Alice)
		team.startTool()
		agent := team.startAgent("weather-agent", keycloak.newSecret(peers.WeatherAgent))

		seen := agent.callTool(keycloak.logIn(peers.Alice))

		assert.Equal(t, identity(keycloak.userID(peers.Alice), peers.WeatherAgent, peers.WeatherTool), seen)
	})
}

func TestTheToolRefusesASecondAgentAndAUserWithoutTheRole(t *testing.T) {
	inEach(t, peers.Languages, withKeycloak, func(t *testing.T, team *team) {
		keycloak := useKeycloak(t)
		tool := team.startTool()
		allowed := team.startAgent("weather-agent", keycloak.newSecret(peers.WeatherAgent))
		second := team.startAgent("travel-agent", keycloak.newSecret(peers.TravelAgent))
		alice := keycloak.logIn(peers.Alice)
		// Alice's exchanged token is now cached, and must not serve Bob.
		allowed.callTool(alice)

		assert.Equal(t, http.StatusForbidden, second.ask(alice, peers.AskTool).Status)
		tool.awaitLogLine(logLine{
			Subject: keycloak.userID(peers.Alice),
			Client:  peers.TravelAgent,
			Status:  http.StatusForbidden,
			Reason:  "caller-not-allowed",
			Detail:  "the token fails allow[0].clients, allow[1].clients",
		})

		assert.Equal(t, http.StatusForbidden, allowed.ask(keycloak.logIn(peers.Bob), peers.AskTool).Status)
		tool.awaitLogLine(logLine{
			Subject: keycloak.userID(peers.Bob),
			Client:  peers.WeatherAgent,
			Status:  http.StatusForbidden,
			Reason:  "caller-not-allowed",
			Detail:  "the token fails allow[0].claims.realm_access.roles, allow[1].clients",
		})
	})
}

func TestAStockMCPClientDiscoversKeycloakAndListsTheTools(t *testing.T) {
	inEach(t, peers.Languages, withKeycloak, func(t *testing.T, team *team) {
		keycloak := useKeycloak(t)
		team.startTool()

		assert.Equal(t, []string{"whoami"}, team.listTools(*keycloak.newSecret(peers.MCPClient)))
	})
}

func TestAnUnroutedHostGetsAnAPIKeyButNotTheUsersToken(t *testing.T) {
	inEach(t, withTunnels, withKeycloak, func(t *testing.T, team *team) {
		keycloak := useKeycloak(t)
		agent := team.startAgent("weather-agent", keycloak.newSecret(peers.WeatherAgent))
		address := testenv.FreeAddress()
		team.hosts.Store("elsewhere", address)
		serve(t, address, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			fmt.Fprintf(w, "got %q", r.Header.Values("Authorization"))
		}))
		alice := keycloak.logIn(peers.Alice)

		assert.Equal(t, `got []`, agent.ask(alice, "fetch http://elsewhere.test/").Body)
		assert.Equal(t, `got ["Bearer an-api-key"]`, agent.ask(alice, "fetch http://elsewhere.test/ an-api-key").Body)
	})
}

func TestCallsGoOnWhenKeycloaksKeyAndTheClientsSecretAreRotated(t *testing.T) {
	keycloak := useKeycloak(t)
	team := newTeam(t, withKeycloak, peers.Node)
	tool := team.startTool()
	agent := team.startAgent("weather-agent", keycloak.newSecret(peers.WeatherAgent))
	signedByOldKey := keycloak.logIn(peers.Alice)
	before := agent.callTool(signedByOldKey)

	tool.awaitRefetchDelay()
	agent.awaitRefetchDelay()
	keycloak.rotateKey()
	assert.Equal(t, before, agent.callTool(keycloak.logIn(peers.Alice)))
	assert.Equal(t, before, agent.callTool(signedByOldKey))

	// Each login gives a token that needs a new exchange. The refusal shows that the old secret is of no more use.
	rotated := keycloak.newSecret(peers.WeatherAgent)
	require.Contains(t, agent.ask(keycloak.logIn(peers.Alice), peers.AskTool).Body, "Invalid client credentials")
	agent.writeSecret(*rotated)
	require.NoError(t, agent.SyncVolumes(t.Context()))
	assert.Equal(t, before, agent.callTool(keycloak.logIn(peers.Alice)))
}

func TestAnAgentLogsInWithItsServiceAccountTokenAndNoSecret(t *testing.T) {
	keycloak := useKeycloak(t)
	// Keycloak runs outside the cluster, so it has no token with which to fetch the cluster's keys.
	_, err := plane.Apply(t.Context(), "", `
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: public-issuer-discovery}
roleRef: {kind: ClusterRole, name: "system:service-account-issuer-discovery"}
subjects: [{kind: Group, name: "system:unauthenticated"}]
`)
	require.NoError(t, err)
	team := newTeam(t, withKeycloak, peers.Node)
	team.startTool()
	agent := team.startAgent("report-agent", nil)

	seen := agent.callTool(keycloak.logIn(peers.Alice))

	assert.Equal(t, identity(keycloak.userID(peers.Alice), peers.ReportAgent, peers.WeatherTool), seen)
}

// Keycloak refuses a URL as the parameter audience, where it takes only client IDs.
func TestKeycloakExchangesForTheToolsPublicURL(t *testing.T) {
	keycloak := useKeycloak(t)
	keycloak.addScope(peers.WeatherAgent, peers.MCPScope)
	team := newTeam(t, withKeycloak, peers.Node)
	team.startTool()
	agent := team.startAgent("url-agent", keycloak.newSecret(peers.WeatherAgent))

	seen := agent.callTool(keycloak.logIn(peers.Alice))
	assert.Equal(t, identity(keycloak.userID(peers.Alice), peers.WeatherAgent, publicToolURL), seen)

	// Without that parameter Keycloak does not narrow the token, so the tool could use it elsewhere.
	keycloak.addDefaultRoles(peers.Alice)
	refused := agent.ask(keycloak.logIn(peers.Alice), peers.AskTool)
	assert.Equal(t, http.StatusForbidden, refused.Status)
	assert.Contains(t, refused.Body, "extra-audience")
}

func TestKeycloaksRefusalReachesTheAppWithItsReason(t *testing.T) {
	keycloak := useKeycloak(t)
	team := newTeam(t, withKeycloak, peers.Node)
	agent := team.startAgent("weather-agent", keycloak.newSecret(peers.WeatherAgent))
	assertRefusal := func(token string, status int, description string) {
		t.Helper()
		answer := agent.ask(token, "fetch "+toolURL)
		assert.Equal(t, status, answer.Status, answer.Body)
		assert.Contains(t, answer.Body, description)
	}

	// The agent's proxy still accepts the token of a user who has logged out.
	loggedOut := keycloak.logIn(peers.Alice)
	keycloak.admin(http.MethodPost, "/users/"+keycloak.userID(peers.Alice)+"/logout", nil, nil)
	assertRefusal(loggedOut, http.StatusUnauthorized, "Invalid token")
	assert.Empty(t, agent.routeFaults(), "one user's token is no fault of the route")

	client := keycloak.clientPath(peers.WeatherAgent)
	keycloak.enableExchange(client, false)
	assertRefusal(keycloak.logIn(peers.Bob), http.StatusUnauthorized, "Standard token exchange is not enabled")
	assert.Contains(t, agent.routeFaults(), "turn token exchange on")
	keycloak.enableExchange(client, true)

	keycloak.newSecret(peers.WeatherAgent)
	assertRefusal(keycloak.logIn(peers.Bob), http.StatusForbidden, "Invalid client credentials")
	assert.Contains(t, agent.routeFaults(), "current ID and secret")
}

// This is the last test that uses Keycloak, which a later one would have to start again.
func TestWhileKeycloakIsDownCachedTokensWorkAndOthersGet503(t *testing.T) {
	keycloak := useKeycloak(t)
	team := newTeam(t, withKeycloak, peers.Node)
	team.startTool()
	agent := team.startAgent("weather-agent", keycloak.newSecret(peers.WeatherAgent))
	cached := keycloak.logIn(peers.Alice)
	unused := keycloak.logIn(peers.Alice)
	before := agent.callTool(cached)

	stopKeycloak()

	answer := agent.ask(unused, peers.AskTool)
	assert.Equal(t, http.StatusServiceUnavailable, answer.Status)
	assert.Contains(t, answer.Body, "issuer-unavailable")
	assert.Equal(t, before, agent.callTool(cached))
}
