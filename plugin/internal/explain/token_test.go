package explain

import (
	"crypto/rand"
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"github.com/kagenti/kagenti-webhook/crds/auth"
	proxyconfig "github.com/kagenti/kagenti-webhook/server/proxy/config"
	"github.com/kagenti/kagenti-webhook/server/proxy/issuertest"
)

const (
	tokenIssuer   = "https://issuer.example"
	tokenAudience = "team1/weather"
)

// assertHidesToken looks for any 12 characters of the token in a row.
func assertHidesToken(t *testing.T, token, output string) {
	t.Helper()
	for i := range len(token) - 11 {
		require.NotContains(t, output, token[i:i+12])
	}
}

func TestReadTokenTakesItAsPeopleSaveIt(t *testing.T) {
	token := issuertest.New(tokenIssuer).Token(tokenAudience, nil)
	answer := `{"access_token":"` + token + `","refresh_token":"other","token_type":"Bearer"}`
	wrap := func(text string) string { return regexp.MustCompile(`.{80}`).ReplaceAllString(text, "$0\r\n") }
	utf16 := func(order unicode.Endianness, text string) string {
		encoded, err := unicode.UTF16(order, unicode.UseBOM).NewEncoder().String(text)
		require.NoError(t, err)
		return encoded
	}

	for name, saved := range map[string]string{
		"clean":                token,
		"a newline":            token + "\n",
		"CRLF and spaces":      "  " + token + " \r\n\r\n",
		"double quotes":        `"` + token + "\"\n",
		"single quotes":        "'" + token + "'",
		"a word processor's":   "“" + token + "”",
		"a byte order mark":    "\ufeff" + token,
		"UTF-16":               utf16(unicode.LittleEndian, token+"\r\n"),
		"big-endian UTF-16":    utf16(unicode.BigEndian, token),
		"the scheme":           "bearer  " + token,
		"the header":           "Authorization: Bearer " + token + "\r\n",
		"the header in quotes": `"Authorization: Bearer ` + token + `"`,
		"quotes in the header": `Authorization: "Bearer ` + token + `"`,
		"wrapped":              wrap("Bearer " + token),
		"an answer":            answer,
		"an indented answer":   "{\n  \"access_token\": \"" + token + "\"\n}\n",
		"everything":           utf16(unicode.LittleEndian, wrap(answer)+"\r\n"),
		"at the limit":         token + strings.Repeat(" ", MaxTokenFileSize-len(token)),
	} {
		got, err := ReadToken(strings.NewReader(saved))
		require.NoError(t, err, name)
		assert.Equal(t, token, got, name)
	}
}

func TestReadTokenNamesTheFixAndNotTheToken(t *testing.T) {
	token := issuertest.New(tokenIssuer).Token(tokenAudience, nil)
	for saved, want := range map[string]string{
		"":                                    "has no token; check",
		"\ufeff\r\n":                          "has no token; check",
		"Authorization: Bearer \n":            "has no token; check",
		"null\n":                              "has no token; check",
		`{"id_token": "` + token + `"}`:       "JSON without access_token; save",
		`{"access_token": "` + token:          "whole JSON answer; save",
		`{"access_token": ["` + token + `"]}`: "whole JSON answer; save",
		strings.ReplaceAll(token, "", "\x00"): "characters that no token has; save",
		`// a {"access_token": "a"}`:          "characters that no token has; save",
		token[:40] + "…":                      "characters that no token has; save",
		strings.Repeat(token, 1000):           "over the limit of 256 KiB; save",
	} {
		got, err := ReadToken(strings.NewReader(saved))
		require.ErrorContains(t, err, want)
		assertHidesToken(t, token, got+err.Error())
	}

	_, err := ReadToken(rand.Reader)
	assert.ErrorContains(t, err, "over the limit", "input without an end")
}

// runningProxy has the issuer's keys as a proxy gets them, in JSON.
func runningProxy(t *testing.T, issuer *issuertest.Issuer) TokenProxy {
	answer := httptest.NewRecorder()
	issuer.ServeHTTP(answer, httptest.NewRequest(http.MethodGet, proxyconfig.KeycloakKeysPath, nil))
	proxy := TokenProxy{
		Config: &proxyconfig.Config{Issuer: proxyconfig.Issuer{URL: tokenIssuer}, Audiences: []string{tokenAudience}},
		Status: &proxyconfig.Status{Issuer: tokenIssuer, Audiences: []string{tokenAudience, "client"}, Keys: 1, KeysAgeSeconds: 60},
	}
	require.NoError(t, json.Unmarshal(answer.Body.Bytes(), &proxy.Keys))
	return proxy
}

func TestCheckToken(t *testing.T) {
	type claims = issuertest.Claims
	issuer := issuertest.New(tokenIssuer)
	stranger := issuertest.New(tokenIssuer)
	with := func(changes claims) string { return issuer.Token(tokenAudience, changes) }
	good := with(nil)
	hourAgo := time.Now().Add(-time.Hour).Unix()

	stopped := func(p *TokenProxy) { p.Status, p.Keys = nil, nil }
	ofPlatform := func(knownIssuer string) func(*TokenProxy) {
		return func(p *TokenProxy) {
			stopped(p)
			p.Config.Issuer = proxyconfig.Issuer{FromNamespace: true}
			p.Config.ClientIDFile = "/shared/client-id.txt"
			p.Issuer = knownIssuer
		}
	}
	allow := func(rules ...auth.Rule) func(*TokenProxy) {
		return func(p *TokenProxy) { p.Config.Allow = append([]auth.Rule{}, rules...) }
	}

	for name, test := range map[string]struct {
		token  string
		change func(*TokenProxy)
		// want is the verdict and the reason, and text is in a check or in the fix.
		want, text string
	}{
		"a good token":  {good, nil, "accepted", `pass issuer: the token has iss "https://issuer.example"; the proxy wants "https://issuer.example"`},
		"the client ID": {with(claims{"aud": "client"}), nil, "accepted", `aud "client"; the proxy wants "team1/weather" or "client"`},

		"opaque":          {"2YotnFZFEjr1zCsicMWpAA", nil, "refused malformed-token", "unknown audience: not checked"},
		"too large":       {with(claims{"a": strings.Repeat("a", 16<<10)}), nil, "refused token-too-large", "at most 16384 bytes"},
		"a refresh token": {issuertest.Sign(jose.SigningKey{Algorithm: jose.HS256, Key: make([]byte, 32)}, "JWT", claims{}), nil, "refused unsupported-algorithm", `alg "HS256"; the proxy wants one of RS256`},
		"an ID token":     {with(claims{"typ": "ID"}), nil, "refused wrong-token-type", `"typ=ID"`},
		"no expiry":       {with(claims{"exp": nil}), nil, "refused no-expiry", "stop required claims: the token has no exp"},
		"expired":         {with(claims{"exp": 60}), nil, "refused expired", `exp "1970-01-01T00:01:00Z", no nbf`},
		"two faults":      {with(claims{"exp": 60, "aud": "a"}), nil, "refused expired", `stop audience: the token has aud "a"`},
		"an escape code":  {with(claims{"aud": "\x1b[2J"}), nil, "refused wrong-audience", `aud "\x1b[2J"`},
		"a public name":   {with(claims{"iss": "https://public.example"}), nil, "refused wrong-issuer", "put that into defaults.auth.issuer"},
		"another issuer":  {stranger.Token(tokenAudience, claims{"iss": "https://a.example"}), nil, "refused wrong-issuer", "fix: get a token from"},

		"a changed signature":        {good[:len(good)-8] + "AAAAAAAA", nil, "refused bad-signature", "none of them signed it"},
		"a key that was withdrawn":   {stranger.Token(tokenAudience, claims{"iat": hourAgo}), nil, "refused bad-signature", "none of them signed it"},
		"a key newer than the fetch": {stranger.Token(tokenAudience, nil), nil, "unknown", "fix: check again in two minutes"},
		"a proxy without keys":       {good, func(p *TokenProxy) { p.Status.Keys, p.Keys = 0, nil }, "refused no-keys", "unknown signature: not verified"},
		"keys that were not read":    {good, func(p *TokenProxy) { p.Keys = nil }, "unknown", "unknown signature: not verified"},

		"no proxy":               {good, stopped, "unknown", "unknown signature: not verified"},
		"no proxy, and a fault":  {with(claims{"aud": "client"}), stopped, "refused wrong-audience", "stop audience"},
		"an unknown issuer":      {good, ofPlatform(""), "unknown", "unknown issuer: the token has iss"},
		"a known issuer":         {good, ofPlatform(tokenIssuer), "unknown", "pass issuer"},
		"not the known issuer":   {good, ofPlatform("https://a.example"), "refused wrong-issuer", "ISSUER in the ConfigMap authbridge-config"},
		"perhaps the client ID":  {with(claims{"aud": "client"}), ofPlatform(""), "unknown", "unknown audience"},
		"not even the client ID": {with(claims{"aud": nil}), ofPlatform(""), "refused wrong-audience", "the token has no aud"},

		"nobody":  {good, allow(), "refused caller-not-allowed", "admits nobody"},
		"a rule":  {good, allow(auth.Rule{Clients: []string{"planner"}}), "accepted", `pass rules: allow[0].clients wants "planner"`},
		"a scope": {good, allow(auth.Rule{Scopes: []string{"a", "b"}}), "refused insufficient-scope", `wants "a" and "b", and the token has "openid", "profile"`},
		"no rule": {
			good, allow(auth.Rule{Clients: []string{"a", "b"}}, auth.Rule{Claims: map[string][]string{"team": {"c"}}}), "refused caller-not-allowed",
			`allow[0].clients wants "a" or "b", and the token has "planner"; allow[1].claims.team wants "c", and the token has none`,
		},
		"another namespace": {
			with(claims{"sub": "system:serviceaccount:team2:a"}),
			func(p *TokenProxy) {
				p.Config.Issuer = proxyconfig.Issuer{Cluster: &proxyconfig.Cluster{Namespace: "team1"}}
			},
			"refused caller-not-allowed", `wants "team1/*", and the token has "system:serviceaccount:team2:a"`,
		},
	} {
		t.Run(name, func(t *testing.T) {
			proxy := runningProxy(t, issuer)
			if test.change != nil {
				test.change(&proxy)
			}

			verdict := CheckToken(test.token, proxy, time.Now())

			text := "fix: " + verdict.Fix
			for _, step := range verdict.Checks {
				text += "\n" + string(step.Verdict) + " " + step.Name + ": " + step.Detail
			}
			t.Log(text)
			assert.Equal(t, test.want, strings.TrimSpace(string(verdict.Verdict)+" "+string(verdict.Reason)))
			assert.Contains(t, text, test.text)
			assert.Equal(t, strings.Contains(text, "pass signature"), verdict.SignatureVerified)
			assert.Equal(t, test.want == "accepted", verdict.Fix == "")
			assertHidesToken(t, test.token, text)
		})
	}
}
