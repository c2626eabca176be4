//go:build interop

package interop

import (
	"net"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/oauth2"

	"github.com/kagenti/kagenti-webhook/ci/internal/peers"
	"github.com/kagenti/kagenti-webhook/ci/internal/testenv"
)

const (
	// agentResource is an audience of the agent. Nothing calls it.
	agentResource = "https://weather-agent.example"
	// agentSecret has characters that HTTP Basic must escape.
	agentSecret = "a+secret:100% /&="
	// mcpClientSecret has none, since the MCP SDKs differ in whether they escape them.
	mcpClientSecret = "a-secret"
)

var oidcProviderURL = "http://" + oidcProviderAddress

func startOIDCProvider(t *testing.T) {
	t.Helper()
	command, err := peers.Node.Server("issuer", oidcProviderAddress,
		"AGENT_URL="+agentResource, "AGENT_SECRET="+agentSecret,
		"TOOL_URL="+publicToolURL, "MCP_CLIENT_SECRET="+mcpClientSecret)
	require.NoError(t, err)
	issuer, err := command.Start(testenv.Runner{Dir: t.TempDir()}, "oidc-provider")
	require.NoError(t, err)
	stopAtEnd(t, "oidc-provider", issuer)
	require.NoError(t, issuer.Await(t.Context(), func() error {
		connection, err := net.Dial("tcp", oidcProviderAddress)
		if err != nil {
			return err
		}
		return connection.Close()
	}))
}

// logInToOIDCProvider goes through the pages of the authorization code flow, and returns a token for the agent.
func logInToOIDCProvider(t *testing.T, user string) string {
	t.Helper()
	cookies, err := cookiejar.New(nil)
	require.NoError(t, err)
	browser := &http.Client{Jar: cookies, CheckRedirect: func(next *http.Request, _ []*http.Request) error {
		if next.URL.Host != oidcProviderAddress {
			return http.ErrUseLastResponse // Nothing listens at the redirect URL.
		}
		return nil
	}}
	chat := oauth2.Config{
		ClientID:    "chat",
		Scopes:      []string{"weather"},
		RedirectURL: "http://127.0.0.1/callback",
		Endpoint:    oauth2.Endpoint{AuthURL: oidcProviderURL + "/auth", TokenURL: oidcProviderURL + "/token"},
	}
	verifier := oauth2.GenerateVerifier()
	resource := oauth2.SetAuthURLParam("resource", agentResource)

	page, err := browser.Get(chat.AuthCodeURL("", oauth2.S256ChallengeOption(verifier), resource))
	require.NoError(t, err)
	page.Body.Close()
	for _, form := range []url.Values{{"prompt": {"login"}, "login": {user}}, {"prompt": {"consent"}}} {
		page, err = browser.PostForm(page.Request.URL.String(), form)
		require.NoError(t, err)
		page.Body.Close()
	}

	callback, err := page.Location()
	require.NoError(t, err, page.Status)
	token, err := chat.Exchange(t.Context(), callback.Query().Get("code"), oauth2.VerifierOption(verifier), resource)
	require.NoError(t, err, callback)
	return token.AccessToken
}

func TestOIDCProviderExchangesAUsersTokenForTheToolsResource(t *testing.T) {
	const client = "oidc-provider/weather-agent"
	startOIDCProvider(t)
	team := newTeam(t, withOIDCProvider, peers.Node)
	team.startTool()
	agent := team.startAgent("weather-agent", &credentials{id: client, secret: agentSecret})

	for _, user := range []string{peers.Alice, peers.Bob} {
		assert.Equal(t, identity(user, client, publicToolURL), agent.callTool(logInToOIDCProvider(t, user)))
	}
}

func TestAStockMCPClientDiscoversOIDCProviderAndListsTheTools(t *testing.T) {
	startOIDCProvider(t)
	inEach(t, peers.Languages, withOIDCProvider, func(t *testing.T, team *team) {
		team.startTool()

		assert.Equal(t, []string{"whoami"}, team.listTools(credentials{id: "mcp-client", secret: mcpClientSecret}))
	})
}
