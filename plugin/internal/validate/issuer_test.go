package validate

import "testing"

const goodIssuer = "https://a.example/realms/a"

// withIssuer returns values with that issuer. Both other arguments are YAML fields, under auth and under defaults.
func withIssuer(issuer, auth, defaults string) string {
	return "defaults: {auth: {issuer: '" + issuer + "', " + auth + "}, " + defaults + "}\n"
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
		{name: "missing", want: "warning issuer-missing defaults.auth.issuer", wantText: "authbridge-config"},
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
		return withIssuer(goodIssuer, "routes: [{host: tool, "+fields+"}]", "")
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
			name:     "an issuer on loopback",
			faulty:   withIssuer("http://localhost:8080/realms/b", "", ""),
			fixed:    withIssuer("http://localhost:8080/realms/b", "jwksURL: 'http://keycloak.auth.svc/keys'", ""),
			want:     "warning issuer-unlikely defaults.auth.issuer",
			wantText: "is the Pod itself",
		},
	})
}
