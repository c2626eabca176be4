package outbound

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kagenti/kagenti-webhook/server/proxy/config"
	"github.com/kagenti/kagenti-webhook/server/proxy/issuertest"
)

func TestWhatEachHostGets(t *testing.T) {
	w := newWorld(t, nil)
	w.config.Outbound.DefaultRoutes = []config.Route{routeTo("trusted")}
	alice := "Bearer " + w.start().token("alice", nil)
	foreign := "Bearer " + w.token("alice", issuertest.Claims{"iss": "https://other.example"})

	for _, test := range []struct {
		host       string
		sent, want []string
		reason     string
	}{
		{"llm.example", []string{alice}, nil, "token-removed"},
		{"llm.example", []string{"Bearer sk-key"}, []string{"Bearer sk-key"}, "no-route"},
		{"other.example", []string{foreign}, []string{foreign}, "no-route"},
		{"both.example", []string{"Basic a2V5", alice}, []string{"Basic a2V5"}, "token-removed"},
		{"trusted", []string{alice}, []string{alice}, "passthrough"},
		{"tool", []string{"Bearer sk-key"}, []string{"Bearer sk-key"}, "other-credentials"},
		{"tool", []string{foreign}, []string{foreign}, "other-credentials"},
	} {
		got := w.call(http.MethodPost, "http://"+test.host+"/", test.sent...)

		assert.Equal(t, seen{Host: test.host, Target: "/", Authorization: test.want}, got.seen)
		w.awaitLog(fmt.Sprintf(`"host":%q,"path":"/","status":200,"reason":%q`, test.host, test.reason))
	}
	assert.Equal(t, "two-tokens", w.call(http.MethodPost, "http://tool/", alice, "Basic a2V5").Reason)
	assert.Empty(t, w.exchanges.all())
}

func TestNoTokenPolicy(t *testing.T) {
	start := func(policy config.NoTokenPolicy) *world {
		w := newWorld(t, nil)
		w.config.Outbound.NoTokenPolicy = policy
		return w.start()
	}

	w := start(config.NoTokenDeny)
	for _, authorization := range [][]string{nil, {""}, {"Bearer "}} {
		got := w.call(http.MethodPost, "http://tool/", authorization...)
		assert.Equal(t, []any{401, "no-token"}, []any{got.Status, got.Reason})
	}
	assert.Equal(t, "no-token", w.dial().send("GET http://tool/ HTTP/1.1\r\nHost: tool\r\nUpgrade: websocket\r\n\r\n").Reason)
	card := "/.well-known/agent-card.json"
	assert.Equal(t, seen{Host: "tool", Target: card}, w.call(http.MethodGet, "http://tool"+card).seen)

	assert.Equal(t, seen{Host: "tool", Target: "/"}, start(config.NoTokenAllow).call(http.MethodPost, "http://tool/").seen)

	w = start(config.NoTokenClientCredentials)
	assert.Subset(t, w.call(http.MethodPost, "http://tool/").token(), map[string]any{"sub": "", "aud": []any{"team1/tool"}})
	assert.Equal(t, "alice", w.post("http://tool/", w.token("alice", nil)).token()["sub"])
	assert.Equal(t, "client_credentials", w.exchanges.all()[0].Get("grant_type"))
}

func newClusterWorld(t *testing.T, audience string) *world {
	w := newWorld(t, nil)
	own := fileWith(t, w.token("planner", issuertest.Claims{"aud": []string{"https://kubernetes.default.svc", "k3s"}}))
	w.config.Issuer = config.Issuer{Cluster: &config.Cluster{TokenFile: own}}
	w.config.Outbound.Routes = []config.Route{routeTo("tool", audience), routeTo("vault")}
	w.config.Outbound.Routes[0].TokenFile = fileWith(t, "projected")
	return w
}

func TestClusterAsIssuerSendsTheRoutesProjectedToken(t *testing.T) {
	w := newClusterWorld(t, "team1/tool").start()
	callers := w.token("system:serviceaccount:team1:scheduler", nil)

	assert.Equal(t, []string{"Bearer projected"}, w.call(http.MethodPost, "http://tool/").Authorization)
	replaceFile(t, w.config.Outbound.Routes[0].TokenFile, "renewed")
	assert.Equal(t, []string{"Bearer renewed"}, w.post("http://tool/", callers).Authorization)
	assert.Equal(t, []string{"Bearer " + callers}, w.post("http://vault/", callers).Authorization)
	assert.Equal(t, seen{Host: "other", Target: "/"}, w.post("http://other/", callers).seen)
	assert.Empty(t, w.exchanges.all())
}

func TestRouteWithTheAPIServersAudienceStopsTheStart(t *testing.T) {
	_, err := newClusterWorld(t, "k3s").newProxy()

	assert.ErrorContains(t, err, "the route tool has the API server's audience")
}

func TestRequestThatNamesNoHostIsRefused(t *testing.T) {
	w := newWorld(t, nil).start()
	for _, line := range []string{
		"GET /mcp", "OPTIONS *", "GET ftp://tool/", "GET http:tool", "GET http://:80/", "CONNECT tool", "CONNECT :80", "CONNECT /",
		"GET http://" + w.address + "/",
	} {
		assert.Equal(t, "bad-request", w.dial().send(line+" HTTP/1.1\r\nHost: tool\r\n\r\n").Reason, line)
	}
	assert.Equal(t, "bad-request", w.tunnel("tool:80").send("CONNECT other:80 HTTP/1.1\r\nHost: other:80\r\n\r\n").Reason)
	assert.Empty(t, w.seen.all())
}

func TestCallArrivesAsTheAppSentIt(t *testing.T) {
	var got journal[*http.Request]
	w := newWorld(t, func(writer http.ResponseWriter, r *http.Request) {
		got.add(r)
		writer.Header()["Content-Type"] = nil
		fmt.Fprint(writer, "<html>")
	}).start()

	answer := w.dial().send("GET " + w.host.URL + "/a%2Fb//../c?x=1;y=%zz HTTP/1.1\r\nHost: tool\r\nX-Forwarded-For: 10.0.0.1\r\n" +
		"Proxy-Authorization: Basic a2V5\r\nConnection: Upgrade, HTTP2-Settings\r\nUpgrade: h2c\r\nHTTP2-Settings: AA\r\n\r\n")

	require.Len(t, got.all(), 1)
	assert.Equal(t, "/a%2Fb//../c?x=1;y=%zz", got.all()[0].RequestURI)
	assert.Equal(t, http.Header{"X-Forwarded-For": {"10.0.0.1"}}, got.all()[0].Header)
	assert.NotContains(t, answer.Header, "Content-Type")
}

func TestPathKeepsItsEscapes(t *testing.T) {
	w := newWorld(t, nil).start()
	for _, origin := range []string{w.host.URL, "http://through.example"} {
		for sent, want := range map[string]string{
			"/a%2Fb/auth0|12":      "/a%2Fb/auth0%7C12",
			"/a%2F..%2Fadmin/^":    "/a%2F..%2Fadmin/%5E",
			"/caf\u00e9/a%2fb":     "/caf%C3%A9/a%2fb",
			"//{a}%3B/b;c=[1]:@!$": "//%7Ba%7D%3B/b;c=[1]:@!$",
		} {
			assert.Equal(t, want, w.dial().send("GET "+origin+sent+" HTTP/1.1\r\nHost: a\r\n\r\n").Target)
		}
	}
}

func TestAppsHostHeaderCannotSteerAToken(t *testing.T) {
	w := newWorld(t, nil)
	w.config.Outbound.Routes = []config.Route{routeTo("127.0.0.1", "team1/tool")}
	alice := w.start().token("alice", nil)
	address := w.host.Listener.Addr().String()

	for target, conn := range map[string]*rawConn{w.host.URL + "/": w.dial(), "/": w.tunnel(address)} {
		got := conn.send("GET " + target + " HTTP/1.1\r\nHost: other.example\r\nAuthorization: Bearer " + alice + "\r\n\r\n")
		assert.Equal(t, address, got.Host)
		assert.Len(t, got.Authorization, 1)
	}
}

func TestLogHasOneLineForEachCallAndNoSecret(t *testing.T) {
	w := newWorld(t, nil).start()
	alice := w.token("alice", nil)

	exchanged := w.post("http://tool:8000/mcp;key=hidden?key=hidden", alice).Authorization[0]
	w.awaitLog("exchanged")
	w.company.Close()
	unreachable := w.dial().send("GET http://user:hidden@llm.example/?key=hidden HTTP/1.1\r\nHost: a\r\n\r\n")
	log := w.awaitLog("host-unreachable")

	assert.Equal(t, http.StatusBadGateway, unreachable.Status)
	assert.Regexp(t, `"msg":"outbound","method":"POST","host":"tool:8000","path":"/mcp","status":200,"reason":"exchanged",`+
		`"durationMicros":\d+,"route":"tool"}\n`, log)
	assert.Equal(t, 1, strings.Count(log, `"host":"tool:8000"`))
	for _, line := range w.log.all() {
		assert.True(t, json.Valid([]byte(line)), line)
	}
	for _, secret := range []string{"hidden", alice[:20], exchanged[7:27], clientSecret, proxyPassword} {
		assert.NotContains(t, log+unreachable.Message, secret)
	}
}

func TestNoTokenOfOurIssuerReachesAnUnroutedHost(t *testing.T) {
	w := newWorld(t, nil)
	w.config.Outbound.Routes = []config.Route{routeTo("tool.team1.svc", "team1/tool"), routeTo("api.dev.svc"), routeTo("", "b")}
	w.config.Outbound.Routes[2].Destination.HostRegex = `kiosk\.corp\.example|desk\.corp\.example`
	w.start()
	routed := []string{
		"tool.team1.svc", "tool.team1.svc.cluster.local", "api.dev.svc", "api.dev.svc.cluster.local", "kiosk.corp.example", "desk.corp.example",
	}
	hosts := append([]string{
		"tool", "tool.", "tool.team1", "tool.team1.", "tool.team2", "api", "api.dev", "api.dev.", "llm.example", "xtool.team1.svc",
		"tool.team1.svc.evil.example", "tool.team1.svc.cluster.local.evil.example", "evil.tool.team1.svc", "tool..team1.svc",
		"kiosk.corp.example.evil.example", "evil-desk.corp.example", "\u212Aiosk.corp.example.x", "tool.team1.svc@llm.example",
		"tool.team1.svc:80@llm.example", "llm.example#tool.team1.svc", `llm.example\.tool.team1.svc`, "t%6Fol.team1.svc", "[2001:db8::1]",
	}, routed...)
	tokens := []string{
		w.token("alice", nil), w.token("alice", issuertest.Claims{"exp": 1}), w.token("alice", issuertest.Claims{"aud": 7, "exp": "never"}),
	}
	schemes := []string{"Bearer %s", "bearer %s", "BEARER   %s", "Bearer\t%s", "DPoP %s", "%s", "Basic a2V5, Bearer %s", `Token key="%s"`}

	random := rand.New(rand.NewPCG(26, 1))
	pick := func(from ...string) string { return from[random.IntN(len(from))] }
	authority := func() string {
		host := pick(hosts...)
		return pick(host, host, strings.ToUpper(host), host+".") + pick(":80", ":8000")
	}
	for range 400 {
		conn := w.dial()
		isTunnel := random.IntN(2) == 0
		if isTunnel && !conn.connect(authority()) {
			continue
		}
		for range 1 + random.IntN(4) {
			target := "http://" + authority() + "/"
			if isTunnel {
				target = pick(target, "/", "/")
			}
			request := pick("GET", "POST", "patch") + " " + target + " HTTP/1.1\r\nHost: " + pick("tool.team1.svc", "llm.example") + "\r\n"
			request += pick("", "", "", "Authorization: Bearer sk-key\r\n", "Connection: Authorization\r\n")
			request += pick("Authorization", "authorization") + ": " + fmt.Sprintf(pick(schemes...), pick(tokens...)) + "\r\n\r\n"
			cut := random.IntN(len(request))
			fmt.Fprint(conn, request[:cut])
			conn.send(request[cut:])
		}
		conn.Close()
	}

	counts := map[bool]int{}
	for _, got := range w.seen.all() {
		host := strings.TrimSuffix(strings.ToLower(strings.Split(got.Host, ":")[0]), ".")
		hasToken := strings.Contains(strings.Join(got.Authorization, ""), "eyJ")
		counts[hasToken]++
		if hasToken {
			assert.Contains(t, routed, host)
		}
	}
	assert.Greater(t, counts[true], 100)
	assert.Greater(t, counts[false], 100)
	for _, call := range w.companyCalls.all() {
		assert.NotContains(t, call, "CONNECT", "a tunnel with HTTP in it was relayed")
	}
}
