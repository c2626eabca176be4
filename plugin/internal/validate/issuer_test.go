package validate

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

const goodIssuer = "https://a.example/realms/a"

// withIssuer returns values with that issuer. Both other arguments are YAML fields, under auth and under defaults.
func withIssuer(issuer, auth, defaults string) string {
	return "defaults: {auth: {issuer: '" + issuer + "', " + auth + "}, " + defaults + "}\n"
}

// withProxySidecar returns sound values for that profile, with more fields under defaults.
func withProxySidecar(defaults string) string {
	return withIssuer(goodIssuer, "", "profile: proxy-sidecar, "+defaults)
}

var soundValues = withIssuer(goodIssuer, "", "")

func TestIssuerProblems(t *testing.T) {
	t.Parallel()
	const unlikely = "warning issuer-unlikely defaults.auth.issuer"
	const suggestion = "it is probably " + goodIssuer
	tests := []struct {
		name     string
		issuer   string
		want     string
		wantText string
	}{
		{name: "no scheme", issuer: "a.example", want: "error invalid-value defaults.auth.issuer", wantText: "https://"},
		{name: "a slash", issuer: goodIssuer + "/", want: unlikely, wantText: suggestion},
		{
			name:     "discovery",
			issuer:   goodIssuer + "/.well-known/openid-configuration",
			want:     unlikely,
			wantText: "discovery",
		},
		{
			name:     "an endpoint",
			issuer:   goodIssuer + "/protocol/openid-connect/token",
			want:     unlikely,
			wantText: "endpoints",
		},
		{name: "a query", issuer: goodIssuer + "?a=b", want: unlikely, wantText: "query"},
	}
	var cases []fixCase
	for _, test := range tests {
		cases = append(cases, fixCase{
			name:     test.name,
			faulty:   withIssuer(test.issuer, "", ""),
			fixed:    soundValues,
			want:     test.want,
			wantText: test.wantText,
		})
	}
	runFixCases(t, cases)
}

func TestRoutesInTheProxysSpelling(t *testing.T) {
	t.Parallel()
	route := func(fields string) string {
		return withIssuer(goodIssuer, "routes: [{host: tool, "+fields+"}]", "profile: proxy-sidecar")
	}
	runFixCases(t, []fixCase{
		{
			name:     "target_audience",
			faulty:   route("target_audience: tool"),
			fixed:    route("targetAudience: tool"),
			want:     "error unknown-value defaults.auth.routes.0.target_audience",
			wantText: "did you mean targetAudience?",
			fullRun:  true,
		},
		{
			name:     "token_url",
			faulty:   route("targetAudience: tool, token_url: 'https://a.example'"),
			fixed:    route("targetAudience: tool, tokenURL: 'https://a.example'"),
			want:     "error unknown-value defaults.auth.routes.0.token_url",
			wantText: "did you mean tokenURL?",
		},
		{
			name:     "passthrough",
			faulty:   route("passthrough: true"),
			fixed:    route("action: passthrough"),
			want:     "error unknown-value defaults.auth.routes.0.passthrough",
			wantText: "write action: passthrough",
		},
	})
}

func TestIssuersThatCannotWork(t *testing.T) {
	t.Parallel()
	unlikelyIssuer := func(name, issuer, wantText string) fixCase {
		return fixCase{
			name:     name,
			faulty:   withIssuer(issuer, "", ""),
			fixed:    soundValues,
			want:     "warning issuer-unlikely defaults.auth.issuer",
			wantText: wantText,
		}
	}
	runFixCases(t, []fixCase{
		unlikelyIssuer("the admin API", "https://a.example/admin/realms/b", "probably https://a.example/realms/b"),
		unlikelyIssuer("realm in the singular", "https://a.example/realm/b", "probably https://a.example/realms/b"),
		unlikelyIssuer("a variable", "https://a.example/realms/${REALM}", "nothing expands"),
		{
			name:     "the cluster by its name",
			faulty:   withIssuer("https://kubernetes.default.svc.cluster.local", "", ""),
			fixed:    withIssuer("", "", ""),
			want:     "warning issuer-unlikely defaults.auth.issuer",
			wantText: "any namespace",
		},
		{
			name:     "an issuer on loopback",
			faulty:   withIssuer("http://localhost:8080/realms/b", "", ""),
			fixed:    withIssuer("http://localhost:8080/realms/b", "jwksURL: 'http://keycloak.auth.svc/keys'", ""),
			want:     "warning issuer-unlikely defaults.auth.issuer",
			wantText: "is the Pod itself",
		},
	})
}

func TestTheBuiltinProfileTakesAnyIssuerOrNone(t *testing.T) {
	t.Parallel()
	assert.Empty(t, allFindings(t, "{}"))
	assert.Empty(t, findingsBeforeRendering(t, withIssuer("https://tenant.example/", "", "")))
}

func TestIssuersThatDependOnOtherSettings(t *testing.T) {
	t.Parallel()
	const sidecar = "profile: proxy-sidecar"
	runFixCases(t, []fixCase{
		{
			name:     "none for proxy-sidecar",
			faulty:   withIssuer("", "", sidecar+", overrides: [{name: inherits, namespaces: [a]}]"),
			fixed:    withProxySidecar(""),
			want:     "warning issuer-missing defaults.auth.issuer",
			wantText: "authbridge-config",
		},
		{
			name:     "none for proxy-sidecar in an override",
			faulty:   withOverride(sidecar),
			fixed:    withOverride(sidecar + ", auth: {issuer: '" + goodIssuer + "'}"),
			want:     "warning issuer-missing defaults.overrides.0.auth.issuer",
			wantText: "the proxy-sidecar profile",
		},
		{
			name:     "none with the operator's credentials",
			faulty:   withIssuer("", "operatorCredentials: true", ""),
			fixed:    withIssuer(goodIssuer, "operatorCredentials: true", ""),
			want:     "warning issuer-missing defaults.auth.issuer",
			wantText: "operatorCredentials",
		},
		{
			name:     "proxy-sidecar has no discovery",
			faulty:   withIssuer("https://a.example", "", sidecar),
			fixed:    withIssuer("https://a.example", "jwksURL: 'https://a.example/keys'", sidecar),
			want:     "warning issuer-unlikely defaults.auth.issuer",
			wantText: "Keycloak's path",
		},
	})
}
