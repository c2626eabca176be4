package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const validConfig = `{"mode": "proxy-sidecar",
 "listener": {"reverse_proxy_addr": ":15124", "reverse_proxy_backend": "http://127.0.0.1:8000",
   "forward_proxy_addr": "127.0.0.1:15123", "transparent_proxy_addr": "127.0.0.1:0"},
 "stats": {"address": "127.0.0.1:0"}, "session": {"enabled": false},
 "pipeline": {
   "inbound": {"plugins": [{"name": "jwt-validation", "config": {
     "issuer": "issuer", "jwks_url": "KEYS", "audience": "agent", "bypass_paths": ["/healthz", "/public/*"]}}]},
   "outbound": {"plugins": [{"name": "token-exchange", "config": {
     "token_url": "TOKENS", "no_token_policy": "deny", "identity": {"type": "client-secret"}}}]}}}`

// newRoot returns a file system with those files.
func newRoot(t *testing.T, files map[string]string) fileRoot {
	t.Helper()
	root := t.TempDir()
	for name, content := range files {
		path := filepath.Join(root, name)
		require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o755))
		require.NoError(t, os.WriteFile(path, []byte(content), 0o600))
	}
	return fileRoot(root)
}

func TestFaultsInTheConfigurationAreFatal(t *testing.T) {
	tests := []struct {
		name string
		from string
		to   string
		want string
	}{
		{name: "misspelt pipeline", from: `"pipeline"`, to: `"Pipeline"`, want: "field Pipeline not found"},
		{name: "unknown listener key", from: `"reverse_proxy_addr"`, to: `"addr"`, want: "field addr not found"},
		{name: "unknown plugin key", from: `"issuer":`, to: `"iss":`, want: "field iss not found"},
		{name: "on_error", from: `"config"`, to: `"on_error": "off", "config"`, want: "field on_error not found"},
		{name: "another mode", from: "proxy-sidecar", to: "lite", want: `the mode is "lite"`},
		{name: "no inbound listener", from: `":15124"`, to: `""`, want: "reverse_proxy_addr"},
		{name: "open forward proxy", from: "127.0.0.1:15123", to: ":15123", want: "not on loopback"},
		{name: "session API by default", from: `"enabled": false`, to: "", want: "session API"},
		{name: "unknown inbound plugin", from: "jwt-validation", to: "jwt", want: "the plugin jwt-validation"},
		{name: "unknown outbound plugin", from: "token-exchange", to: "token", want: "the plugin token-exchange"},
		{name: "no keys", from: "KEYS", to: "", want: "jwks_url"},
		{name: "no audience", from: `"agent"`, to: `""`, want: "audience"},
		{name: "default bypass paths", from: `"/healthz", "/public/*"`, to: "", want: "bypass_paths is empty"},
		{name: "bypass of everything", from: "/public/*", to: "/*", want: `lists "/*"`},
		{name: "no token URL", from: "TOKENS", to: "", want: "token_url"},
		{name: "SPIFFE identity", from: "client-secret", to: "spiffe", want: `type "spiffe"`},
		{name: "unknown policy", from: "deny", to: "refuse", want: `no_token_policy "refuse"`},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			_, err := parseConfig(strings.Replace(validConfig, test.from, test.to, 1))
			assert.ErrorContains(t, err, test.want)
		})
	}

	t.Run("no pipeline", func(t *testing.T) {
		beforePipeline, _, _ := strings.Cut(validConfig, `"pipeline"`)
		_, err := parseConfig(beforePipeline + "}")
		assert.ErrorContains(t, err, "the plugin jwt-validation")
	})
}

func TestVariablesAreExpandedBeforeParsing(t *testing.T) {
	t.Setenv("DOUBLE_NAME", "value")
	tests := []struct {
		name string
		text string
		want string
	}{
		{name: "bare", text: "$DOUBLE_NAME/x", want: "value/x"},
		{name: "in braces", text: "${DOUBLE_NAME}x", want: "valuex"},
		{name: "unset", text: "${DOUBLE_UNSET}", want: "${DOUBLE_UNSET}"},
		{name: "escaped", text: `\u0024DOUBLE_NAME`, want: "$DOUBLE_NAME"},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			c, err := parseConfig(strings.Replace(validConfig, "agent", test.text, 1))
			require.NoError(t, err)
			assert.Equal(t, test.want, c.Pipeline.Inbound.Plugins[0].Config.Audience)
		})
	}
}

func TestAReadableServiceAccountTokenIsFatal(t *testing.T) {
	root := newRoot(t, map[string]string{serviceAccountTokenFile: "token"})
	assert.ErrorContains(t, start("unread", root), "ServiceAccount token")
}
