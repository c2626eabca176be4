//go:build e2e

package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kagenti/kagenti-webhook/ci/internal/peers"
	"github.com/kagenti/kagenti-webhook/ci/internal/testenv"
)

// The workloads of a team. The tool lets in the first agent, and not the second.
const (
	weatherTool  = "weather-tool"
	weatherAgent = "weather-agent"
	travelAgent  = "travel-agent"
)

var toolURL = httpURL(weatherTool, appPort) + "/mcp"

// TestAgentsAndTools has users call A2A agents, which call an MCP tool. All are built on the official SDKs.
// It also runs the manual's page on the issuer, since a second Keycloak would be slow to start.
func TestAgentsAndTools(t *testing.T) {
	requireLocalNode(t)
	f := newFixture(newRelease(t, testenv.Helm4, defaultName))
	f.release.install("")

	t.Run("no issuer", func(t *testing.T) {
		for _, language := range peers.Languages {
			runInParallel(t, language.Name, func(t *testing.T) {
				f.newTeam(t, language).testWithoutIssuer(t)
			})
		}
	})

	keycloak := f.outside.startKeycloak()
	t.Run("the issuer page", func(t *testing.T) {
		f.testTheIssuerPage(t, keycloak)
	})

	// The page's own realm stays behind if one of its steps fails, so this one has another name.
	realm, err := keycloak.ImportRealm(t.Context(), peers.RealmOptions{
		Name:          "teams",
		ClusterIssuer: "https://kubernetes.default.svc",
		ToolURL:       toolURL,
	})
	require.NoError(t, err)
	f.release.upgrade(issuerValues(realm.Issuer()))
	f.outside.awaitInjectionOf(t, realm.Issuer())
	secrets := credentialsOfAgents(t, realm)

	t.Run("Keycloak", func(t *testing.T) {
		for _, language := range peers.Languages {
			runInParallel(t, language.Name, func(t *testing.T) {
				team := f.newTeam(t, language)
				team.apply(secrets)
				team.testWithKeycloak(t, realm)
			})
		}
	})
}

// credentialsOfAgents returns a Secret for each agent, with that agent's name.
func credentialsOfAgents(t *testing.T, realm peers.Realm) string {
	t.Helper()
	var manifest strings.Builder
	for name, client := range map[string]string{weatherAgent: peers.WeatherAgent, travelAgent: peers.TravelAgent} {
		secret, err := realm.NewSecret(t.Context(), client)
		require.NoError(t, err)
		fmt.Fprintf(&manifest, `---
apiVersion: v1
kind: Secret
metadata: {name: %s}
stringData: {client-id.txt: %q, client-secret.txt: %q}
`, name, client, secret)
	}
	return manifest.String()
}

// team is a namespace with a tool, two agents and a user's client, all in one language.
type team struct {
	*namespace
	fixture  *fixture
	language peers.Language
	// These are set by start.
	user deployed
	tool deployed
}

func (f *fixture) newTeam(t *testing.T, language peers.Language) *team {
	t.Helper()
	return &team{namespace: f.newNamespace(t), fixture: f, language: language}
}

func (m *team) testWithoutIssuer(t *testing.T) {
	audience := m.name + "/" + weatherTool
	agentAuth := fmt.Sprintf("{outbound: [{destination: {host: %s}, audiences: [%s]}]}", weatherTool, audience)
	m.start(
		m.newTool(fmt.Sprintf("{inbound: {allow: [{serviceAccounts: [%s/%s]}]}}", m.name, weatherAgent)),
		m.newAgent(weatherAgent, agentAuth),
		m.newAgent(travelAgent, agentAuth),
	)
	askAsNeighbour := func(agent string) peers.Answer {
		return m.ask(agent, m.fixture.serviceAccountToken(t, m.name, m.name+"/"+agent))
	}

	subject := m.subjectOf(weatherAgent)
	seen := peers.Identity{Subject: subject, SubjectHeader: subject, Audiences: []string{audience}}
	assert.Equal(t, peers.Answer{Status: http.StatusOK, Seen: seen}, askAsNeighbour(weatherAgent))

	m.assertNotAllowed(askAsNeighbour(travelAgent), m.subjectOf(travelAgent), "", "allow[0].serviceAccounts")
}

func (m *team) testWithKeycloak(t *testing.T, realm peers.Realm) {
	// The realm's names start with team1, which is not this namespace, so the tool must add its audience.
	toolAuth := fmt.Sprintf("{inbound: {audiences: [%s], allow: [{clients: [%s], claims: {realm_access.roles: [%s]}}]}}",
		peers.WeatherTool, peers.WeatherAgent, peers.Role)
	agentAuth := fmt.Sprintf("{outbound: [{destination: {host: %s}, audiences: [%s], scopes: [%s]}]}",
		weatherTool, peers.WeatherTool, peers.ToolScope)
	withCredentials := func(agent workload) workload {
		agent.annotations = map[string]string{credentialsAnnotation: agent.name}
		return agent
	}
	m.start(
		m.newTool(toolAuth),
		withCredentials(m.newAgent(weatherAgent, agentAuth)),
		withCredentials(m.newAgent(travelAgent, agentAuth)),
	)
	logIn := func(user string) (subject, token string) {
		subject, err := realm.UserID(t.Context(), user)
		require.NoError(t, err)
		token, err = realm.UserToken(t.Context(), user)
		require.NoError(t, err)
		return subject, token
	}
	alice, alicesToken := logIn(peers.Alice)
	bob, bobsToken := logIn(peers.Bob)

	seen := peers.Identity{
		Subject:       alice,
		SubjectHeader: alice,
		Client:        peers.WeatherAgent,
		ClientHeader:  peers.WeatherAgent,
		Audiences:     []string{peers.WeatherTool},
	}
	assert.Equal(t, peers.Answer{Status: http.StatusOK, Seen: seen}, m.ask(weatherAgent, alicesToken))

	m.assertNotAllowed(m.ask(travelAgent, alicesToken), alice, peers.TravelAgent, "allow[0].clients")
	m.assertNotAllowed(m.ask(weatherAgent, bobsToken), bob, peers.WeatherAgent, "allow[0].claims.realm_access.roles")
	m.fixture.caller.assertRefused(t, m.tool.url+"/mcp", alicesToken, http.StatusUnauthorized, "wrong-audience")
}

func (m *team) newTool(auth string) workload {
	m.t.Helper()
	command, err := m.language.Tool(peerAddress)
	require.NoError(m.t, err)
	w := newPeer(m.t, weatherTool, command, peers.HealthPath)
	w.labels = map[string]string{"kagenti.io/type": "tool"}
	w.auth = auth
	return w
}

func (m *team) newAgent(name, auth string) workload {
	m.t.Helper()
	command, err := m.language.Agent(peerAddress, httpURL(name, appPort), toolURL)
	require.NoError(m.t, err)
	w := newPeer(m.t, name, command, peers.HealthPath)
	w.labels = agentLabels
	w.auth = auth
	return w
}

// start returns once the workloads answer through their Services. It adds a Pod without sidecars for the user's client.
func (m *team) start(tool workload, agents ...workload) {
	m.t.Helper()
	user := newPeer(m.t, "user", peers.Command{Args: []string{"/double", "agent"}}, "/")
	for _, w := range append(agents, tool, user) {
		m.apply(w.manifest())
	}
	m.user = m.await(user)
	m.tool = m.fixture.awaitAnswer(m.namespace, tool)
	for _, agent := range agents {
		m.fixture.awaitAnswer(m.namespace, agent)
	}
}

// ask has the user's client tell an agent to call the tool.
func (m *team) ask(agent, token string) peers.Answer {
	m.t.Helper()
	client, err := m.language.A2AClient(httpURL(agent, appPort), token, peers.AskTool)
	require.NoError(m.t, err)
	output := m.runIn(m.user.pod, client)
	require.NoError(m.t, output.Err)
	answer, err := peers.ParseAnswer(output.Stdout)
	require.NoError(m.t, err)
	return answer
}

// assertNotAllowed checks that the tool's proxy refused that caller, and logged the one field that the token failed.
func (m *team) assertNotAllowed(answer peers.Answer, subject, client, field string) {
	m.t.Helper()
	assert.Equal(m.t, http.StatusForbidden, answer.Status, answer.Body)
	assert.Contains(m.t, answer.Body, `"reason":"caller-not-allowed"`)

	want := loggedRequest{
		Status:  http.StatusForbidden,
		Reason:  "caller-not-allowed",
		Detail:  "the token fails " + field,
		Subject: subject,
		Client:  client,
	}
	// The proxy writes the line after it has answered.
	m.eventually(func(t *assert.CollectT) {
		assert.Contains(t, m.loggedRequests(t, m.tool), want)
	})
}

// loggedRequest is a line of the built-in proxy's log.
type loggedRequest struct {
	Status  int
	Reason  string
	Detail  string
	Subject string
	Client  string
}

func (n *namespace) loggedRequests(t require.TestingT, agent deployed) []loggedRequest {
	log := n.kubectl("logs", agent.pod.Name, "--container=authbridge-proxy")
	require.NoError(t, log.Err)
	var requests []loggedRequest
	for line := range strings.Lines(log.Stdout) {
		var request loggedRequest
		require.NoError(t, json.Unmarshal([]byte(line), &request), line)
		requests = append(requests, request)
	}
	return requests
}
