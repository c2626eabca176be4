package main

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kagenti/kagenti-webhook/ci/e2e/internal/jwt"
)

func startServer(t *testing.T, handler http.HandlerFunc) string {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL
}

func echoToken(w http.ResponseWriter, request *http.Request) {
	fmt.Fprint(w, jwt.FromRequest(request))
}

func get(handler http.Handler, target, token string) *httptest.ResponseRecorder {
	request := httptest.NewRequest(http.MethodGet, target, nil)
	jwt.SetOnRequest(request, token)
	recorder := httptest.NewRecorder()
	handler.ServeHTTP(recorder, request)
	return recorder
}

func TestReverseProxy(t *testing.T) {
	signer, err := jwt.NewSigner()
	require.NoError(t, err)
	tokenFor := func(audience string) string {
		expiry := time.Now().Add(time.Hour).Unix()
		token, err := signer.Sign(jwt.Claims{Issuer: "issuer", Audience: []string{audience}, Expiry: expiry})
		require.NoError(t, err)
		return token
	}
	keysURL := startServer(t, func(w http.ResponseWriter, _ *http.Request) {
		assert.NoError(t, json.NewEncoder(w).Encode(signer.KeySet()))
	})
	text := strings.NewReplacer(
		"KEYS", keysURL,
		"http://127.0.0.1:8000", startServer(t, echoToken),
		`"audience": "agent"`, `"audience_file": "/shared/client-id.txt"`,
	).Replace(validConfig)
	c, err := parseConfig(text)
	require.NoError(t, err)
	proxy, err := newReverseProxy(c, newRoot(t, map[string]string{clientIDFile: "client\n"}))
	require.NoError(t, err)

	tests := []struct {
		name  string
		path  string
		token string
		want  int
	}{
		{name: "no token", path: "/", want: http.StatusUnauthorized},
		{name: "valid token", path: "/", token: tokenFor("client"), want: http.StatusOK},
		{name: "another audience", path: "/", token: tokenFor("other"), want: http.StatusUnauthorized},
		{name: "bypass path", path: "/healthz", want: http.StatusOK},
		{name: "bypass pattern", path: "/public/a", want: http.StatusOK},
		{name: "below a bypass pattern", path: "/public/a/b", want: http.StatusUnauthorized},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			assert.Equal(t, test.want, get(proxy, test.path, test.token).Code)
		})
	}
}

// exchangeForText answers with a token that spells out the request.
func exchangeForText(w http.ResponseWriter, request *http.Request) {
	form := request.PostFormValue
	if form("subject_token") == "bad" {
		w.WriteHeader(http.StatusBadRequest)
		return
	}
	fmt.Fprintf(w, `{"access_token": "%s:%s:%s:%s:%s"}`,
		form("client_id"), form("client_secret"), form("subject_token"), form("audience"), form("scope"))
}

func TestForwardProxy(t *testing.T) {
	toolURL := startServer(t, echoToken)
	c, err := parseConfig(strings.Replace(validConfig, "TOKENS", startServer(t, exchangeForText), 1))
	require.NoError(t, err)
	const routed = "[{host: 127.0.0.*, target_audience: tool, token_scopes: read}]"

	tests := []struct {
		name       string
		routes     string
		token      string
		wantStatus int
		wantBody   string
	}{
		{name: "routed", routes: routed, token: "own", wantStatus: http.StatusOK, wantBody: "id:secret:own:tool:read"},
		{name: "* stops at dots", routes: "[{host: 127.*}]", token: "own", wantStatus: http.StatusOK, wantBody: "own"},
		{
			name:       "the first route wins",
			routes:     "[{host: 127.0.0.1, action: passthrough}, {host: 127.0.0.1}]",
			token:      "own",
			wantStatus: http.StatusOK,
			wantBody:   "own",
		},
		{name: "no token", routes: routed, wantStatus: http.StatusUnauthorized, wantBody: "no token"},
		{name: "rejected", routes: routed, token: "bad", wantStatus: http.StatusServiceUnavailable, wantBody: "400"},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			files := map[string]string{clientIDFile: "id", clientSecretFile: "secret", routesFile: test.routes}
			proxy, err := newForwardProxy(c, newRoot(t, files))
			require.NoError(t, err)

			response := get(proxy, toolURL, test.token)
			assert.Equal(t, test.wantStatus, response.Code)
			if test.wantStatus == http.StatusOK {
				assert.Equal(t, test.wantBody, response.Body.String())
				return
			}
			assert.Contains(t, response.Body.String(), test.wantBody)
		})
	}
}

func TestAnUnknownKeyInTheRoutesFileIsFatal(t *testing.T) {
	_, err := readRoutes(newRoot(t, map[string]string{routesFile: "[{host: tool, passthrough: true}]"}))
	assert.ErrorContains(t, err, "field passthrough not found")
}

func TestHealth(t *testing.T) {
	assert.Equal(t, http.StatusOK, get(healthHandler(), "/healthz", "").Code)
	assert.Equal(t, http.StatusOK, get(healthHandler(), "/readyz", "").Code)
	assert.Equal(t, http.StatusNotFound, get(healthHandler(), "/", "").Code)
}
