package token

import (
	"context"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-jose/go-jose/v4/jwt"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kagenti/kagenti-webhook/crds/auth"
	"github.com/kagenti/kagenti-webhook/server/proxy/config"
	"github.com/kagenti/kagenti-webhook/server/proxy/issuertest"
	"github.com/kagenti/kagenti-webhook/server/proxy/keys"
)

// These tests run on synctest's clock, so a sleep takes no time.

const (
	issuerURL = "https://issuer.example"
	audience  = "team1/weather"
	// accepted stands for no refusal.
	accepted Reason = ""
)

type changes = issuertest.Claims

type fixture struct {
	*Verifier
	*issuertest.Issuer
	t *testing.T
}

// newFixture publishes the issuer's key, and the further keys.
func newFixture(t *testing.T, policy Policy, further ...jose.JSONWebKey) fixture {
	issuer := issuertest.New(issuerURL)
	keyring := keys.New(issuerURL, keys.Source{Fetch: func(context.Context) ([]jose.JSONWebKey, error) {
		key := issuer.Key()
		return append([]jose.JSONWebKey{key.Public()}, further...), nil
	}})
	go keyring.Run(t.Context())
	synctest.Wait()
	return fixture{Verifier: NewVerifier(keyring, []string{audience}, policy), Issuer: issuer, t: t}
}

func (f fixture) reasonFor(token string) Reason {
	if _, refusal := f.Verify(f.t.Context(), token); refusal != nil {
		return refusal.Reason
	}
	return accepted
}

func (f fixture) signedWith(algorithm jose.SignatureAlgorithm, key any) string {
	return issuertest.Sign(jose.SigningKey{Algorithm: algorithm, Key: key}, "JWT", f.Claims(audience, nil))
}

func (f fixture) ofType(typ jose.ContentType, claims changes) string {
	return issuertest.Sign(jose.SigningKey{Algorithm: jose.RS256, Key: f.Key()}, typ, f.Claims(audience, claims))
}

func in(duration time.Duration) int64 {
	return time.Now().Add(duration).Unix()
}

func encode(text string) string {
	return base64.RawURLEncoding.EncodeToString([]byte(text))
}

func TestClaims(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t, Policy{})
		for name, test := range map[string]struct {
			claims changes
			want   Reason
		}{
			"an access token":           {nil, accepted},
			"one audience as text":      {changes{"aud": audience}, accepted},
			"no typ claim":              {changes{"typ": nil}, accepted},
			"an old Keycloak's nonce":   {changes{"nonce": "n"}, accepted},
			"expired within the skew":   {changes{"exp": in(time.Second - ClockSkew)}, accepted},
			"early within the skew":     {changes{"nbf": in(ClockSkew), "iat": in(ClockSkew)}, accepted},
			"no exp":                    {changes{"exp": nil}, NoExpiry},
			"exp as text":               {changes{"exp": "never"}, Malformed},
			"exp in another case":       {changes{"exp": nil, "EXP": in(time.Hour)}, NoExpiry},
			"exp of zero":               {changes{"exp": 0}, Expired},
			"expired":                   {changes{"exp": in(-ClockSkew)}, Expired},
			"nbf in the future":         {changes{"nbf": in(ClockSkew + time.Second)}, NotYetValid},
			"iat in the future":         {changes{"iat": in(ClockSkew + time.Second)}, NotYetValid},
			"no iss":                    {changes{"iss": nil}, WrongIssuer},
			"iss with a slash":          {changes{"iss": issuerURL + "/"}, WrongIssuer},
			"no aud":                    {changes{"aud": nil}, WrongAudience},
			"an empty aud":              {changes{"aud": []string{}}, WrongAudience},
			"another agent":             {changes{"aud": audience + "-2"}, WrongAudience},
			"Keycloak's ID token":       {changes{"typ": "ID"}, WrongType},
			"Keycloak's logout token":   {changes{"typ": "Logout"}, WrongType},
			"Keycloak's refresh token":  {changes{"typ": "Refresh"}, WrongType},
			"Cognito's ID token":        {changes{"typ": nil, "token_use": "id"}, WrongType},
			"an ID token with a nonce":  {changes{"typ": nil, "nonce": "n"}, WrongType},
			"an ID token with a hash":   {changes{"typ": nil, "at_hash": "h"}, WrongType},
			"a logout token":            {changes{"typ": nil, "events": changes{"logout": changes{}}}, WrongType},
			"bound to a key":            {changes{"cnf": changes{"jkt": "thumbprint"}}, WrongType},
			"a line break in sub":       {changes{"sub": "alice\r\nX-Admin: true"}, Malformed},
			"a space that HTTP trims":   {changes{"azp": "planner "}, Malformed},
			"over the limit of a token": {changes{"groups": strings.Repeat("a", maxTokenSize)}, TooLarge},
		} {
			token := f.Token(audience, test.claims)
			assert.Equal(t, test.want, f.reasonFor(token), name)
			assert.Equal(t, test.want, f.reasonFor(token), "%s, a second time", name)
		}

		assert.Equal(t, accepted, f.reasonFor(f.ofType("at+jwt", changes{"typ": nil})))
		assert.Equal(t, WrongType, f.reasonFor(f.ofType("logout+jwt", changes{"typ": nil})))
	})
}

func TestSignatures(t *testing.T) {
	ecdsaKey, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	require.NoError(t, err)
	ed25519Public, ed25519Key, err := ed25519.GenerateKey(rand.Reader)
	require.NoError(t, err)

	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t, Policy{}, jose.JSONWebKey{Key: &ecdsaKey.PublicKey}, jose.JSONWebKey{Key: ed25519Public})
		key := f.Key()
		publicDER, err := x509.MarshalPKIXPublicKey(key.Public().Key)
		require.NoError(t, err)
		publicPEM := pem.EncodeToMemory(&pem.Block{Type: "PUBLIC KEY", Bytes: publicDER})
		forged := issuertest.New(issuerURL).Key()
		forged.KeyID = key.KeyID
		embedding, err := jose.NewSigner(jose.SigningKey{Algorithm: jose.RS256, Key: forged}, &jose.SignerOptions{EmbedJWK: true})
		require.NoError(t, err)
		withOwnKey, err := jwt.Signed(embedding).Claims(map[string]any(f.Claims(audience, nil))).Serialize()
		require.NoError(t, err)
		good := strings.Split(f.Token(audience, nil), ".")
		other := strings.Split(f.Token(audience, changes{"sub": "admin"}), ".")

		for name, test := range map[string]struct {
			token string
			want  Reason
		}{
			"ECDSA, with no alg or kid in the set": {f.signedWith(jose.ES256, ecdsaKey), accepted},
			"Ed25519":                              {f.signedWith(jose.EdDSA, ed25519Key), accepted},
			"alg none":                             {encode(`{"alg":"none"}`) + "." + good[1] + ".", UnsupportedAlgorithm},
			"HS256 with the public key as PEM":     {f.signedWith(jose.HS256, publicPEM), UnsupportedAlgorithm},
			"HS256 with the public key as DER":     {f.signedWith(jose.HS256, publicDER), UnsupportedAlgorithm},
			"no signature":                         {good[0] + "." + good[1] + ".", BadSignature},
			"another token's signature":            {good[0] + "." + other[1] + "." + good[2], BadSignature},
			"another key with the same kid":        {f.signedWith(jose.RS256, forged), BadSignature},
			"a key in its own header":              {withOwnKey, BadSignature},
			"another alg than the key's":           {f.signedWith(jose.PS256, key), BadSignature},
			"deeply nested JSON":                   {encode(`{"alg":"RS256","a":`+strings.Repeat("[", 5000)+strings.Repeat("]", 5000)+"}") + "." + good[1] + ".", BadSignature},
			"two parts":                            {good[0] + "." + good[1], Malformed},
			"an opaque token":                      {"2YotnFZFEjr1zCsicMWpAA", Malformed},
			"nothing":                              {"", Malformed},
		} {
			assert.Equal(t, test.want, f.reasonFor(test.token), name)
		}
	})
}

func TestCachedTokenExpires(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t, Policy{})
		token := f.Token(audience, changes{"exp": in(time.Minute)})
		require.Equal(t, accepted, f.reasonFor(token))
		require.Equal(t, 1, f.cache.Len())

		time.Sleep(time.Minute + ClockSkew)

		assert.Equal(t, Expired, f.reasonFor(token))
	})
}

func TestCachedTokenGoesWithItsKey(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t, Policy{})
		old := f.Token(audience, nil)
		require.Equal(t, accepted, f.reasonFor(old))
		time.Sleep(time.Minute)

		f.Rotate()

		assert.Equal(t, accepted, f.reasonFor(f.Token(audience, nil)), "the new key works at once")
		assert.Equal(t, BadSignature, f.reasonFor(old))
	})
}

func TestCachedTokenGoesWithItsAudience(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t, Policy{})
		token := f.Token(audience, nil)
		require.Equal(t, accepted, f.reasonFor(token))

		f.SetAudiences([]string{"another"})

		assert.Equal(t, WrongAudience, f.reasonFor(token))
	})
}

func TestCacheIsBounded(t *testing.T) {
	public, private, err := ed25519.GenerateKey(rand.Reader)
	require.NoError(t, err)
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t, Policy{}, jose.JSONWebKey{Key: public})
		require.Equal(t, accepted, f.reasonFor(f.Token(audience, changes{"scope": strings.Repeat("a", maxCachedClaimsSize)})))
		assert.Zero(t, f.cache.Len())

		for range cachedTokens + 1 {
			require.Equal(t, accepted, f.reasonFor(f.signedWith(jose.EdDSA, private)))
		}
		assert.Equal(t, cachedTokens, f.cache.Len())
	})
}

func TestOnlyTheNamespacesServiceAccountsMayCall(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t, Policy{ClusterNamespace: "team1"})
		for subject, want := range map[string]Reason{
			"system:serviceaccount:team1:planner":  accepted,
			"system:serviceaccount:team2:planner":  CallerNotAllowed,
			"system:serviceaccount:team10:planner": CallerNotAllowed,
			"system:serviceaccount:team2:team1":    CallerNotAllowed,
			"":                                     CallerNotAllowed,
		} {
			assert.Equal(t, want, f.reasonFor(f.Token(audience, changes{"sub": subject})), subject)
		}
	})
}

func TestCaller(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t, Policy{})
		for want, claims := range map[Caller]changes{
			{Subject: "alice", Client: "planner", Scopes: "openid profile"}: nil,
			{Subject: "alice", Client: "cli", Scopes: "read write"}: {
				"azp": nil, "client_id": "cli", "scope": nil, "scp": []string{"read", "write"},
			},
			{}: {"sub": nil, "azp": nil, "scope": nil},
		} {
			caller, refusal := f.Verify(t.Context(), f.Token(audience, claims))
			require.Nil(t, refusal)
			assert.Equal(t, want, caller)
		}
	})
}

func TestNothingPassesWithoutKeys(t *testing.T) {
	verifier := NewVerifier(keys.New(issuerURL), []string{audience}, Policy{})

	_, refusal := verifier.Verify(t.Context(), issuertest.New(issuerURL).Token(audience, nil))

	require.NotNil(t, refusal)
	assert.Equal(t, NoKeys, refusal.Reason)
}

func TestStatusCountsTokensAndNotDenials(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t, Policy{Rules: []auth.Rule{{Subjects: list{"alice"}}}})
		alice := f.Token(audience, nil)
		bob := f.Token(audience, changes{"sub": "bob"})

		for _, token := range []string{alice, alice, bob, f.Token("another", nil), "opaque", "opaque", ""} {
			f.reasonFor(token)
		}

		assert.Equal(t, config.TokenStatus{Valid: 3, Forbidden: 1, Refused: map[string]uint64{"wrong-audience": 1, "malformed-token": 2}}, f.Status())
	})
}

func TestOtherIssuerNeedsOurSignatureAndCausesNoFetch(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t, Policy{})
		stranger := issuertest.New("https://stranger.example")
		public := f.Token(audience, changes{"iss": "https://public.example"})
		long := f.Token(audience, changes{"iss": "a" + strings.Repeat("é", 200)})
		withoutIssuer := f.Token(audience, changes{"iss": nil})
		before := f.keyring.Current()
		// From here on, a fetch would change the keys.
		f.Rotate()
		time.Sleep(time.Minute)

		for i, step := range []struct{ token, want string }{
			{stranger.Token(audience, nil), ""},
			{public, "https://public.example"},
			{stranger.Token(audience, nil), "https://public.example"},
			{withoutIssuer, "https://public.example"},
			{long, "a" + strings.Repeat("é", 99)},
		} {
			assert.Equal(t, WrongIssuer, f.reasonFor(step.token), i)
			assert.Equal(t, step.want, f.Status().OtherIssuer, i)
		}
		synctest.Wait()
		assert.Same(t, before, f.keyring.Current())
	})
}
