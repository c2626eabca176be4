package config

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func validConfig() *Config {
	return &Config{
		Issuer:      Issuer{URL: "https://issuer.example"},
		Audiences:   []string{"team1/weather"},
		InboundPort: 15124,
		HealthPort:  15126,
	}
}

func TestEncodeLeavesNothingForTheKubeletToExpand(t *testing.T) {
	c := validConfig()
	c.Audiences = []string{`$(SECRET) $$ \$`}

	decoded, err := Decode(c.Encode())

	require.NoError(t, err)
	assert.Equal(t, c, decoded)
	assert.NotContains(t, c.Encode(), "$")
}

func TestDecodeRefuses(t *testing.T) {
	changed := func(change func(*Config)) string {
		c := validConfig()
		change(c)
		return c.Encode()
	}
	for encoded, want := range map[string]string{
		`{"deny": []}`:                `unknown field "deny"`,
		validConfig().Encode() + "{}": "text after the JSON object",
		"null":                        "exactly one of",
		changed(func(c *Config) { c.Issuer.FromNamespace = true }):          "exactly one of",
		changed(func(c *Config) { c.Issuer = Issuer{Cluster: &Cluster{}} }): "must have namespace",
		changed(func(c *Config) { c.Issuer.URL = "https://me:pw@issuer" }):  "not an http or https URL",
		changed(func(c *Config) { c.Issuer.JWKSURL = "file:///keys" }):      "not an http or https URL",
		changed(func(c *Config) { c.Issuer.CABundle = "a CA" }):             "caBundle is not whole PEM",
		changed(func(c *Config) { c.Audiences = nil }):                      "at least one audience",
		changed(func(c *Config) { c.Audiences = []string{"a", ""} }):        "no empty one",
		changed(func(c *Config) { c.BypassPaths = Paths{"*"} }):             "does not start with /",
		changed(func(c *Config) { c.HealthPort = c.InboundPort }):           "must be different ports",
		changed(func(c *Config) { c.InboundPort = -1 }):                     "must be different ports",
		changed(func(c *Config) { c.HealthPort = 65536 }):                   "from 1 to 65535",
	} {
		_, err := Decode(encoded)
		assert.ErrorContains(t, err, want, encoded)
	}
}

func TestAppMayNotHaveTheProxysPorts(t *testing.T) {
	c := validConfig()

	require.NoError(t, c.CheckApp(&App{}))
	require.NoError(t, c.CheckApp(&App{Ports: []int32{8080, 9090}}))
	require.ErrorContains(t, c.CheckApp(&App{Ports: []int32{8080, c.InboundPort}}), "port 15124 is both")
	require.ErrorContains(t, c.CheckApp(&App{Ports: []int32{8080, c.HealthPort}}), "port 15126 is both")
}

func TestDecodeAppRefuses(t *testing.T) {
	for encoded, want := range map[string]string{
		`{"open": true}`:     `unknown field "open"`,
		`{"ports": [65536]}`: "from 1 to 65535",
		`{"probes": {"/readyz": {"protocol": "tcp", "port": 1, "timeoutSeconds": 1}}}`:   "must start with /probes/",
		`{"probes": {"/probes/a": {"protocol": "tcp", "port": 1}}}`:                      "timeoutSeconds must be at least 1",
		`{"probes": {"/probes/a": {"protocol": "udp", "port": 1, "timeoutSeconds": 1}}}`: `the protocol is "udp"`,
		`{"probes": {"/probes/a": {"protocol": "tcp", "timeoutSeconds": 1}}}`:            "the port is 0",
	} {
		_, err := DecodeApp(encoded)
		assert.ErrorContains(t, err, want, encoded)
	}
}

func TestResolveTakesTheRealmFromTheNamespace(t *testing.T) {
	env := map[string]string{
		IssuerKey: "https://keycloak.example/realms/agents", KeycloakURLKey: "http://keycloak.keycloak.svc:8080/", KeycloakRealmKey: "agents",
	}
	getenv := func(key string) string { return env[key] }

	issuer, err := Issuer{FromNamespace: true}.Resolve(getenv)
	require.NoError(t, err)
	assert.Equal(t, Issuer{
		URL:      "https://keycloak.example/realms/agents",
		JWKSURL:  "http://keycloak.keycloak.svc:8080/realms/agents/protocol/openid-connect/certs",
		TokenURL: "http://keycloak.keycloak.svc:8080/realms/agents/protocol/openid-connect/token",
	}, issuer)

	env[KeycloakRealmKey] = "../master"
	_, err = Issuer{FromNamespace: true}.Resolve(getenv)
	assert.ErrorContains(t, err, `KEYCLOAK_REALM is "../master"; in the namespace's ConfigMap authbridge-config`)
}
