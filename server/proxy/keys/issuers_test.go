package keys

import (
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kagenti/kagenti-webhook/server/proxy/config"
	"github.com/kagenti/kagenti-webhook/server/proxy/issuertest"
)

// site is a server under a private CA, with an issuer at /realms/agents.
type site struct {
	*httptest.Server
	*http.ServeMux
	issuer *issuertest.Issuer
	ca     string
}

func newSite(t *testing.T) site {
	s := site{ServeMux: http.NewServeMux()}
	s.Server = httptest.NewUnstartedServer(s.ServeMux)
	s.Config.ErrorLog = log.New(io.Discard, "", 0)
	s.StartTLS()
	t.Cleanup(s.Close)
	s.issuer = issuertest.New(s.URL + "/realms/agents")
	s.ca = string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: s.Certificate().Raw}))
	s.Handle("/realms/agents/", s.issuer)
	return s
}

func (s site) serveText(path, format string, args ...any) {
	s.HandleFunc(path, func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintf(w, format, args...) })
}

// fetchOnce returns the keyring after one fetch from each source.
func fetchOnce(t *testing.T, issuer config.Issuer, env map[string]string) *Keyring {
	keyring, err := ForIssuer(issuer, func(key string) string { return env[key] })
	require.NoError(t, err)
	for _, source := range keyring.sources {
		_ = keyring.fetch(t.Context(), source) // The state has the error.
	}
	return keyring
}

func TestKeysAreFound(t *testing.T) {
	s := newSite(t)
	keysURL := s.issuer.URL + config.KeycloakKeysPath
	s.serveText("/.well-known/oauth-authorization-server/tenant", `{"issuer": %q, "jwks_uri": %q}`, s.URL+"/tenant", keysURL)
	s.serveText("/slash/.well-known/openid-configuration", `{"issuer": %q, "jwks_uri": %q}`, s.URL+"/slash/", keysURL)
	s.Handle("/moved", http.RedirectHandler(keysURL, http.StatusFound))

	for name, issuer := range map[string]config.Issuer{
		"OpenID discovery":     {URL: s.issuer.URL},
		"RFC 8414":             {URL: s.URL + "/tenant"},
		"a name with a slash":  {URL: s.URL + "/slash/"},
		"jwksURL":              {URL: "https://127.0.0.1:1/not-called", JWKSURL: keysURL},
		"jwksURL, redirecting": {URL: s.issuer.URL, JWKSURL: s.URL + "/moved"},
	} {
		issuer.CABundle = s.ca
		keyring := fetchOnce(t, issuer, nil)
		require.NoError(t, keyring.State().LastError, name)
		assert.Equal(t, []string{s.issuer.Key().KeyID}, keyIDs(keyring.Current()), name)
	}
}

func TestFailedFetchNamesCauseAndFix(t *testing.T) {
	s := newSite(t)
	const plainURL = "http://127.0.0.1:1/keys"
	s.serveText("/plain/.well-known/openid-configuration", `{"issuer": %q, "jwks_uri": %q}`, s.URL+"/plain", plainURL)
	s.serveText("/html", "<html>")
	s.serveText("/huge", `{"keys": [%q]}`, strings.Repeat("a", maxDocumentSize))
	s.Handle("/downgrade", http.RedirectHandler(plainURL, http.StatusFound))
	s.Handle("/loop", http.RedirectHandler("/loop", http.StatusFound))
	keysAt := func(path string) config.Issuer {
		return config.Issuer{URL: s.issuer.URL, JWKSURL: s.URL + path, CABundle: s.ca}
	}

	for want, issuer := range map[string]config.Issuer{
		"unknown authority; put the issuer's CA into defaults.auth.caBundle": {URL: s.issuer.URL},
		"404 Not Found; make defaults.auth.issuer the iss claim":             {URL: s.URL + "/realms/typo", CABundle: s.ca},
		"calls itself " + `"` + s.issuer.URL + `"`:                           {URL: s.issuer.URL + "/", CABundle: s.ca},
		"without https": {URL: s.URL + "/plain", CABundle: s.ca},

		"not the expected JSON":                                  keysAt("/html"),
		"over the limit of 256 KiB; check defaults.auth.jwksURL": keysAt("/huge"),
		"redirects from https to http":                           keysAt("/downgrade"),
		"redirects more than 3 times":                            keysAt("/loop"),
	} {
		state := fetchOnce(t, issuer, nil).State()
		require.ErrorContains(t, state.LastError, want)
		assert.Zero(t, state.Keys)
	}
}

// clusterOf makes the site the API server, and gives the proxy a token of the issuer.
func clusterOf(t *testing.T, apiServer site, issuer *issuertest.Issuer) (cluster *config.Cluster, env map[string]string, token string) {
	dir := t.TempDir()
	cluster = &config.Cluster{Namespace: "team1", TokenFile: filepath.Join(dir, "token"), CAFile: filepath.Join(dir, "ca.crt")}
	token = issuer.Token("api", nil)
	require.NoError(t, os.WriteFile(cluster.TokenFile, []byte(token), 0o600))
	require.NoError(t, os.WriteFile(cluster.CAFile, []byte(apiServer.ca), 0o600))
	host, port, _ := net.SplitHostPort(apiServer.Listener.Addr().String())
	return cluster, map[string]string{"KUBERNETES_SERVICE_HOST": host, "KUBERNETES_SERVICE_PORT": port}, token
}

func TestPodsTokenGoesOnlyToTheAPIServer(t *testing.T) {
	apiServer, public := newSite(t), newSite(t)
	cluster, env, token := clusterOf(t, apiServer, public.issuer)
	apiServer.HandleFunc("/openid/v1/jwks", func(w http.ResponseWriter, r *http.Request) {
		assert.Equal(t, "Bearer "+token, r.Header.Get("Authorization"))
		r.URL.Path = config.KeycloakKeysPath
		apiServer.issuer.ServeHTTP(w, r)
	})
	for _, path := range []string{"/.well-known/openid-configuration", config.KeycloakKeysPath} {
		public.HandleFunc("/realms/agents"+path, func(w http.ResponseWriter, r *http.Request) {
			assert.Empty(t, r.Header.Get("Authorization"))
			public.issuer.ServeHTTP(w, r)
		})
	}

	keyring := fetchOnce(t, config.Issuer{Cluster: cluster, CABundle: public.ca}, env)

	assert.Equal(t, public.issuer.URL, keyring.Issuer)
	assert.Equal(t, []string{apiServer.issuer.Key().KeyID, public.issuer.Key().KeyID}, keyIDs(keyring.Current()))
}

func TestPodsTokenFollowsNoRedirect(t *testing.T) {
	apiServer := newSite(t)
	cluster, env, _ := clusterOf(t, apiServer, issuertest.New("https://kubernetes.default.svc"))
	apiServer.Handle("/openid/v1/jwks", http.RedirectHandler("/elsewhere", http.StatusFound))
	apiServer.HandleFunc("/elsewhere", func(http.ResponseWriter, *http.Request) { t.Error("the redirect was followed") })

	keyring := fetchOnce(t, config.Issuer{Cluster: cluster}, env)

	require.ErrorContains(t, keyring.State().LastError, "the Pod's token goes only to the API server")
	assert.Len(t, keyring.sources, 1, "the cluster's own name is not a public issuer")
}

func TestClusterTakesNoOtherIssuersKeys(t *testing.T) {
	public, keycloak := newSite(t), newSite(t)
	cluster, env, _ := clusterOf(t, public, public.issuer)
	stateWithKeysOf := func(s site) State {
		return fetchOnce(t, config.Issuer{Cluster: cluster, JWKSURL: s.issuer.URL + config.KeycloakKeysPath, CABundle: s.ca}, env).State()
	}

	assert.Equal(t, 1, stateWithKeysOf(public).Keys)
	state := stateWithKeysOf(keycloak)
	assert.Zero(t, state.Keys)
	assert.ErrorContains(t, state.LastError, "are not the cluster's; set defaults.auth.issuer")
}
