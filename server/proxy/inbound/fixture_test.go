package inbound

import (
	"bufio"
	"context"
	"io"
	"log/slog"
	"net"
	"net/http"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/stretchr/testify/require"

	"github.com/kagenti/kagenti-webhook/server/proxy/config"
	"github.com/kagenti/kagenti-webhook/server/proxy/connections"
	"github.com/kagenti/kagenti-webhook/server/proxy/issuertest"
	"github.com/kagenti/kagenti-webhook/server/proxy/keys"
	"github.com/kagenti/kagenti-webhook/server/proxy/podnet"
	"github.com/kagenti/kagenti-webhook/server/proxy/token"
)

const (
	loopback = podnet.Loopback
	audience = "team1/weather"
	subject  = "system:serviceaccount:team1:planner"
	patience = 30 * time.Second
	// tokenMark stands for goodToken in a request's text.
	tokenMark = "$TOKEN"
	bearer    = "Authorization: Bearer " + tokenMark
)

var (
	issuer = issuertest.New("https://issuer.example")
	// goodToken is valid on synctest's clock too.
	goodToken = issuer.Token(audience, issuertest.Claims{"sub": subject, "iat": nil})
	keyring   *keys.Keyring
)

func TestMain(m *testing.M) {
	slog.SetDefault(slog.New(slog.DiscardHandler))
	keyring = keys.New(issuer.URL, keys.Source{Fetch: func(context.Context) ([]jose.JSONWebKey, error) {
		key := issuer.Key()
		return []jose.JSONWebKey{key.Public()}, nil
	}})
	go keyring.Run(context.Background())
	keyring.Refresh(context.Background())
	os.Exit(m.Run())
}

var (
	openPaths = config.Paths{"/healthz", "/.well-known/**"}
	cluster   = config.Issuer{Cluster: &config.Cluster{Namespace: "team1"}}
	defaults  = config.Config{OpenPaths: openPaths, Issuer: cluster}
)

func bearerWith(changes issuertest.Claims) string {
	return "Authorization: Bearer " + issuer.Token(audience, changes)
}

func newHandler(app *App) *Handler {
	return newHandlerWith(app, defaults)
}

func newHandlerWith(app *App, c config.Config) *Handler {
	verifier := token.NewVerifier(keyring, []string{audience}, token.PolicyOf(&c))
	return NewHandler(&c, &config.App{Ports: app.ports}, app.addresses, verifier)
}

func listen(t *testing.T, host string) (listener net.Listener, port int32) {
	listener, err := net.Listen("tcp", host+":0")
	require.NoError(t, err)
	t.Cleanup(func() { listener.Close() })
	return listener, int32(listener.Addr().(*net.TCPAddr).Port)
}

func serveApp(t *testing.T, listener net.Listener, app http.Handler) {
	server := NewServer(app)
	server.ReadTimeout, server.WriteTimeout = 0, 0
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(func() { server.Close() })
}

func serveProxy(t *testing.T, listener net.Listener, handler *Handler, budget int) {
	server := NewServer(handler)
	go func() { _ = connections.NewPool(budget).Serve(server, &Listener{Listener: listener, App: handler.App}) }()
	t.Cleanup(func() { server.Close() })
}

// proxy is the address of one on loopback.
type proxy struct {
	t       *testing.T
	address string
}

func startProxy(t *testing.T, handler *Handler) proxy {
	listener, _ := listen(t, loopback)
	serveProxy(t, listener, handler, 64<<20)
	return proxy{t: t, address: listener.Addr().String()}
}

func startApp(t *testing.T, app http.HandlerFunc) *App {
	listener, port := listen(t, loopback)
	serveApp(t, listener, app)
	return newApp([]int32{port}, nil)
}

func proxyFor(t *testing.T, app http.HandlerFunc) proxy {
	return proxyWith(t, defaults, app)
}

func proxyWith(t *testing.T, c config.Config, app http.HandlerFunc) proxy {
	return startProxy(t, newHandlerWith(startApp(t, app), c))
}

// requestText joins a request line without its version, and headers.
func requestText(line string, headers ...string) string {
	return strings.Join(append([]string{line + " HTTP/1.1", "Host: agent.example"}, headers...), "\r\n") + "\r\n\r\n"
}

// open sends text as it is, which no HTTP client would.
func (p proxy) open(text string) (net.Conn, *bufio.Reader) {
	conn, err := net.Dial("tcp", p.address)
	require.NoError(p.t, err)
	p.t.Cleanup(func() { conn.Close() })
	require.NoError(p.t, conn.SetDeadline(time.Now().Add(patience)))
	_, err = io.WriteString(conn, strings.ReplaceAll(text, tokenMark, goodToken))
	require.NoError(p.t, err)
	return conn, bufio.NewReader(conn)
}

type reply struct {
	status int
	header http.Header
	body   string
	closes bool
}

func (p proxy) read(replies *bufio.Reader) reply {
	response, err := http.ReadResponse(replies, nil)
	require.NoError(p.t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	require.NoError(p.t, err)
	return reply{status: response.StatusCode, header: response.Header, body: string(body), closes: response.Close}
}

func (p proxy) send(text string) reply {
	_, replies := p.open(text)
	return p.read(replies)
}

// recorder is an app that keeps its requests.
type recorder struct {
	mutex    sync.Mutex
	requests []*http.Request
}

func (a *recorder) ServeHTTP(_ http.ResponseWriter, r *http.Request) {
	a.mutex.Lock()
	a.requests = append(a.requests, r)
	a.mutex.Unlock()
	_, _ = io.Copy(io.Discard, r.Body) // This reads the trailers.
}

// take returns the requests since its last call.
func (a *recorder) take() []*http.Request {
	a.mutex.Lock()
	defer a.mutex.Unlock()
	requests := a.requests
	a.requests = nil
	return requests
}
