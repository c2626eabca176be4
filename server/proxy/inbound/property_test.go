package inbound

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/url"
	"path"
	"regexp"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/net/http2"
	"golang.org/x/net/http2/hpack"
)

// The property: no request without a valid token reaches the app, unless it is a plain GET or HEAD of a canonical open path,
// or a plain GET of exactly a scrape's target on loopback.

// reachApp sends any bytes to a proxy, and returns the requests that its app got.
func reachApp(t *testing.T, ip string, data []byte) []*http.Request {
	app := &recorder{}
	synctest.Test(t, func(t *testing.T) {
		conn := sendInMemoryTo(t, ip, app, bytes.ReplaceAll(data, []byte(tokenMark), []byte(goodToken)))
		// Only a caller with a token may stall for ever. For any other, synctest reports a deadlock.
		if bytes.Contains(data, []byte(tokenMark)) {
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

func hasGoodToken(r *http.Request) bool {
	words := strings.Fields(strings.Join(r.Header["Authorization"], " "))
	return len(words) == 2 && strings.EqualFold(words[0], "Bearer") && words[1] == goodToken
}

func checkProperty(t *testing.T, ip string, data []byte) (requests []*http.Request) {
	requests = reachApp(t, ip, data)
	for _, r := range requests {
		if hasGoodToken(r) {
			require.Equal(t, []string{subject}, r.Header["X-Kagenti-Subject"], "%q", data)
			continue
		}
		require.Contains(t, []string{http.MethodGet, http.MethodHead}, r.Method, "%q", data)
		require.Zero(t, r.ContentLength, "%q", data)
		require.NotContains(t, r.Header, "Upgrade", "%q", data)
		if isScrape := ip == loopback && r.Method == http.MethodGet && r.RequestURI == scrapeTarget; !isScrape {
			require.Regexp(t, openTarget, r.RequestURI, "%q", data)
		}
		require.NotRegexp(t, `[/?#\\]`, r.Header.Get("X-Forwarded-Host"), "%q", data)
		sentPath, _, _ := strings.Cut(r.RequestURI, "?")
		for name, reading := range readings {
			require.Equal(t, sentPath, reading(sentPath), "%s: %q", name, data)
		}
		for name := range r.Header {
			require.NotRegexp(t, callerHeader, name, "%q", data)
		}
	}
	return requests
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
		host:   pick("agent", "agent", "agent", "agent:8080", "agent/mcp?", "agent#"),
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
			arrivedByToken := map[bool]int{}
			scrapes := 0
			for round := range 1500 {
				ip := []string{pipeIP, loopback}[round%2]
				for _, r := range checkProperty(t, ip, encode([]testRequest{randomRequest(random), randomRequest(random)})) {
					arrivedByToken[hasGoodToken(r)]++
					if !hasGoodToken(r) && r.RequestURI == scrapeTarget {
						scrapes++
					}
				}
			}
			// A proxy that lets nothing in would have the property too.
			assert.Greater(t, arrivedByToken[true], 20)
			assert.Greater(t, arrivedByToken[false], 20)
			assert.Positive(t, scrapes)
		})
	}
}

// FuzzConnection changes the bytes of a whole connection. See docs/development.md.
func FuzzConnection(f *testing.F) {
	random := rand.New(rand.NewPCG(24, 2))
	f.Add([]byte(requestText("GET /.well-known/agent-card.json?a=b") + requestText("POST /mcp", bearer, "Content-Length: 1") + "x"))
	f.Add(http2Request([]testRequest{{method: "GET", host: "agent", target: "/.well-known/a"}}))
	for range 20 {
		requests := []testRequest{randomRequest(random), randomRequest(random)}
		f.Add(http1Request(requests))
		f.Add(http2Request(requests))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		checkProperty(t, pipeIP, data)
		checkProperty(t, loopback, data)
	})
}
