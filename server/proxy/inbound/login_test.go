package inbound

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/kagenti/kagenti-webhook/crds/auth"
	"github.com/kagenti/kagenti-webhook/server/proxy/config"
	"github.com/kagenti/kagenti-webhook/server/proxy/issuertest"
)

const publicURL = "https://tools.example/mcp"

var scopedRules = []auth.Rule{
	{Clients: []string{"scheduler"}},
	{Clients: []string{"inspector"}, Scopes: []string{"tools", "profile"}},
	{Clients: []string{"planner"}, Scopes: []string{"plans"}},
}

func TestMetadata(t *testing.T) {
	app := &recorder{}
	p := proxyWith(t, config.Config{PublicURL: publicURL, Allow: scopedRules}, app.ServeHTTP)

	for _, path := range []string{"", "/mcp", "/mcp/", "/mcp?a=b"} {
		reply := p.send(requestText("GET "+metadataPrefix+path, "X-Forwarded-Host: forged.example", "Authorization: Bearer wrong"))

		assert.Equal(t, 200, reply.status, path)
		assert.Equal(t, "application/json", reply.header.Get("Content-Type"))
		assert.Equal(t, "*", reply.header.Get("Access-Control-Allow-Origin"))
		assert.JSONEq(t, `{"resource": "https://tools.example/mcp", "authorization_servers": ["https://issuer.example"],
			"scopes_supported": ["tools", "profile"], "bearer_methods_supported": ["header"]}`, reply.body)
	}

	reply := p.send(preflight(metadataPrefix+"/mcp", "Access-Control-Request-Headers: mcp-protocol-version"))
	assert.Equal(t, 204, reply.status)
	assert.Equal(t, "*", reply.header.Get("Access-Control-Allow-Origin"))
	assert.Equal(t, "*, Authorization", reply.header.Get("Access-Control-Allow-Headers"))

	assert.Equal(t, 401, p.send(requestText("GET "+metadataPrefix+"/another")).status)
	assert.Equal(t, 401, p.send(requestText("POST "+metadataPrefix)).status)
	assert.Empty(t, app.take())
}

func TestMetadataIsWhereTheChallengeSays(t *testing.T) {
	for public, want := range map[string]struct{ origin, path string }{
		"https://tools.example":         {"https://tools.example", ""},
		"https://tools.example/":        {"https://tools.example", ""},
		"http://tool.team1:8000/a/mcp/": {"http://tool.team1:8000", "/a/mcp/"},
		"https://tools.example/a%20b":   {"https://tools.example", "/a%20b"},
	} {
		p := proxyWith(t, config.Config{PublicURL: public}, new(recorder).ServeHTTP)

		assert.Equal(t, `Bearer realm="kagenti", resource_metadata="`+want.origin+metadataPrefix+want.path+`"`,
			p.send(requestText("POST /mcp")).header.Get("WWW-Authenticate"))
		assert.JSONEq(t, `{"resource": "`+public+`", "authorization_servers": ["https://issuer.example"], "bearer_methods_supported": ["header"]}`,
			p.send(requestText("GET "+metadataPrefix+want.path)).body)
	}
}

func TestAppKeepsItsOwnMetadataIfTheProxyHasNone(t *testing.T) {
	for name, c := range map[string]config.Config{
		"no public URL":         {OpenPaths: openPaths, Allow: scopedRules},
		"the cluster as issuer": {OpenPaths: openPaths, Allow: scopedRules, PublicURL: publicURL, Issuer: cluster},
	} {
		app := &recorder{}
		p := proxyWith(t, c, app.ServeHTTP)

		p.send(requestText("GET " + metadataPrefix + "/mcp"))

		assert.Len(t, app.take(), 1, name)
		assert.Equal(t, config.Challenge, p.send(requestText("POST /mcp")).header.Get("WWW-Authenticate"), name)
	}
}

func TestChallengesLeadToALogin(t *testing.T) {
	p := proxyWith(t, config.Config{PublicURL: publicURL, Allow: scopedRules}, new(recorder).ServeHTTP)
	const start = `Bearer realm="kagenti", resource_metadata="https://tools.example/.well-known/oauth-protected-resource/mcp", `

	for _, test := range []struct {
		header    string
		status    int
		challenge string
	}{
		{"X-Forwarded-Host: forged.example", 401, start + `scope="tools profile"`},
		{bearerWith(issuertest.Claims{"exp": 1}), 401,
			start + `scope="tools profile", error="invalid_token", error_description="the token has expired; get a new one"`},
		{bearer, 403, start + `scope="plans", error="insufficient_scope", error_description="the token must have the scopes plans"`},
		// No login could help this one.
		{bearerWith(issuertest.Claims{"azp": "another"}), 403, ""},
		{bearerWith(issuertest.Claims{"scope": "plans"}), 200, ""},
	} {
		reply := p.send(requestText("POST /mcp", test.header))

		assert.Equal(t, test.status, reply.status, test.challenge)
		assert.Equal(t, test.challenge, reply.header.Get("WWW-Authenticate"))
	}
}
