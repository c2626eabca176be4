package validate

import "testing"

func TestProxySidecarValuesThatCannotWork(t *testing.T) {
	t.Parallel()
	unlikelyIssuer := func(name, issuer, wantText string) fixCase {
		return fixCase{
			name:     name,
			faulty:   withIssuer(issuer, "", ""),
			fixed:    soundProxySidecar,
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
		{
			name:     "the redirect's image as the proxy",
			faulty:   withIssuer(goodIssuer, "", "images: {authbridgeProxy: 'a.example/proxy-init:v0.6.0'}"),
			fixed:    soundProxySidecar,
			want:     "error invalid-value defaults.images.authbridgeProxy",
			wantText: "other container",
		},
		{
			name:     "strict mTLS with SPIRE forbidden",
			faulty:   withIssuer(goodIssuer, "mtls: strict", "") + "\nfeatureGates: {spiffeHelper: false}",
			fixed:    withIssuer(goodIssuer, "mtls: strict", ""),
			want:     "error invalid-value defaults.auth.mtls",
			wantText: "every agent Pod is refused",
		},
	})
}
