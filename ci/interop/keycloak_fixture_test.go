//go:build interop

package interop

import (
	"context"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/kagenti/kagenti-webhook/ci/internal/peers"
	"github.com/kagenti/kagenti-webhook/ci/internal/testenv"
)

const realmName = "kagenti"

// keycloakProcess is shared, since it is slow to start. It is nil while Keycloak is down.
var keycloakProcess *testenv.Process

// keycloak is one test's access to the manual's realm.
type keycloak struct {
	t     *testing.T
	realm peers.Realm
}

// useKeycloak starts Keycloak and imports the realm, unless an earlier test has.
func useKeycloak(t *testing.T) keycloak {
	t.Helper()
	server := peers.Keycloak{URL: "http://" + keycloakAddress, Client: http.DefaultClient}
	if keycloakProcess == nil {
		startKeycloak(t, server)
	}
	return keycloak{t: t, realm: peers.Realm{Keycloak: server, Name: realmName}}
}

func startKeycloak(t *testing.T, server peers.Keycloak) {
	t.Helper()
	dir, err := os.MkdirTemp(plane.Dir, "keycloak-")
	require.NoError(t, err)
	caFile := filepath.Join(dir, "cluster-ca.crt")
	require.NoError(t, os.WriteFile(caFile, plane.Config.CAData, 0o600))

	command, err := peers.KeycloakCommand(peers.KeycloakOptions{
		Address: keycloakAddress, URL: server.URL, Dir: dir, ClusterCAFile: caFile,
	})
	require.NoError(t, err)
	keycloakProcess, err = command.Start(testenv.Runner{Dir: dir}, "keycloak")
	require.NoError(t, err)
	require.NoError(t, keycloakProcess.Await(t.Context(), func() error { return server.Ready(t.Context()) }))

	_, err = server.ImportRealm(t.Context(), peers.RealmOptions{
		Name: realmName, ClusterIssuer: plane.Config.Host, ToolURL: publicToolURL,
	})
	require.NoError(t, err)
}

func stopKeycloak() {
	keycloakProcess.Kill()
	keycloakProcess = nil
}

// logIn returns a new token, which no proxy has seen.
func (k keycloak) logIn(user string) string {
	k.t.Helper()
	token, err := k.realm.UserToken(k.t.Context(), user)
	require.NoError(k.t, err)
	return token
}

func (k keycloak) userID(user string) string {
	k.t.Helper()
	id, err := k.realm.UserID(k.t.Context(), user)
	require.NoError(k.t, err)
	return id
}

// newSecret replaces a client's secret.
func (k keycloak) newSecret(client string) *credentials {
	k.t.Helper()
	secret, err := k.realm.NewSecret(k.t.Context(), client)
	require.NoError(k.t, err)
	return &credentials{id: client, secret: secret}
}

func (k keycloak) clientPath(client string) string {
	k.t.Helper()
	path, err := k.realm.ClientPath(k.t.Context(), client)
	require.NoError(k.t, err)
	return path
}

// admin calls the admin API. It also works in a cleanup, when the test's context has ended.
func (k keycloak) admin(method, path string, body, result any) {
	k.t.Helper()
	require.NoError(k.t, k.realm.Admin(context.Background(), method, path, body, result))
}

func (k keycloak) enableExchange(clientPath string, enabled bool) {
	k.t.Helper()
	attributes := map[string]string{"standard.token.exchange.enabled": strconv.FormatBool(enabled)}
	k.admin(http.MethodPut, clientPath, map[string]any{"attributes": attributes}, nil)
}

// addScope makes a scope optional for a client, until the test ends.
func (k keycloak) addScope(client, name string) {
	k.t.Helper()
	type scope struct{ ID, Name string }
	var scopes []scope
	k.admin(http.MethodGet, "/client-scopes", nil, &scopes)
	index := slices.IndexFunc(scopes, func(s scope) bool { return s.Name == name })
	require.GreaterOrEqual(k.t, index, 0, "the realm has no scope %s", name)

	path := k.clientPath(client) + "/optional-client-scopes/" + scopes[index].ID
	k.admin(http.MethodPut, path, nil, nil)
	k.t.Cleanup(func() { k.admin(http.MethodDelete, path, nil, nil) })
}

// addDefaultRoles makes a user like one who was created in the admin console, until the test ends.
// Those roles put the client account in the audience of the user's tokens.
func (k keycloak) addDefaultRoles(user string) {
	k.t.Helper()
	var role any
	k.admin(http.MethodGet, "/roles/default-roles-"+realmName, nil, &role)

	path := "/users/" + k.userID(user) + "/role-mappings/realm"
	k.admin(http.MethodPost, path, []any{role}, nil)
	k.t.Cleanup(func() { k.admin(http.MethodDelete, path, []any{role}, nil) })
}

// rotateKey adds a key that outranks all earlier ones, so that it signs from now on.
func (k keycloak) rotateKey() {
	k.t.Helper()
	before := k.activeKey()
	k.admin(http.MethodPost, "/components", map[string]any{
		"name":         "rotated",
		"providerId":   "rsa-generated",
		"providerType": "org.keycloak.keys.KeyProvider",
		"config":       map[string][]string{"priority": {strconv.FormatInt(time.Now().Unix(), 10)}},
	}, nil)
	require.NotEqual(k.t, before, k.activeKey())
}

func (k keycloak) activeKey() string {
	k.t.Helper()
	var keys struct{ Active map[string]string }
	k.admin(http.MethodGet, "/keys", nil, &keys)
	return keys.Active["RS256"]
}
