package main

import (
	"encoding/base64"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const (
	clientIDFile     = "/shared/client-id.txt"
	clientSecretFile = "/shared/client-secret.txt"
)

// newInjectedContainer returns a container with every mount and variable of the combined sidecar.
func newInjectedContainer(t *testing.T) container {
	t.Helper()
	c := container{root: t.TempDir()}
	for _, dir := range []string{workloadAPIDir, "/opt", "/shared"} {
		require.NoError(t, os.MkdirAll(c.path(dir), 0o755))
	}
	writeFile(t, c, helperConfigFile, "")
	writeFile(t, c, envoyConfigFile, "")

	t.Setenv("SPIRE_ENABLED", "true")
	t.Setenv("CLIENT_REGISTRATION_ENABLED", "true")
	t.Setenv("KEYCLOAK_ADMIN_PASSWORD", "password")
	t.Setenv("CLIENT_NAME", "team1/agent")
	t.Setenv("CLIENT_ID_FILE", clientIDFile)
	t.Setenv("CLIENT_SECRET_FILE", clientSecretFile)
	t.Setenv("SECRET_FILE_PATH", clientSecretFile)
	t.Setenv("ISSUER", "issuer")
	return c
}

func writeFile(t *testing.T, c container, name, content string) {
	t.Helper()
	require.NoError(t, os.MkdirAll(filepath.Dir(c.path(name)), 0o755))
	require.NoError(t, os.WriteFile(c.path(name), []byte(content), 0o600))
}

// checkCombinedSidecar is startSidecar for that role, without the servers.
func checkCombinedSidecar(c container) error {
	if err := c.prepareCombinedSidecar(); err != nil {
		return err
	}
	return c.checkProxyInputs()
}

func TestCombinedSidecarFailsWithoutAVariable(t *testing.T) {
	names := []string{
		"SPIRE_ENABLED", "CLIENT_REGISTRATION_ENABLED", "KEYCLOAK_ADMIN_PASSWORD", "CLIENT_NAME",
		"CLIENT_ID_FILE", "CLIENT_SECRET_FILE", "SECRET_FILE_PATH", "ISSUER",
	}
	for _, name := range names {
		t.Run(name, func(t *testing.T) {
			c := newInjectedContainer(t)
			t.Setenv(name, "")
			assert.EqualError(t, checkCombinedSidecar(c), name+" is not set")
		})
	}
}

func TestCombinedSidecarFailsWithoutAMount(t *testing.T) {
	for _, path := range []string{workloadAPIDir, helperConfigFile, envoyConfigFile, "/opt", "/shared"} {
		t.Run(filepath.Base(path), func(t *testing.T) {
			c := newInjectedContainer(t)
			require.NoError(t, os.RemoveAll(c.path(path)))

			err := checkCombinedSidecar(c)
			require.ErrorIs(t, err, os.ErrNotExist)
			assert.ErrorContains(t, err, path)
		})
	}
}

func TestCombinedSidecarSkipsWhatIsTurnedOff(t *testing.T) {
	c := newInjectedContainer(t)
	t.Setenv("SPIRE_ENABLED", "false")
	t.Setenv("CLIENT_REGISTRATION_ENABLED", "false")
	t.Setenv("KEYCLOAK_ADMIN_PASSWORD", "")

	require.NoError(t, checkCombinedSidecar(c))
	assert.NoFileExists(t, c.path(tokenFile))
	assert.NoFileExists(t, c.path(clientSecretFile))
}

func TestStandaloneProxyRejectsSPIREEnabled(t *testing.T) {
	for _, value := range []string{"true", "false", ""} {
		t.Run("value "+value, func(t *testing.T) {
			t.Setenv("SPIRE_ENABLED", value)
			assert.EqualError(t, checkStandaloneProxyEnv(), "SPIRE_ENABLED would change how the proxy authenticates")
		})
	}
}

func TestUnknownRole(t *testing.T) {
	c := container{root: t.TempDir()}
	assert.EqualError(t, c.startSidecar("-config=/elsewhere"), "no such role: -config=/elsewhere")
}

func TestSPIFFEHelperWritesAToken(t *testing.T) {
	c := newInjectedContainer(t)
	writeFile(t, c, helperConfigFile, "jwt_svid_file_mode = 0400")
	require.NoError(t, c.startSidecar("-config=/etc/spiffe-helper/helper.conf"))

	info, err := os.Stat(c.path(tokenFile))
	require.NoError(t, err)
	assert.Equal(t, os.FileMode(0o400), info.Mode())

	token, err := os.ReadFile(c.path(tokenFile))
	require.NoError(t, err)
	parts := strings.Split(string(token), ".")
	require.Len(t, parts, 3)
	claims, err := base64.RawURLEncoding.DecodeString(parts[1])
	require.NoError(t, err)
	assert.JSONEq(t, `{"sub":"spiffe://test/agent"}`, string(claims))
}

func TestTokenFileMode(t *testing.T) {
	tests := []struct {
		name   string
		config string
		want   os.FileMode
	}{
		{name: "unset", config: `cert_dir = "/opt"`, want: 0o600},
		{name: "octal", config: "cert_dir = \"/opt\"\njwt_svid_file_mode = 0644\n", want: 0o644},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			mode, err := tokenFileMode(test.config)
			require.NoError(t, err)
			assert.Equal(t, test.want, mode)
		})
	}
}

func TestProxyResponse(t *testing.T) {
	tests := []struct {
		name         string
		spire        string
		registration string
		want         string
	}{
		{
			name:         "everything",
			spire:        "true",
			registration: "true",
			want:         "team1/agent with registered; token readable: true",
		},
		{
			name:         "no token",
			spire:        "false",
			registration: "true",
			want:         "team1/agent with registered; token readable: false",
		},
		{
			name:         "credentials that never come",
			spire:        "true",
			registration: "false",
			want:         " with ; token readable: true",
		},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			c := newInjectedContainer(t)
			t.Setenv("SPIRE_ENABLED", test.spire)
			t.Setenv("CLIENT_REGISTRATION_ENABLED", test.registration)
			require.NoError(t, checkCombinedSidecar(c))

			// The wait for credentials passes at once on synctest's clock.
			synctest.Test(t, func(t *testing.T) {
				assert.Equal(t, fmt.Sprintf("proxied by uid %d as %s", os.Getuid(), test.want), c.proxyResponse())
			})
		})
	}
}

func TestAppPrintsTheResponseAndTheSecretThatItCanRead(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, "proxied")
	}))
	defer server.Close()
	host, port, err := net.SplitHostPort(server.Listener.Addr().String())
	require.NoError(t, err)
	t.Setenv("KUBERNETES_SERVICE_HOST", host)
	t.Setenv("KUBERNETES_SERVICE_PORT", port)
	c := container{root: t.TempDir()}

	var out strings.Builder
	require.NoError(t, c.runApp(&out))
	assert.Equal(t, "proxied\n", out.String())

	out.Reset()
	writeFile(t, c, clientSecretFile, "operator-secret")
	require.NoError(t, c.runApp(&out))
	assert.Equal(t, "proxied\nthe app reads operator-secret\n", out.String())
}
