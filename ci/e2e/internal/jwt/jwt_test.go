package jwt

import (
	"encoding/base64"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestVerify(t *testing.T) {
	signer, err := NewSigner()
	require.NoError(t, err)
	sign := func(claims Claims) string {
		token, err := signer.Sign(claims)
		require.NoError(t, err)
		return token
	}
	later := time.Now().Add(time.Hour).Unix()
	// Kubernetes can name several audiences in one token.
	valid := Claims{Issuer: "issuer", Subject: "user", Audience: []string{"tool", "agent"}, Expiry: later}

	claims, err := signer.KeySet().Verify(sign(valid), "issuer", "agent")
	require.NoError(t, err)
	assert.Equal(t, valid, claims)

	signChanged := func(change func(*Claims)) string {
		changed := valid
		change(&changed)
		return sign(changed)
	}
	parts := strings.Split(sign(valid), ".")
	adminParts := strings.Split(signChanged(func(c *Claims) { c.Subject = "admin" }), ".")
	unsignedHeader := base64.RawURLEncoding.EncodeToString([]byte(`{"alg":"none","kid":"test"}`))
	tests := []struct {
		name  string
		token string
		want  string
	}{
		{name: "empty", token: "", want: "three parts"},
		{name: "not base64", token: "!.!.!", want: "illegal base64"},
		{name: "changed claims", token: parts[0] + "." + adminParts[1] + "." + parts[2], want: "cryptographic primitive"},
		{name: "unsigned", token: unsignedHeader + "." + parts[1] + ".", want: `algorithm "none"`},
		{name: "other issuer", token: signChanged(func(c *Claims) { c.Issuer = "x" }), want: "issuer"},
		{name: "other audience", token: signChanged(func(c *Claims) { c.Audience = []string{"x"} }), want: "audience"},
		{name: "expired", token: signChanged(func(c *Claims) { c.Expiry = 1 }), want: "expired"},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			_, err := signer.KeySet().Verify(test.token, "issuer", "agent")
			assert.ErrorContains(t, err, test.want)
		})
	}
}

func TestBearerTokens(t *testing.T) {
	request := httptest.NewRequest(http.MethodGet, "/", nil)
	SetOnRequest(request, "")
	assert.Empty(t, request.Header)

	SetOnRequest(request, "token")
	assert.Equal(t, "token", FromRequest(request))

	request.SetBasicAuth("user", "password")
	assert.Empty(t, FromRequest(request))
}
