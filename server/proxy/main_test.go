package main

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/coder/websocket"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kagenti/kagenti-webhook/server/proxy/config"
	"github.com/kagenti/kagenti-webhook/server/proxy/issuertest"
)

const (
	// runMainVariable makes the test binary act as the program.
	runMainVariable = "KAGENTI_TEST_RUN_MAIN"
	audience        = "team1/weather"
	patience        = time.Minute
)

func TestMain(m *testing.M) {
	if os.Getenv(runMainVariable) != "" {
		main()
		return
	}
	os.Exit(m.Run())
}

func command(t *testing.T, env ...string) *exec.Cmd {
	cmd := exec.CommandContext(t.Context(), os.Args[0], "--bind-address="+proxyHost)
	cmd.Env = append([]string{runMainVariable + "=1", "GOCOVERDIR=" + t.TempDir(), "GORACE=atexit_sleep_ms=0"}, env...)
	return cmd
}

// proxyHost is a loopback address on which no other test takes a port between our choice and its use.
const proxyHost = "127.0.24.1"

func listen(t *testing.T) (listener net.Listener, port int32) {
	listener, err := net.Listen("tcp", proxyHost+":0")
	require.NoError(t, err)
	t.Cleanup(func() { listener.Close() })
	return listener, portOf(listener)
}

func portOf(listener net.Listener) int32 {
	return int32(listener.Addr().(*net.TCPAddr).Port)
}

// pod is an app, an issuer, and the configuration of a proxy between them.
type pod struct {
	t          *testing.T
	config     config.Config
	spec       config.App
	app        *httptest.Server
	issuer     *issuertest.Issuer
	issuerIsUp atomic.Bool
	process    *exec.Cmd
	logPath    string
}

func newPod(t *testing.T, app http.HandlerFunc) *pod {
	p := &pod{t: t, app: httptest.NewServer(app), logPath: filepath.Join(t.TempDir(), "log")}
	t.Cleanup(p.app.Close)
	issuerServer := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !p.issuerIsUp.Load() {
			http.Error(w, "starting", http.StatusBadGateway)
			return
		}
		p.issuer.ServeHTTP(w, r)
	}))
	t.Cleanup(issuerServer.Close)
	p.issuer = issuertest.New(issuerServer.URL)
	p.issuerIsUp.Store(true)

	inbound, inboundPort := listen(t)
	health, healthPort := listen(t)
	inbound.Close()
	health.Close()
	p.config = config.Config{
		Issuer:      config.Issuer{URL: issuerServer.URL},
		Audiences:   []string{audience},
		InboundPort: inboundPort,
		HealthPort:  healthPort,
	}
	p.spec.Ports = []int32{portOf(p.app.Listener)}
	return p
}

func (p *pod) env() []string {
	return []string{
		config.Variable + "=" + p.config.Encode(),
		config.AppVariable + "=" + p.spec.Encode(),
		config.PodIPsVariable + "=" + proxyHost,
	}
}

// start waits until the health path answers 200.
func (p *pod) start(healthPath string) {
	log, err := os.Create(p.logPath)
	require.NoError(p.t, err)
	defer log.Close()
	p.process = command(p.t, p.env()...)
	p.process.Stdout = log
	p.process.Stderr = log
	require.NoError(p.t, p.process.Start())
	p.t.Cleanup(func() { _ = p.process.Wait() }) // The end of the test kills it.
	p.awaitHealth(healthPath, http.StatusOK)
}

// get returns the status 0 if nothing answers.
func get(port int32, target, token string) (code int, body string) {
	request, _ := http.NewRequest(http.MethodGet, fmt.Sprintf("http://%s:%d%s", proxyHost, port, target), nil)
	request.Header.Set("Authorization", "Bearer "+token)
	response, err := new(http.Transport).RoundTrip(request)
	if err != nil {
		return 0, err.Error()
	}
	defer response.Body.Close()
	content, _ := io.ReadAll(response.Body) // Callers compare the body.
	return response.StatusCode, string(content)
}

func (p *pod) call(target, tokenAudience string) int {
	code, _ := get(p.config.InboundPort, target, p.issuer.Token(tokenAudience, nil))
	return code
}

func (p *pod) health(path string) string {
	_, body := get(p.config.HealthPort, path, "")
	return body
}

func (p *pod) await(condition func() bool) {
	p.t.Helper()
	require.Eventually(p.t, condition, patience, 10*time.Millisecond)
}

func (p *pod) awaitHealth(path string, want int) {
	p.t.Helper()
	p.await(func() bool {
		code, _ := get(p.config.HealthPort, path, "")
		return code == want
	})
}

func (p *pod) status() (s config.Status) {
	require.NoError(p.t, json.Unmarshal([]byte(p.health(config.StatusPath)), &s))
	return s
}

func (p *pod) log() string {
	content, err := os.ReadFile(p.logPath)
	require.NoError(p.t, err)
	return string(content)
}

func answerOK(http.ResponseWriter, *http.Request) {}

func TestBadConfigurationExitsWithItsCause(t *testing.T) {
	changed := func(change func(*config.Config)) []string {
		p := newPod(t, answerOK)
		change(&p.config)
		return p.env()
	}
	_, takenPort := listen(t)
	missing := filepath.Join(t.TempDir(), "missing")
	cluster := config.Issuer{Cluster: &config.Cluster{Namespace: "team1", TokenFile: missing, CAFile: missing}}

	for _, test := range []struct {
		env  []string
		want string
	}{
		{nil, "KAGENTI_PROXY_CONFIG is not set"},
		{[]string{config.Variable + `={"deny": []}`}, `unknown field "deny"; the webhook writes it`},
		{changed(func(*config.Config) {})[:1], "KAGENTI_PROXY_APP is not set"},
		{append(changed(func(*config.Config) {}), config.AppVariable+`={"ports": [0]}`), "KAGENTI_PROXY_APP is invalid: ports are [0]"},
		{changed(func(c *config.Config) { c.InboundPort = 0 }), "the app has ports, and inboundPort is not set"},
		{append(changed(func(*config.Config) {}), config.MemoryLimitVariable+"=1000000"), "the proxy needs 24 MiB"},
		{changed(func(c *config.Config) { c.InboundPort = takenPort }), "address already in use; move"},
		{changed(func(c *config.Config) { c.Issuer = cluster }), "cannot read the proxy's ServiceAccount token"},
		{changed(func(c *config.Config) { c.Issuer = config.Issuer{FromNamespace: true} }), "ConfigMap authbridge-config"},
		{changed(func(c *config.Config) { c.ClientIDFile = missing }), "cannot read the client ID"},
	} {
		cmd := command(t, test.env...)
		output, _ := cmd.CombinedOutput()

		assert.Equal(t, 1, cmd.ProcessState.ExitCode(), test.want)
		assert.Contains(t, string(output), test.want)
	}
}

func TestReadinessAndStatusFollowTheIssuerAndTheApp(t *testing.T) {
	p := newPod(t, answerOK)
	p.issuerIsUp.Store(false)
	p.start(config.LivePath)
	p.await(func() bool { return p.status().LastError != "" })

	assert.False(t, p.status().Ready)
	assert.Contains(t, p.status().LastError, "502 Bad Gateway")
	assert.Contains(t, p.health(config.ReadyPath), "no signing keys: cannot discover the issuer at "+p.issuer.URL)
	assert.Contains(t, p.health(config.MetricsPath), "\nkagenti_proxy_ready 0\n")
	assert.Equal(t, 503, p.call("/mcp", audience))

	p.issuerIsUp.Store(true)
	p.awaitHealth(config.ReadyPath, http.StatusOK)
	ready := p.status()
	ready.KeysAgeSeconds = 0
	assert.Equal(t, config.Status{
		Version: "dev", Ready: true, Issuer: p.issuer.URL, Audiences: []string{audience}, Keys: 1,
		Tokens: config.TokenStatus{Refused: map[string]uint64{"no-keys": 1}},
		App:    &config.PortStatus{Port: p.spec.Ports[0], Answers: true}, Ports: []config.PortStatus{{Port: p.spec.Ports[0], Answers: true}},
	}, ready)
	assert.Equal(t, 200, p.call("/mcp", audience))

	p.app.Close()
	assert.False(t, p.status().App.Answers)
	assert.Equal(t, 502, p.call("/mcp", audience))
}

func TestRequestsAreLoggedAndCounted(t *testing.T) {
	p := newPod(t, answerOK)
	p.start(config.ReadyPath)
	token := p.issuer.Token(audience, nil)

	get(p.config.InboundPort, "/mcp%0A;token="+token+"?access_token="+token, token)
	p.await(func() bool { return strings.Contains(p.log(), `"reason":"valid-token"`) })
	p.call("/mcp", "another")
	p.await(func() bool { return strings.Contains(p.log(), `"reason":"wrong-audience"`) })

	assert.Regexp(t, `"msg":"request","method":"GET","path":"/mcp%0A","port":\d+,"status":200,"reason":"valid-token",`+
		`"subject":"alice","client":"planner","remote":"[\d.:]+","durationMicros":\d+}\n`, p.log())
	assert.NotContains(t, p.log(), token[:20])
	for line := range strings.Lines(p.log()) {
		assert.True(t, json.Valid([]byte(line)), line)
	}
	metrics := strings.Split(p.health(config.MetricsPath), "\n")
	assert.Subset(t, metrics, []string{
		`kagenti_proxy_requests_total{code="200",reason="valid-token"} 1`,
		`kagenti_proxy_requests_total{code="401",reason="wrong-audience"} 1`,
		`kagenti_proxy_response_seconds_count 2`,
		`kagenti_proxy_key_fetches_total{result="ok"} 1`,
		`kagenti_proxy_keys 1`,
		`kagenti_proxy_ready 1`,
	})
}

func TestSIGTERMLetsRequestsFinish(t *testing.T) {
	arrived, finish := make(chan struct{}), make(chan struct{})
	p := newPod(t, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/socket" {
			close(arrived)
			<-finish
		} else if socket, err := websocket.Accept(w, r, nil); err == nil {
			conn := websocket.NetConn(r.Context(), socket, websocket.MessageText)
			_, _ = io.Copy(conn, conn) // It ends with the test.
		}
	})
	p.start(config.ReadyPath)
	options := &websocket.DialOptions{HTTPHeader: http.Header{"Authorization": {"Bearer " + p.issuer.Token(audience, nil)}}}
	url := fmt.Sprintf("ws://%s:%d/socket", proxyHost, p.config.InboundPort)
	socket, _, err := websocket.Dial(t.Context(), url, options) //nolint:bodyclose // The library closes it.
	require.NoError(t, err)
	answered := make(chan int)
	go func() { answered <- p.call("/slow", audience) }()
	<-arrived

	require.NoError(t, p.process.Process.Signal(syscall.SIGTERM))

	p.awaitHealth(config.ReadyPath, http.StatusServiceUnavailable)
	close(finish)
	assert.Equal(t, 200, <-answered)
	conn := websocket.NetConn(t.Context(), socket, websocket.MessageText)
	fmt.Fprintln(conn, "still there")
	echo, _ := bufio.NewReader(conn).ReadString('\n')
	assert.Equal(t, "still there\n", echo)
	require.NoError(t, conn.Close())
	require.NoError(t, p.process.Wait())
	assert.Regexp(t, `"path":"/socket","port":\d+,"status":101`, p.log())
}
