package main

import (
	"bufio"
	"context"
	"crypto/x509"
	_ "embed"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"time"

	"github.com/coder/websocket"

	"github.com/kagenti/kagenti-webhook/ci/internal/testenv"
	"github.com/kagenti/kagenti-webhook/crds/auth"
	"github.com/kagenti/kagenti-webhook/server/proxy/config"
	"github.com/kagenti/kagenti-webhook/server/proxy/issuertest"
)

// This file starts the proxies that the part "proxy" compares, with their app and their issuer,
// and measures their requests.

const proxyAudience = "team1/weather-agent"

// proxyRules are all tried for each new token, since only the last one matches.
var proxyRules = []auth.Rule{
	{Clients: []string{"scheduler", "evaluator"}},
	{ServiceAccounts: []string{"team2/scheduler", "team3/*"}},
	{Subjects: []string{"bob", "carol"}},
	{Claims: map[string][]string{"resource_access.weather-agent.roles": {"admin"}}},
	{Scopes: []string{"tools"}, Claims: map[string][]string{"realm_access.roles": {"admin", "forecaster"}}},
}

// allowedCaller fits the last of proxyRules.
var allowedCaller = issuertest.Claims{
	"scope":        "openid profile tools",
	"realm_access": issuertest.Claims{"roles": []string{"offline_access", "uma_authorization", "forecaster"}},
}

//go:embed haproxy.cfg
var haproxyConfig []byte

// proxyBench needs no cluster.
type proxyBench struct {
	testenv.Runner
	ctx        context.Context
	issuer     *issuertest.Issuer
	issuerCA   string
	appAddress string
	// token is valid, and the rules allow it.
	token string
}

// newProxyBench starts servers that last until the process ends.
func newProxyBench(ctx context.Context, dir string) *proxyBench {
	issuerServer := httptest.NewUnstartedServer(nil)
	issuer := issuertest.New("https://" + issuerServer.Listener.Addr().String() + "/realms/agents")
	issuerServer.Config.Handler = issuer
	issuerServer.StartTLS()
	issuerCA := &pem.Block{Type: "CERTIFICATE", Bytes: issuerServer.Certificate().Raw}

	app := httptest.NewUnstartedServer(newApp())
	app.Config.Protocols = new(http.Protocols)
	app.Config.Protocols.SetHTTP1(true)
	app.Config.Protocols.SetUnencryptedHTTP2(true)
	app.Start()

	return &proxyBench{
		Runner:     testenv.Runner{Dir: dir},
		ctx:        ctx,
		issuer:     issuer,
		issuerCA:   string(pem.EncodeToMemory(issuerCA)),
		appAddress: app.Listener.Addr().String(),
		token:      issuer.Token(proxyAudience, allowedCaller),
	}
}

// toolResult is the app's answer to an ordinary request.
var toolResult = `{"jsonrpc":"2.0","id":1,"result":{"content":[{"type":"text","text":"` + strings.Repeat("sunny ", 150) + `"}]}}`

func newApp() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("POST /mcp", func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body) // The client checks the answer.
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprint(w, toolResult)
	})
	mux.HandleFunc("GET /events", func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "text/event-stream")
		fmt.Fprint(w, "data: working\n\n")
		w.(http.Flusher).Flush()
		<-r.Context().Done()
	})
	mux.HandleFunc("GET /socket", func(w http.ResponseWriter, r *http.Request) {
		if socket, err := websocket.Accept(w, r, nil); err == nil {
			<-socket.CloseRead(r.Context()).Done()
		}
	})
	return mux
}

// builtProgram is where make bench has put it.
func builtProgram(name string) string {
	return must(filepath.Abs(filepath.Join("bin", name)))
}

func portOf(address string) int32 {
	return int32(netip.MustParseAddrPort(address).Port())
}

// oneThread is what the chart's CPU limit gives kagenti-proxy. The other proxies get the same.
const oneThread = "GOMAXPROCS=1"

// startOurs runs kagenti-proxy as its Pod would. It assumes the chart's memory limit, and its image has no files of CAs.
func (b *proxyBench) startOurs(name string) (proxy target, healthAddress string) {
	address, healthAddress := testenv.FreeAddress(), testenv.FreeAddress()
	c := config.Config{
		Issuer:      config.Issuer{URL: b.issuer.URL, CABundle: b.issuerCA},
		Audiences:   []string{proxyAudience},
		Allow:       proxyRules,
		InboundPort: portOf(address),
		HealthPort:  portOf(healthAddress),
	}
	app := config.App{Ports: []int32{portOf(b.appAddress)}}
	proxy = b.startProxy(name, address,
		config.Variable+"="+c.Encode(), config.AppVariable+"="+app.Encode(),
		oneThread, "SSL_CERT_FILE="+os.DevNull, "SSL_CERT_DIR="+os.DevNull,
		builtProgram("kagenti-proxy"), "--bind-address=127.0.0.1")
	return proxy, healthAddress
}

func (b *proxyBench) startBare() target {
	address := testenv.FreeAddress()
	return b.startProxy("A bare `httputil.ReverseProxy`", address, oneThread, builtProgram("bareproxy"), address, b.appAddress)
}

func (b *proxyBench) startHAProxy() target {
	key := b.issuer.Key()
	publicKey := &pem.Block{Type: "PUBLIC KEY", Bytes: must(x509.MarshalPKIXPublicKey(key.Public().Key))}
	address := testenv.FreeAddress()
	return b.startProxy("HAProxy, with its JWT check", address,
		"LISTEN_ADDRESS="+address, "APP_ADDRESS="+b.appAddress, "ISSUER="+b.issuer.URL, "AUDIENCE="+proxyAudience,
		"KEY_FILE="+writeFile(b.Dir, "issuer.pem", pem.EncodeToMemory(publicKey)),
		"haproxy", "-f", writeFile(b.Dir, "haproxy.cfg", haproxyConfig))
}

// startProxy takes the arguments of env(1), and waits until a request gets through.
func (b *proxyBench) startProxy(name, address string, command ...string) target {
	_, port, _ := net.SplitHostPort(address)
	proxy := target{Process: must(b.Start("proxy-"+port, "env", command...)), name: name, address: address}
	mustSucceed(proxy.Await(b.ctx, func() error { return callOnce(address, b.token) }))
	return proxy
}

// newTokenCount is twice what the proxy caches, so that each has left the cache before its next turn.
const newTokenCount = 4096

// proxyRow is one proxy under one kind of load.
type proxyRow struct {
	target
	requests [][]byte
	// sent goes on from round to round, so that no round starts with cached tokens.
	sent atomic.Int64
}

// measureRequests compares the proxies in turns.
func (b *proxyBench) measureRequests() {
	sameToken := [][]byte{toolCall(b.token)}
	newTokens := make([][]byte, newTokenCount)
	inParallel(newTokenCount, func(i int) error {
		newTokens[i] = toolCall(b.issuer.Token(proxyAudience, allowedCaller))
		return nil
	})
	ours, _ := b.startOurs("`kagenti-proxy`")
	oursUncached, _ := b.startOurs("`kagenti-proxy`, when every token is new")
	rows := []*proxyRow{
		{target: b.startBare(), requests: sameToken},
		{target: b.startHAProxy(), requests: sameToken},
		{target: ours, requests: sameToken},
		{target: oursUncached, requests: newTokens},
	}
	var loads []func() measurement
	for _, row := range rows {
		defer row.Kill()
		loads = append(loads, row.load)
	}
	for _, checking := range rows[1:] {
		if callOnce(checking.address, b.issuer.Token("another-agent", allowedCaller)) == nil {
			panic(checking.name + " lets in a token for another agent")
		}
	}
	if callOnce(ours.address, b.issuer.Token(proxyAudience, nil)) == nil {
		panic(ours.name + " lets in a caller that no rule allows")
	}
	results := medians(loads...)

	direct := &proxyRow{target: target{address: b.appAddress}, requests: sameToken}
	directLatency := direct.medianLatency()
	printTableHeader("One request through a proxy", "Proxy", "CPU", "Times the first", "Per second", "Added latency", "Peak memory")
	for i, result := range results {
		fmt.Printf("| %s | %d µs | %.2f | %.0f | %d µs | %d MiB |\n",
			rows[i].name, result.cpu.Microseconds(), float64(result.cpu)/float64(results[0].cpu), result.perSecond,
			(rows[i].medianLatency() - directLatency).Microseconds(), rows[i].peakMemoryMiB())
	}
}

func (r *proxyRow) load() measurement {
	return r.measureRound(*durationFlag, r.callUntil)
}

// medianLatency has one client, so that no request waits behind another.
func (r *proxyRow) medianLatency() time.Duration {
	return percentile(must(r.callUntil(time.Now().Add(*durationFlag))), 50)
}

// callUntil makes at least one call, all on one connection. An http.Client would take more CPU than the proxy does.
func (r *proxyRow) callUntil(deadline time.Time) ([]time.Duration, error) {
	conn, err := net.Dial("tcp", r.address)
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	answers := bufio.NewReader(conn)

	var latencies []time.Duration
	for len(latencies) == 0 || time.Now().Before(deadline) {
		request := r.requests[int(r.sent.Add(1))%len(r.requests)]
		start := time.Now()
		if _, err := conn.Write(request); err != nil {
			return nil, err
		}
		if err := readToolResult(answers); err != nil {
			return nil, fmt.Errorf("%s: %w", r.name, err)
		}
		latencies = append(latencies, time.Since(start))
	}
	return latencies, nil
}

func callOnce(address, token string) error {
	row := proxyRow{target: target{name: address, address: address}, requests: [][]byte{toolCall(token)}}
	_, err := row.callUntil(time.Time{})
	return err
}

// toolCall is a request as an MCP client sends it.
func toolCall(token string) []byte {
	const body = `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"get_weather","arguments":{"city":"Oslo"}}}`
	const format = "POST /mcp HTTP/1.1\r\nHost: weather-agent\r\nUser-Agent: bench\r\nAuthorization: Bearer %s\r\n" +
		"Accept: application/json, text/event-stream\r\nContent-Type: application/json\r\nContent-Length: %d\r\n\r\n%s"
	return fmt.Appendf(nil, format, token, len(body), body)
}

func readToolResult(answers *bufio.Reader) error {
	response, err := http.ReadResponse(answers, nil)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	size, err := io.Copy(io.Discard, response.Body)
	if response.StatusCode != http.StatusOK || size != int64(len(toolResult)) {
		return errors.Join(fmt.Errorf("the answer is %s, with %d bytes", response.Status, size), err)
	}
	return nil
}
