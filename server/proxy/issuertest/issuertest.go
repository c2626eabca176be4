// Package issuertest is an OpenID issuer for tests and benchmarks.
package issuertest

import (
	"crypto/rand"
	"crypto/rsa"
	"encoding/json"
	"maps"
	"net/http"
	"strings"
	"sync/atomic"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-jose/go-jose/v4/jwt"

	"github.com/kagenti/kagenti-webhook/server/proxy/config"
)

// Claims is the payload of a token.
type Claims map[string]any

// Issuer signs tokens, and serves its discovery document and its key as a Keycloak realm does.
// It is safe for concurrent use.
type Issuer struct {
	// URL is the iss claim. The handler must be reachable there.
	URL string

	key atomic.Pointer[jose.JSONWebKey]
}

// New returns an issuer with a new RSA key.
func New(url string) *Issuer {
	issuer := &Issuer{URL: url}
	issuer.Rotate()
	return issuer
}

// Rotate withdraws the key, and signs with a new one from now on.
func (i *Issuer) Rotate() {
	private := must(rsa.GenerateKey(rand.Reader, 2048))
	i.key.Store(&jose.JSONWebKey{Key: private, KeyID: rand.Text(), Algorithm: string(jose.RS256), Use: "sig"})
}

// Key returns the private key.
func (i *Issuer) Key() jose.JSONWebKey {
	return *i.key.Load()
}

// Claims returns those of a Keycloak access token that lasts an hour. A nil among the changes removes that claim.
func (i *Issuer) Claims(audience string, changes Claims) Claims {
	now := time.Now()
	claims := Claims{
		"exp":                now.Add(time.Hour).Unix(),
		"iat":                now.Unix(),
		"jti":                rand.Text(),
		"iss":                i.URL,
		"aud":                []string{audience, "account"},
		"sub":                "alice",
		"typ":                "Bearer",
		"azp":                "planner",
		"sid":                rand.Text(),
		"acr":                "1",
		"realm_access":       Claims{"roles": []string{"offline_access", "uma_authorization"}},
		"resource_access":    Claims{"account": Claims{"roles": []string{"manage-account", "view-profile"}}},
		"scope":              "openid profile",
		"email_verified":     true,
		"preferred_username": "alice",
	}
	maps.Copy(claims, changes)
	maps.DeleteFunc(claims, func(_ string, value any) bool { return value == nil })
	return claims
}

// Token returns a signed token with those claims.
func (i *Issuer) Token(audience string, changes Claims) string {
	return Sign(jose.SigningKey{Algorithm: jose.RS256, Key: i.Key()}, "JWT", i.Claims(audience, changes))
}

// Sign returns a token with any key, typ header and claims.
func Sign(key jose.SigningKey, typ jose.ContentType, claims Claims) string {
	signer := must(jose.NewSigner(key, new(jose.SignerOptions).WithType(typ)))
	return must(jwt.Signed(signer).Claims(map[string]any(claims)).Serialize())
}

// ServeHTTP goes by the end of the path, so that URL may have any path.
func (i *Issuer) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var document any
	switch {
	case strings.HasSuffix(r.URL.Path, "/.well-known/openid-configuration"):
		document = map[string]any{
			"issuer":                                i.URL,
			"authorization_endpoint":                i.URL + "/protocol/openid-connect/auth",
			"token_endpoint":                        i.URL + "/protocol/openid-connect/token",
			"jwks_uri":                              i.URL + config.KeycloakKeysPath,
			"response_types_supported":              []string{"code"},
			"subject_types_supported":               []string{"public"},
			"id_token_signing_alg_values_supported": []string{string(jose.RS256)},
		}
	case strings.HasSuffix(r.URL.Path, config.KeycloakKeysPath):
		document = jose.JSONWebKeySet{Keys: []jose.JSONWebKey{i.key.Load().Public()}}
	default:
		http.NotFound(w, r)
		return
	}
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(document) // The caller may have gone.
}

// must is for steps that fail only through a mistake in a test.
func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
