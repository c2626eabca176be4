package outbound

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kagenti/kagenti-webhook/server/proxy/config"
	"github.com/kagenti/kagenti-webhook/server/proxy/forward"
)

// failing has a line for each failing route.
func (w *world) failing() (lines string) {
	for _, route := range w.proxy.Status().Failing {
		lines += route.Route + ": " + route.Error + "\n"
	}
	return lines
}

func oauthError(code, description string) string {
	return fmt.Sprintf(`{"error": %q, "error_description": %q}`, code, description)
}

// The descriptions are those of Keycloak 26.
func TestRouteFailsUnlessTheCallersTokenIsTheCause(t *testing.T) {
	for _, test := range []struct {
		status     int
		body, want string
	}{
		{400, oauthError("invalid_request", "Invalid token"), ""},
		{400, oauthError("invalid_grant", ""), ""},
		{413, "<html>", ""},
		{403, oauthError("access_denied", "Client is not within the token audience"), ""},
		{401, oauthError("unauthorized_client", "Invalid client or Invalid client credentials"), "current ID and secret"},
		{401, oauthError("invalid_client", "alice sent "+clientSecret), "current ID and secret"},
		{401, "<html>", "current ID and secret"},
		{400, oauthError("invalid_client", "Audience not found"), "refuses the route's audience"},
		{400, oauthError("invalid_target", ""), "refuses the route's audience"},
		{400, oauthError("invalid_request", "Requested audience not available: alice"), "no scope that yields"},
		{400, oauthError("invalid_request", "Standard token exchange is not enabled for the requested client"), "turn token exchange on"},
		{403, oauthError("access_denied", "Client not allowed to exchange"), "turn token exchange on"},
		{400, oauthError("invalid_scope", "Invalid scopes: alice"), "one of the route's scopes"},
		{400, oauthError("alice", ""), "check the client"},
		{503, "alice", "answered 503"},
		{404, oauthError("Realm does not exist", ""), "answered 404; check tokenURL"},
		{200, "<html>", "no bearer access token"},
		{200, `{"access_token": "e30.e30.e30"}`, "lacks the audience team1/tool"},
	} {
		w := newWorld(t, nil).start()
		w.issuerAnswers(test.status, test.body)

		w.post("http://tool/", w.token("alice", nil))

		assert.Equal(t, test.want == "", w.failing() == "", test.body)
		assert.Contains(t, w.failing(), test.want, test.body)
		assert.NotRegexp(t, "alice|s3cret|eyJ|e30", w.failing())
	}
}

func TestRefusalOfTheAgentsOwnTokenIsNoCallersFault(t *testing.T) {
	w := newWorld(t, nil)
	w.config.Outbound.NoTokenPolicy = config.NoTokenClientCredentials
	w.start().issuerAnswers(400, oauthError("invalid_request", ""))

	w.call(http.MethodPost, "http://tool/")

	assert.Contains(t, w.failing(), "tool: the issuer refuses the request")
}

func TestOnlyTheRoutesNextRealSuccessClearsItsFault(t *testing.T) {
	w := newWorld(t, nil)
	w.config.Outbound.Routes = append(w.config.Outbound.Routes, routeTo("other", "team1/other"))
	w.config.Outbound.RoutesFile = fileWith(t, "[]")
	cached := w.start().token("alice", nil)
	w.post("http://tool/", cached)
	w.issuerAnswers(401, oauthError("unauthorized_client", ""))
	w.post("http://tool/", w.token("bob", nil))
	want := "tool: " + loginFault + "\n"

	require.Equal(t, 200, w.post("http://tool/", cached).Status)
	assert.Equal(t, want, w.failing(), "after a cached token")

	w.issuerAnswers(400, oauthError("invalid_grant", ""))
	w.post("http://tool/", w.token("bob", nil))
	assert.Equal(t, want, w.failing(), "after a caller's bad token")

	replaceFile(t, w.config.Outbound.RoutesFile, "- {host: new, action: passthrough}")
	w.proxy.reloadRoutes()
	w.setTokenEndpoint(w.grant)
	require.Equal(t, 200, w.post("http://other/", cached).Status)
	assert.Equal(t, want, w.failing(), "after a new route, and another one's success")

	w.post("http://tool/", w.token("bob", nil))
	assert.Empty(t, w.failing())
}

func TestRouteFailsBeforeTheIssuerAnswers(t *testing.T) {
	private := httptest.NewUnstartedServer(http.NotFoundHandler())
	private.Config.ErrorLog = forward.DiscardedLog
	private.StartTLS()
	defer private.Close()

	for want, spoil := range map[string]func(*world){
		"unknown CA; put the issuer's CA into defaults.auth.caBundle": func(w *world) { w.config.Issuer.TokenURL = private.URL },
		"connection refused; let the Pod reach the issuer": func(w *world) {
			w.config.Issuer.TokenURL = w.issuer.URL
			w.issuer.Close()
		},
		"cannot discover the issuer": func(w *world) { w.config.Issuer.URL = serve(t, http.NotFound).URL },
		"cannot log in":              func(w *world) { require.NoError(t, os.Remove(w.config.Outbound.ClientSecretFile)) },
	} {
		w := newWorld(t, nil)
		spoil(w)

		w.start().post("http://tool/", w.token("alice", nil))

		assert.Contains(t, w.failing(), want)
	}
}

func TestRouteFailsWhileItsServiceAccountTokenCannotBeRead(t *testing.T) {
	w := newWorld(t, nil)
	file := fileWith(t, "")
	w.config.Outbound.Routes[0].TokenFile = file
	w.start().call(http.MethodPost, "http://tool/")
	assert.Contains(t, w.failing(), "tool: cannot read the route's ServiceAccount token")

	replaceFile(t, file, "projected")
	w.call(http.MethodPost, "http://tool/")

	assert.Empty(t, w.failing())
}
