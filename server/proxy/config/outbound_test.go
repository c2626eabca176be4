package config

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kagenti/kagenti-webhook/crds/auth"
)

func TestDecodeJudgesOutbound(t *testing.T) {
	changed := func(change func(*Config, *Route)) *Config {
		route := Route{Route: auth.Route{Destination: auth.Destination{Host: "tool"}, Audiences: []string{"tool"}}}
		c := validConfig()
		c.Outbound = &Outbound{Port: 8081, Namespace: "team1", NoTokenPolicy: NoTokenDeny, DefaultRoutes: []Route{route}}
		change(c, &c.Outbound.DefaultRoutes[0])
		return c
	}
	cluster := Issuer{Cluster: &Cluster{Namespace: "team1", TokenFile: "token", CAFile: "ca"}}
	valid, err := Decode(changed(func(*Config, *Route) {}).Encode())
	require.NoError(t, err)
	require.ErrorContains(t, valid.CheckApp(&App{Ports: []int32{8081}}), "port 8081 is both")

	for want, change := range map[string]func(*Config, *Route){
		"outbound.port: is 15126":            func(c *Config, _ *Route) { c.Outbound.Port = c.HealthPort },
		"outbound.namespace: is missing":     func(c *Config, _ *Route) { c.Outbound.Namespace = "" },
		`outbound.noTokenPolicy: "" is not`:  func(c *Config, _ *Route) { c.Outbound.NoTokenPolicy = "" },
		"clientSecretFile: needs clientID":   func(c *Config, _ *Route) { c.Outbound.ClientSecretFile = "secret" },
		"routes[0].destination: must have":   func(c *Config, _ *Route) { c.Outbound.Routes = []Route{{}} },
		"defaultRoutes[0].audiences: is mis": func(_ *Config, r *Route) { r.Audiences = nil },
		"tokenURL: is not an http":           func(_ *Config, r *Route) { r.TokenURL = "issuer" },
		"defaultRoutes[0].tokenFile: must":   func(_ *Config, r *Route) { r.TokenFile = "token" },
		"tokenFile: must be set":             func(c *Config, _ *Route) { c.Issuer = cluster },
		"routesFile: cannot be used":         func(c *Config, _ *Route) { c.Issuer, c.Outbound.RoutesFile = cluster, "routes" },
		"must have one audience":             func(c *Config, r *Route) { c.Issuer, r.Audiences = cluster, []string{"a", "b"} },
	} {
		_, err := Decode(changed(change).Encode())
		assert.ErrorContains(t, err, want)
	}
}
