package outbound

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kagenti/kagenti-webhook/server/proxy/config"
	"github.com/kagenti/kagenti-webhook/server/proxy/forward"
	"github.com/kagenti/kagenti-webhook/server/proxy/issuertest"
)

func TestExchangeAsksForTheRoutesAudiencesAndScopes(t *testing.T) {
	w := newWorld(t, nil)
	w.config.Outbound.Routes[0] = routeTo("tool", "team1/tool", "https://tools.example/mcp")
	w.config.Outbound.Routes[0].Scopes = []string{"tools", "read"}
	alice := w.start().token("alice", nil)

	got := w.post("http://tool/mcp", alice)

	assert.Subset(t, got.token(), map[string]any{"sub": "alice", "aud": []any{"team1/tool", "https://tools.example/mcp"}})
	assert.Equal(t, []url.Values{{
		"login":                {clientID + " " + clientSecret},
		"grant_type":           {"urn:ietf:params:oauth:grant-type:token-exchange"},
		"subject_token":        {alice},
		"subject_token_type":   {"urn:ietf:params:oauth:token-type:access_token"},
		"requested_token_type": {"urn:ietf:params:oauth:token-type:access_token"},
		"audience":             {"team1/tool", "https://tools.example/mcp"},
		"resource":             {"https://tools.example/mcp"},
		"scope":                {"tools read"},
	}}, w.exchanges.all())
}

func TestURLGoesInResourceAloneAndMayBringNoOtherAudience(t *testing.T) {
	const resource = "https://tools.example/mcp"
	w := newWorld(t, nil)
	w.config.Outbound.Routes[0] = routeTo("tool", resource)
	w.start().setTokenEndpoint(func(writer http.ResponseWriter, r *http.Request) {
		if r.PostForm.Has("audience") {
			forward.WriteJSON(writer, http.StatusBadRequest, map[string]string{"error": "invalid_client"})
			return
		}
		audiences := r.PostForm["resource"]
		if payloadOf(r.PostForm.Get("subject_token"))["sub"] == "accountant" {
			audiences = append(audiences, "team1/payroll")
		}
		forward.WriteJSON(writer, http.StatusOK, map[string]string{"access_token": w.token("any", issuertest.Claims{"aud": audiences})})
	})

	assert.Equal(t, []any{resource}, w.post("http://tool/", w.token("alice", nil)).token()["aud"])
	wide := w.post("http://tool/", w.token("accountant", nil))

	assert.Equal(t, []any{403, "extra-audience"}, []any{wide.Status, wide.Reason})
	assert.Contains(t, wide.Message, `"team1/payroll"; name the tool's client ID`)
	assert.Contains(t, w.failing(), "cannot narrow a token to a URL; name the tool's client ID")
	assert.Len(t, w.seen.all(), 1)
	assert.Equal(t, 1, w.proxy.Status().CachedTokens)
}

func TestTokenThatTheHostRefusesIsNotUsedAgain(t *testing.T) {
	w := newWorld(t, func(writer http.ResponseWriter, r *http.Request) {
		writer.WriteHeader(map[string]int{"/forbidden": 403, "/withdrawn": 401}[r.URL.Path])
	}).start()
	alice := w.token("alice", nil)

	for _, step := range []struct {
		path      string
		exchanges int
	}{{"/forbidden", 1}, {"/withdrawn", 1}, {"/forbidden", 2}} {
		w.post("http://tool"+step.path, alice)
		assert.Len(t, w.exchanges.all(), step.exchanges)
	}
}

// holdExchanges makes the issuer wait until the returned function is called.
func (w *world) holdExchanges() (release func()) {
	released := make(chan struct{})
	w.setTokenEndpoint(func(writer http.ResponseWriter, r *http.Request) {
		<-released
		w.grant(writer, r)
	})
	release = sync.OnceFunc(func() { close(released) })
	w.t.Cleanup(release)
	return release
}

func TestThousandConcurrentCallsWithOneTokenMakeOneExchange(t *testing.T) {
	const count = 1000
	w := newWorld(t, nil).start()
	release := w.holdExchanges()
	alice := w.token("alice", nil)
	// They connect first, since the held exchange would time out meanwhile on a busy machine.
	conns := make([]*rawConn, count)
	for i := range conns {
		conns[i] = w.dial()
	}
	require.Eventually(t, func() bool { return w.proxy.usage.open.Load() == count }, patience, time.Millisecond)

	for _, conn := range conns {
		fmt.Fprintf(conn, "POST http://tool/ HTTP/1.1\r\nHost: tool\r\nAuthorization: Bearer %s\r\n\r\n", alice)
	}
	release()

	for _, conn := range conns {
		require.Equal(t, "alice", conn.send("").token()["sub"])
	}
	assert.Len(t, w.seen.all(), count)
	assert.Len(t, w.exchanges.all(), 1)
}

func TestTwoUsersNeverShareACachedToken(t *testing.T) {
	w := newWorld(t, nil).start()
	// Their tokens differ in nothing else.
	same := issuertest.Claims{"jti": "1", "sid": "1", "iat": 1, "exp": time.Now().Add(time.Hour).Unix()}

	var calls sync.WaitGroup
	for i := range 200 {
		user := []string{"alice", "bob"}[i%2]
		calls.Go(func() { assert.Equal(t, user, w.post("http://tool/", w.token(user, same)).token()["sub"]) })
	}
	calls.Wait()

	assert.Len(t, w.exchanges.all(), 2)
}

func TestCacheSeparatesAudiencesScopesAndEndpoints(t *testing.T) {
	w := newWorld(t, nil)
	scoped, elsewhere := routeTo("scoped", "a"), routeTo("elsewhere", "a")
	scoped.Scopes = []string{"admin"}
	elsewhere.TokenURL = w.issuer.URL + "/other"
	w.config.Outbound.Routes = []config.Route{routeTo("a", "a"), routeTo("same", "a"), routeTo("b", "b"), scoped, elsewhere}
	alice := w.start().token("alice", nil)

	for _, step := range []struct {
		host      string
		exchanges int
	}{{"a", 1}, {"same", 1}, {"b", 2}, {"scoped", 3}, {"elsewhere", 4}, {"scoped", 4}} {
		assert.Equal(t, http.StatusOK, w.post("http://"+step.host, alice).Status)
		assert.Len(t, w.exchanges.all(), step.exchanges, step.host)
	}
}

func TestCacheIsBounded(t *testing.T) {
	w := newWorld(t, nil).start()
	w.issuerAnswers(http.StatusOK, `{"access_token": "opaque", "expires_in": 300}`)
	route := &w.proxy.router.Load().routes[0]

	for i := range maxCachedTokens + 5 {
		_, refusal := w.proxy.exchanger.tokenFor(t.Context(), fmt.Sprint(i), route)
		require.Nil(t, refusal)
	}

	assert.Equal(t, maxCachedTokens, w.proxy.Status().CachedTokens)
}

func TestTokenIsCachedUntilTheFirstExpiry(t *testing.T) {
	w := newWorld(t, nil)
	now := time.Now().Truncate(time.Second)
	expiring := func(seconds int64) string { return w.token("alice", issuertest.Claims{"exp": now.Unix() + seconds}) }

	for name, test := range map[string]struct {
		subject string
		answer  tokenAnswer
		want    time.Duration
	}{
		"the user's token":   {expiring(30), tokenAnswer{AccessToken: expiring(300), ExpiresIn: "300"}, 30 * time.Second},
		"the new token":      {expiring(300), tokenAnswer{AccessToken: expiring(60), ExpiresIn: "300"}, time.Minute - expiryMargin},
		"expires_in":         {expiring(300), tokenAnswer{AccessToken: "opaque", ExpiresIn: "60"}, time.Minute - expiryMargin},
		"the limit":          {"", tokenAnswer{AccessToken: expiring(1e6)}, maxCacheTime},
		"a vast expires_in":  {"", tokenAnswer{AccessToken: "opaque", ExpiresIn: "1e30"}, maxCacheTime - expiryMargin},
		"an expired subject": {expiring(-5), tokenAnswer{AccessToken: expiring(300)}, -5 * time.Second},
	} {
		assert.Equal(t, test.want, test.answer.accept(test.subject, &route{}, now).usableUntil.Sub(now), name)
	}
	assert.Equal(t, issued{token: "opaque"}, (&tokenAnswer{AccessToken: "opaque"}).accept(expiring(300), &route{}, now))
}

func TestExpiredEntryIsNotUsed(t *testing.T) {
	w := newWorld(t, nil).start()
	expiry := time.Now().Unix() + 2
	alice := w.token("alice", issuertest.Claims{"exp": expiry})
	require.Equal(t, http.StatusOK, w.post("http://tool/", alice).Status)
	w.issuerAnswers(http.StatusBadRequest, `{"error": "invalid_request"}`)

	require.Eventually(t, func() bool { return time.Now().Unix() >= expiry }, patience, 10*time.Millisecond)

	assert.Equal(t, http.StatusUnauthorized, w.post("http://tool/", alice).Status)
}

func TestCancelledCallDoesNotFailTheExchangeForOthers(t *testing.T) {
	w := newWorld(t, nil).start()
	release := w.holdExchanges()
	alice := w.token("alice", nil)
	ctx, cancel := context.WithCancel(t.Context())
	go func() {
		outcomeOf(w.client.Do(w.request(http.MethodPost, "http://tool/", "Bearer "+alice).WithContext(ctx)))
	}()
	require.Eventually(t, func() bool { return len(w.exchanges.all()) == 1 }, patience, time.Millisecond)
	second := make(chan outcome)
	go func() { second <- w.post("http://tool/", alice) }()

	cancel()
	w.awaitLog(`"status":499,"reason":"caller-gone"`)
	release()

	assert.Equal(t, "alice", (<-second).token()["sub"])
	assert.Len(t, w.exchanges.all(), 1)
}

func TestIssuersAnswerReachesTheApp(t *testing.T) {
	w := newWorld(t, nil).start()
	alice := w.token("alice", nil)

	for _, test := range []struct {
		status       int
		body         string
		want         int
		reason, text string
	}{
		{400, `{"error": "invalid_request", "error_description": "Invalid token"}`, 401, "token-refused", "invalid_request: Invalid token"},
		{400, `{"error": "invalid_grant", "error_description": "not ` + alice + `"}`, 401, "token-refused", "not [token]"},
		{400, `{"error": "invalid_client", "error_description": "Audience not found"}`, 403, "exchange-refused", "Audience not found"},
		{400, `{"error": "invalid_scope"}`, 403, "exchange-refused", "invalid_scope"},
		{403, `{"error": "access_denied"}`, 403, "exchange-refused", "access_denied"},
		{401, `{"error": "unauthorized_client", "error_description": "not ` + clientSecret + `"}`, 403, "exchange-refused", "not [secret]"},
		{401, `<html>`, 403, "exchange-refused", "Unauthorized"},
		{500, `{"error": "invalid_request"}`, 503, "issuer-unavailable", "500"},
		{429, ``, 503, "issuer-unavailable", "Too Many Requests"},
		{404, `{"error": "Realm does not exist"}`, 502, "bad-issuer-answer", "404 Realm does not exist"},
		{200, `<html>`, 502, "bad-issuer-answer", "no bearer access token"},
		{200, `{"access_token": "a\r\nb"}`, 502, "bad-issuer-answer", "no bearer access token"},
		{200, `{"access_token": "a", "token_type": "DPoP"}`, 502, "bad-issuer-answer", "no bearer access token"},
		{200, `{"access_token": "a", "issued_token_type": "urn:ietf:params:oauth:token-type:refresh_token"}`, 502, "bad-issuer-answer", "no bearer"},
		{200, `{"access_token": "` + alice + `"}`, 403, "audience-missing", "lacks the audience team1/tool"},
	} {
		w.issuerAnswers(test.status, test.body)

		got := w.post("http://tool/", alice)

		assert.Equal(t, []any{test.want, test.reason}, []any{got.Status, got.Reason}, test.body)
		assert.Contains(t, got.Message, test.text)
		assert.Regexp(t, "^"+test.reason+"(: [a-z_]+)?$", w.proxy.Status().LastError)
		assert.Equal(t, test.want == http.StatusUnauthorized, got.Header.Get("WWW-Authenticate") != "")
	}
	assert.Empty(t, w.seen.all())
	assert.NotContains(t, w.awaitLog("audience-missing"), alice[:20])
}

func TestIssuersTextHasNoSecretAndStaysOutOfTheStatus(t *testing.T) {
	w := newWorld(t, nil).start()
	w.setTokenEndpoint(func(writer http.ResponseWriter, r *http.Request) {
		_, encoded, _ := r.BasicAuth()
		description := fmt.Sprintf("alice sent %s in %s", encoded, r.Header.Get("Authorization"))
		forward.WriteJSON(writer, http.StatusUnauthorized, map[string]string{"error": "invalid_client", "error_description": description})
	})

	assert.Contains(t, w.post("http://tool/", w.token("alice", nil)).Message, "invalid_client: alice sent [secret] in Basic [secret]")
	assert.Equal(t, "exchange-refused: invalid_client", w.proxy.Status().LastError)

	w.setTokenEndpoint(w.grant)
	w.post("http://tool/", w.token("alice", nil))
	assert.Empty(t, w.proxy.Status().LastError)
}

func TestCachedTokensWorkThroughAnOutage(t *testing.T) {
	w := newWorld(t, nil).start()
	alice := w.token("alice", nil)
	require.Equal(t, http.StatusOK, w.post("http://tool/", alice).Status)

	w.issuer.Close()

	assert.Equal(t, "alice", w.post("http://tool/", alice).token()["sub"])
	bob := w.post("http://tool/", w.token("bob", nil))
	assert.Equal(t, []any{503, "issuer-unavailable"}, []any{bob.Status, bob.Reason})
}

func TestSecretAndTokenFollowNoRedirect(t *testing.T) {
	w := newWorld(t, nil).start()
	for _, status := range []int{301, 302, 303, 307, 308} {
		w.setTokenEndpoint(func(writer http.ResponseWriter, r *http.Request) { http.Redirect(writer, r, w.host.URL, status) })

		assert.Equal(t, "bad-issuer-answer", w.post("http://tool/", w.token("alice", nil)).Reason)
	}
	assert.Empty(t, w.seen.all())
}

func TestDiscoveryWithoutATokenEndpointNamesTheFix(t *testing.T) {
	w := newWorld(t, nil)
	w.config.Issuer.URL = serve(t, func(writer http.ResponseWriter, r *http.Request) {
		forward.WriteJSON(writer, http.StatusOK, map[string]string{"issuer": "http://" + r.Host})
	}).URL

	assert.Contains(t, w.start().post("http://tool/", w.token("alice", nil)).Message, "no usable token_endpoint; set defaults.auth.tokenURL")
}

func TestRotatedSecretIsUsed(t *testing.T) {
	w := newWorld(t, nil).start()
	w.post("http://tool/", w.token("alice", nil))

	replaceFile(t, w.config.Outbound.ClientSecretFile, "\ufeffnew\r\n")
	w.post("http://tool/", w.token("bob", nil))
	require.NoError(t, os.Remove(w.config.Outbound.ClientSecretFile))
	got := w.post("http://tool/", w.token("carol", nil))

	require.Len(t, w.exchanges.all(), 2)
	assert.Equal(t, clientID+" new", w.exchanges.all()[1].Get("login"))
	assert.Equal(t, []any{403, "no-credentials"}, []any{got.Status, got.Reason})
}

func TestLoginWithAServiceAccountToken(t *testing.T) {
	w := newWorld(t, nil)
	w.config.Outbound.AssertionFile = fileWith(t, "first")
	w.start().post("http://tool/", w.token("alice", nil))

	replaceFile(t, w.config.Outbound.AssertionFile, "second")
	assert.Equal(t, "bob", w.post("http://tool/", w.token("bob", nil)).token()["sub"])

	form := w.exchanges.all()[1]
	assert.Equal(t, "second", form.Get("client_assertion"))
	assert.Equal(t, "urn:ietf:params:oauth:client-assertion-type:jwt-bearer", form.Get("client_assertion_type"))
	assert.NotContains(t, form, "login")
}

func TestPodThatCannotLogInRefusesTheExchange(t *testing.T) {
	w := newWorld(t, nil)
	w.config.Outbound.ClientSecretFile = ""

	got := w.start().post("http://tool/", w.token("alice", nil))

	assert.Equal(t, "no-credentials", got.Reason)
	assert.Contains(t, got.Message, "set defaults.auth.identity to kubernetes")
	assert.Empty(t, w.exchanges.all())
}
