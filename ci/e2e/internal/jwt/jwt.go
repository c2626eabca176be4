// Package jwt signs and verifies RS256 tokens, for the test issuer, the proxy's double and the tests.
package jwt

import (
	"crypto/rand"
	"crypto/rsa"
	"net/http"
	"strings"

	"github.com/go-jose/go-jose/v4"
	josejwt "github.com/go-jose/go-jose/v4/jwt"
)

const (
	keyID   = "test"
	keyBits = 2048
)

// Claims are the contents of a token.
type Claims struct {
	Issuer   string           `json:"iss"`
	Subject  string           `json:"sub"`
	Audience josejwt.Audience `json:"aud"`
	// Expiry is in seconds since 1970.
	Expiry int64 `json:"exp"`
	// Client and Scope are set in a token that a client got by an exchange.
	Client string `json:"azp,omitempty"`
	Scope  string `json:"scope,omitempty"`
}

// KeySet is a JWKS document.
type KeySet jose.JSONWebKeySet

// Signer holds a private key.
type Signer struct {
	key jose.JSONWebKey
}

// NewSigner generates a key.
func NewSigner() (*Signer, error) {
	key, err := rsa.GenerateKey(rand.Reader, keyBits)
	if err != nil {
		return nil, err
	}
	return &Signer{key: jose.JSONWebKey{Key: key, KeyID: keyID, Algorithm: string(jose.RS256)}}, nil
}

// KeySet returns the document that verifies the signer's tokens.
func (s *Signer) KeySet() KeySet {
	return KeySet{Keys: []jose.JSONWebKey{s.key.Public()}}
}

// Sign returns a token with those claims.
func (s *Signer) Sign(claims Claims) (string, error) {
	signer, err := jose.NewSigner(jose.SigningKey{Algorithm: jose.RS256, Key: s.key}, nil)
	if err != nil {
		return "", err
	}
	return josejwt.Signed(signer).Claims(claims).Serialize()
}

// Verify checks a token's signature, issuer, audience and expiry, and returns its claims.
func (set KeySet) Verify(token, issuer, audience string) (Claims, error) {
	parsed, err := josejwt.ParseSigned(token, []jose.SignatureAlgorithm{jose.RS256})
	if err != nil {
		return Claims{}, err
	}
	var claims Claims
	var registered josejwt.Claims
	if err := parsed.Claims(jose.JSONWebKeySet(set), &claims, &registered); err != nil {
		return Claims{}, err
	}
	return claims, registered.Validate(josejwt.Expected{Issuer: issuer, AnyAudience: []string{audience}})
}

// FromRequest returns the bearer token of a request, or "" if it has none.
func FromRequest(request *http.Request) string {
	token, isBearer := strings.CutPrefix(request.Header.Get("Authorization"), "Bearer ")
	if !isBearer {
		return ""
	}
	return token
}

// SetOnRequest makes the token a request's bearer token. It does nothing with an empty one.
func SetOnRequest(request *http.Request, token string) {
	if token != "" {
		request.Header.Set("Authorization", "Bearer "+token)
	}
}
