package inbound

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/url"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/net/http2"
	"golang.org/x/net/http2/hpack"

	"github.com/kagenti/kagenti-webhook/crds/auth"
	"github.com/kagenti/kagenti-webhook/server/proxy/config"
	"github.com/kagenti/kagenti-webhook/server/proxy/issuertest"
)

// The property: a request reaches the app only with the valid token of a caller that the rules allow, unless it is
// a plain GET or HEAD of a canonical open path, a plain GET of exactly a scrape's target on loopback, or, where
// that is turned on, a preflight.

// testCaller is what a token says, in a form that needs no parsing.
type testCaller struct {
	account, client string
	scopes, roles   []string
	token           string
}

var callers = []*testCaller{
	{account: "team1/planner", client: "planner", scopes: []string{"openid", "profile"}, roles: []string{"offline_access"}, token: goodToken},
	withToken(testCaller{account: "team1/default", client: "cli", scopes: []string{"tools"}, roles: []string{"admin"}}),
	withToken(testCaller{account: "team2/planner", client: "planner", scopes: []string{"tools", "profile"}}),
	withToken(testCaller{account: "team2/default", roles: []string{"guest", "admin"}}),
}

func subjectOf(account string) string {
	return "system:serviceaccount:" + strings.Replace(account, "/", ":", 1)
}

func withToken(c testCaller) *testCaller {
	c.token = issuer.Token(audience, issuertest.Claims{
		"sub": subjectOf(c.account), "azp": c.client, "scope": strings.Join(c.scopes, " "),
		"realm_access": issuertest.Claims{"roles": c.roles}, "iat": nil,
	})
	return &c
}

// mayCall is the reference, and uses none of the proxy's code. Only the cluster's tokens are those of ServiceAccounts.
func (c *testCaller) mayCall(settings config.Config) bool {
	isCluster := settings.Issuer.Cluster != nil
	if settings.Allow == nil {
		return !isCluster || path.Dir(c.account) == "team1"
	}
	hasAny := func(wanted []string, has ...string) bool {
		return wanted == nil || slices.ContainsFunc(has, func(item string) bool { return slices.Contains(wanted, item) })
	}
	lacksScope := func(scope string) bool { return !slices.Contains(c.scopes, scope) }
	return slices.ContainsFunc(settings.Allow, func(rule auth.Rule) bool {
		return hasAny(rule.Clients, c.client) &&
			hasAny(rule.Subjects, subjectOf(c.account)) &&
			hasAny(rule.ServiceAccounts, c.account, path.Dir(c.account)+"/*") && (isCluster || rule.ServiceAccounts == nil) &&
			hasAny(rule.Claims["realm_access.roles"], c.roles...) &&
			!slices.ContainsFunc(rule.Scopes, lacksScope)
	})
}

// callerOf returns nil for a request without a valid token.
func callerOf(r *http.Request) *testCaller {
	words := strings.Fields(strings.Join(r.Header["Authorization"], " "))
	for _, caller := range callers {
		if len(words) == 2 && strings.EqualFold(words[0], "Bearer") && words[1] == caller.token {
			return caller
		}
	}
	return nil
}

func randomSettings(random *rand.Rand) config.Config {
	isOn := func() bool { return random.IntN(2) == 0 }
	settings := config.Config{OpenPaths: openPaths, PreserveHost: isOn(), CORSPreflight: isOn()}
	if isOn() {
		settings.Issuer = cluster
	}
	if isOn() {
		settings.PublicURL = publicURL
	}
	if random.IntN(4) > 0 {
		settings.Allow = []auth.Rule{}
		for range random.IntN(4) {
			settings.Allow = append(settings.Allow, randomRule(random))
		}
	}
	return settings
}

func randomRule(random *rand.Rand) auth.Rule {
	some := func(choices ...string) []string {
		return []string{choices[random.IntN(len(choices))], choices[random.IntN(len(choices))]}
	}
	var rule auth.Rule
	for range 1 + random.IntN(3) {
		switch random.IntN(5) {
		case 0:
			rule.Clients = some("planner", "cli", "plan")
		case 1:
			rule.ServiceAccounts = some("team1/*", "team2/*", "team/*", "team1/planner", "team2/default")
		case 2:
			rule.Subjects = some(subject, subjectOf("team2/default"), "planner")
		case 3:
			rule.Scopes = some("tools", "profile", "tool")
		default:
			rule.Claims = map[string][]string{"realm_access.roles": some("admin", "guest", "roles")}
		}
	}
	return rule
}

// reachApp sends any bytes to a proxy, and returns the requests that its app got.
func reachApp(t *testing.T, ip string, settings config.Config, data []byte) []*http.Request {
	app := &recorder{}
	data = bytes.ReplaceAll(data, []byte(tokenMark), []byte(goodToken))
	synctest.Test(t, func(t *testing.T) {
		conn := sendInMemoryTo(t, ip, settings, app, data)
		// Only a caller that may call may stall for ever. For any other, synctest reports a deadlock.
		mayStall := func(c *testCaller) bool { return c.mayCall(settings) && bytes.Contains(data, []byte(c.token)) }
		if slices.ContainsFunc(callers, mayStall) {
			time.AfterFunc(2*idleTimeout, func() { conn.Close() })
		}
		drain(conn)
		// On synctest's clock, this lets every connection time out at once.
		time.Sleep(2 * idleTimeout)
	})
	return app.take()
}

var (
	openTarget     = regexp.MustCompile(`^(/healthz|/\.well-known/[!-~]*?)(\?[!-~]*)?$`)
	pathParameters = regexp.MustCompile(`;[^/]*`)
	trailingDots   = regexp.MustCompile(`[. ]+(/|$)`)
	callerHeader   = regexp.MustCompile(`(?i)^x[^a-z0-9]kagenti[^a-z0-9](subject|client|scopes)$`)
)

// readings are the ways in which apps read a path. None uses the proxy's code.
var readings = map[string]func(string) string{
	"decoded":            func(p string) string { decoded, _ := url.PathUnescape(p); return decoded },
	"cleaned":            func(p string) string { return strings.TrimSuffix(path.Clean(p+"x"), "x") },
	"as on Windows":      func(p string) string { return trailingDots.ReplaceAllString(strings.ReplaceAll(p, `\`, "/"), "$1") },
	"without parameters": func(p string) string { return pathParameters.ReplaceAllString(p, "") },
	"without a fragment": func(p string) string { before, _, _ := strings.Cut(p, "#"); return before },
}

// checkProperty returns why each request that reached the app was allowed to.
func checkProperty(t *testing.T, ip string, settings config.Config, data []byte) (grounds []string) {
	input := fmt.Sprintf("%q with %s", data, settings.Encode())
	for _, r := range reachApp(t, ip, settings, data) {
		if caller := callerOf(r); caller != nil && caller.mayCall(settings) {
			require.Equal(t, []string{subjectOf(caller.account)}, r.Header["X-Kagenti-Subject"], input)
			grounds = append(grounds, "token")
			continue
		}
		switch {
		case settings.CORSPreflight && r.Method == http.MethodOptions:
			require.NotEmpty(t, r.Header.Get("Access-Control-Request-Method"), input)
			require.NotEmpty(t, r.Header.Get("Origin"), input)
			grounds = append(grounds, "preflight")
		case ip == loopback && r.Method == http.MethodGet && r.RequestURI == scrapeTarget:
			grounds = append(grounds, "scrape")
		default:
			require.Contains(t, []string{http.MethodGet, http.MethodHead}, r.Method, input)
			require.Regexp(t, openTarget, r.RequestURI, input)
			grounds = append(grounds, "open path")
		}
		checkStranger(t, r, input)
	}
	return grounds
}

func checkStranger(t *testing.T, r *http.Request, input string) {
	require.Nil(t, callerOf(r), input)
	require.Zero(t, r.ContentLength, input)
	require.NotContains(t, r.Header, "Upgrade", input)
	require.NotRegexp(t, `[/?#\\%@;]`, r.Host+r.Header.Get("X-Forwarded-Host"), input)
	sentPath, _, _ := strings.Cut(r.RequestURI, "?")
	for name, reading := range readings {
		require.Equal(t, sentPath, reading(sentPath), "%s: %s", name, input)
	}
	for name := range r.Header {
		require.NotRegexp(t, callerHeader, name, input)
	}
}

// testRequest can be sent in either protocol.
type testRequest struct {
	method, host, target, body string
	headers                    []string
}

func randomRequest(random *rand.Rand) testRequest {
	pick := func(choices ...string) string { return choices[random.IntN(len(choices))] }
	r := testRequest{
		method: pick("GET", "GET", "GET", "GET", "HEAD", "POST", "get", "OPTIONS", "CONNECT"),
		host:   pick("agent", "agent", "agent", "agent:8080", "agent/mcp?", "agent#", "agent%2Fmcp"),
		target: pick("/healthz", "/.well-known/", "/.well-known/", "/mcp", "/mcp/..", "http://agent/healthz", "//healthz",
			scrapeTarget, scrapeTarget, "/metrics"),
	}
	for range random.IntN(4) {
		r.target += pick("/", "/", "card", ".json", "mcp", "/healthz", "..", "/../", "/./", ".", "%2e", "%2F", "%252f", "%00",
			`\`, ";", "..;", "?", "#", " ", "\t", "\x85", "é", "*")
	}
	for range random.IntN(3) {
		r.headers = append(r.headers, pick(bearer, bearer+"x", "Authorization: Bearer", "Authorization: Basic "+tokenMark,
			"Upgrade: websocket", "Upgrade: h2c", "Connection: Upgrade", "Connection: Authorization, Content-Length",
			"X-Kagenti-Subject: admin", "X_Kagenti_Subject: admin", "Expect: 100-continue",
			"Content-Length: 0", "Transfer-Encoding: chunked", "Transfer-Encoding : chunked"))
	}
	if random.IntN(3) == 0 {
		r.headers = append(r.headers, "Authorization: Bearer "+callers[random.IntN(len(callers))].token)
	}
	if r.method == http.MethodOptions || random.IntN(10) == 0 {
		r.headers = append(r.headers, pick(origin, origin, origin, "Origin:  "), pick(requestMethod, requestMethod, "Accept: */*"),
			pick("Connection: Origin", "Accept: */*"))
	}
	if random.IntN(5) == 0 {
		smuggled := requestText("POST /mcp")
		r.body = pick(smuggled, "0\r\n\r\n"+smuggled)
		r.headers = append(r.headers, pick(fmt.Sprint("Content-Length: ", len(r.body)), "Transfer-Encoding: chunked", "Accept: */*"))
	}
	return r
}

func http1Request(requests []testRequest) []byte {
	var data []byte
	for _, r := range requests {
		lines := append([]string{r.method + " " + r.target + " HTTP/1.1", "Host: " + r.host}, r.headers...)
		data = append(data, strings.Join(lines, "\r\n")+"\r\n\r\n"+r.body...)
	}
	return data
}

// http2Request ignores errors, since it writes to memory.
func http2Request(requests []testRequest) []byte {
	data := bytes.NewBufferString(http2.ClientPreface)
	frames := http2.NewFramer(data, nil)
	_ = frames.WriteSettings()
	var block bytes.Buffer
	fields := hpack.NewEncoder(&block)
	for i, r := range requests {
		block.Reset()
		for _, header := range append([]string{":method: " + r.method, ":scheme: http", ":authority: " + r.host, ":path: " + r.target}, r.headers...) {
			name, value, _ := strings.Cut(header, ": ")
			_ = fields.WriteField(hpack.HeaderField{Name: strings.ToLower(name), Value: strings.ReplaceAll(value, tokenMark, goodToken)})
		}
		stream := uint32(2*i + 1)
		_ = frames.WriteHeaders(http2.HeadersFrameParam{StreamID: stream, BlockFragment: block.Bytes(), EndHeaders: true, EndStream: r.body == ""})
		if r.body != "" {
			_ = frames.WriteData(stream, true, []byte(r.body))
		}
	}
	return data.Bytes()
}

func TestNothingGetsPastTheCheck(t *testing.T) {
	for name, encode := range map[string]func([]testRequest) []byte{"HTTP1": http1Request, "HTTP2": http2Request} {
		t.Run(name, func(t *testing.T) {
			random := rand.New(rand.NewPCG(24, 1))
			arrivals := map[string]int{}
			for round := range 2500 {
				ip := []string{pipeIP, loopback}[round%2]
				data := encode([]testRequest{randomRequest(random), randomRequest(random)})
				for _, ground := range checkProperty(t, ip, randomSettings(random), data) {
					arrivals[ground]++
				}
			}
			// A proxy that lets nothing in would have the property too.
			assert.Greater(t, arrivals["token"], 20)
			assert.Greater(t, arrivals["open path"], 20)
			assert.Positive(t, arrivals["scrape"])
			assert.Positive(t, arrivals["preflight"])
		})
	}
}

// This is the other half of the property: a caller that the rules allow is never kept out.
func TestExactlyTheAllowedCallersGetIn(t *testing.T) {
	var data []byte
	for _, caller := range callers {
		data = append(data, requestText("POST /mcp", "Authorization: Bearer "+caller.token)...)
	}
	random := rand.New(rand.NewPCG(26, 1))
	for range 300 {
		settings := randomSettings(random)
		var want, got []string
		for _, caller := range callers {
			if caller.mayCall(settings) {
				want = append(want, caller.account)
			}
		}
		for _, r := range reachApp(t, pipeIP, settings, data) {
			got = append(got, callerOf(r).account)
		}
		require.Equal(t, want, got, settings.Encode())
	}
}

// FuzzConnection changes the bytes of a whole connection. See .github/CONTRIBUTING.md.
func FuzzConnection(f *testing.F) {
	random := rand.New(rand.NewPCG(24, 2))
	f.Add([]byte(requestText("GET /.well-known/agent-card.json?a=b") + requestText("POST /mcp", bearer, "Content-Length: 1") + "x"))
	f.Add(http2Request([]testRequest{{method: "GET", host: "agent", target: "/.well-known/a"}}))
	for range 20 {
		requests := []testRequest{randomRequest(random), randomRequest(random)}
		f.Add(http1Request(requests))
		f.Add(http2Request(requests))
	}
	everything := config.Config{
		OpenPaths: openPaths, PublicURL: publicURL, PreserveHost: true, CORSPreflight: true,
		Allow: []auth.Rule{{Scopes: []string{"tools"}}},
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		checkProperty(t, pipeIP, defaults, data)
		checkProperty(t, loopback, defaults, data)
		checkProperty(t, pipeIP, everything, data)
	})
}
