package outbound

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kagenti/kagenti-webhook/crds/auth"
	"github.com/kagenti/kagenti-webhook/server/proxy/config"
	"github.com/kagenti/kagenti-webhook/server/proxy/forward"
	"github.com/kagenti/kagenti-webhook/server/proxy/issuertest"
)

const (
	patience      = time.Minute
	clientID      = "spiffe://team1/planner"
	clientSecret  = "s3cret+&="
	proxyPassword = "pa55word"
)

func TestMain(m *testing.M) {
	// The tests' host names lead only through their own company proxy.
	dialer.Resolver = &net.Resolver{PreferGo: true, Dial: func(context.Context, string, string) (net.Conn, error) {
		return nil, errors.New("these tests use no DNS")
	}}
	os.Exit(m.Run())
}

// journal is a list that servers write and tests read.
type journal[Entry any] struct {
	mutex   sync.Mutex
	entries []Entry
}

func (j *journal[Entry]) add(entry Entry) {
	j.mutex.Lock()
	defer j.mutex.Unlock()
	j.entries = append(j.entries, entry)
}

func (j *journal[Entry]) all() []Entry {
	j.mutex.Lock()
	defer j.mutex.Unlock()
	return append([]Entry(nil), j.entries...)
}

type logJournal struct{ journal[string] }

func (l *logJournal) Write(line []byte) (int, error) {
	l.add(string(line))
	return len(line), nil
}

// seen is what a host got.
type seen struct {
	Host, Target  string
	Authorization []string
}

// world is an issuer, a company's proxy that leads every name to one host, and the proxy under test.
type world struct {
	t      *testing.T
	config *config.Config
	env    map[string]string
	log    logJournal

	issuer *httptest.Server
	// exchanges has each form that the token endpoint got, with the login as id and secret.
	exchanges journal[url.Values]
	// tokenEndpoint replaces the one that gives what it is asked for.
	tokenEndpoint atomic.Pointer[http.HandlerFunc]

	host    *httptest.Server
	seen    journal[seen]
	company *httptest.Server
	// companyCalls has the method and the host of each request to the company's proxy.
	companyCalls journal[string]

	proxy   *Proxy
	address string
	client  *http.Client
}

func routeTo(host string, audiences ...string) config.Route {
	route := config.Route{Route: auth.Route{Destination: auth.Destination{Host: host}, Audiences: audiences}}
	if audiences == nil {
		route.Action = auth.Passthrough
	}
	return route
}

func fileWith(t *testing.T, content string) string {
	path := filepath.Join(t.TempDir(), "file")
	replaceFile(t, path, content)
	return path
}

func replaceFile(t *testing.T, path, content string) {
	require.NoError(t, os.WriteFile(path+".new", []byte(content), 0o600))
	require.NoError(t, os.Rename(path+".new", path))
}

func serve(t *testing.T, handler http.HandlerFunc) *httptest.Server {
	server := httptest.NewUnstartedServer(handler)
	server.Config = forward.NewServer(handler, forward.MaxHeadersSize)
	server.Start()
	t.Cleanup(server.Close)
	return server
}

// newWorld has the route tool. The handler may be nil.
func newWorld(t *testing.T, handler http.HandlerFunc) *world {
	w := &world{t: t}
	previous := slog.Default()
	slog.SetDefault(slog.New(slog.NewJSONHandler(&w.log, nil)))
	t.Cleanup(func() { slog.SetDefault(previous) })

	w.issuer = serve(t, w.serveIssuer)
	w.host = serve(t, func(writer http.ResponseWriter, r *http.Request) {
		got := seen{Host: r.Host, Target: r.RequestURI, Authorization: r.Header["Authorization"]}
		w.seen.add(got)
		if handler != nil {
			handler(writer, r)
			return
		}
		forward.WriteJSON(writer, http.StatusOK, got)
	})
	w.company = serve(t, w.serveCompany)
	companyURL := "http://staff:" + proxyPassword + "@" + w.company.Listener.Addr().String()
	w.env = map[string]string{"APP_HTTP_PROXY": companyURL, "APP_https_proxy": companyURL}
	w.config = &config.Config{
		Issuer:       config.Issuer{URL: w.issuer.URL},
		ClientIDFile: fileWith(t, clientID),
		Outbound: &config.Outbound{
			Namespace:        "team1",
			Routes:           []config.Route{routeTo("tool", "team1/tool")},
			NoTokenPolicy:    config.NoTokenDeny,
			ClientSecretFile: fileWith(t, clientSecret+"\n"),
		},
	}
	return w
}

func (w *world) newProxy() (*Proxy, error) {
	return New(w.config, w.issuer.URL, func(name string) string { return w.env[name] })
}

func (w *world) start() *world {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(w.t, err)
	w.address = listener.Addr().String()
	w.config.Outbound.Port = int32(listener.Addr().(*net.TCPAddr).Port)
	w.proxy, err = w.newProxy()
	require.NoError(w.t, err)
	go func() { _ = w.proxy.Serve(listener) }() // It ends with the test.
	w.client = &http.Client{
		Transport:     &http.Transport{Proxy: http.ProxyURL(&url.URL{Scheme: "http", Host: w.address})},
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	w.t.Cleanup(func() { w.proxy.Close() })
	return w
}

// token signs with a shared key, which is quick. The proxy never checks a signature on the way out.
func (w *world) token(subject string, changes issuertest.Claims) string {
	claims := (&issuertest.Issuer{URL: w.issuer.URL}).Claims("planner", changes)
	claims["sub"] = subject
	return issuertest.Sign(jose.SigningKey{Algorithm: jose.HS256, Key: make([]byte, 32)}, "JWT", claims)
}

func (w *world) serveIssuer(writer http.ResponseWriter, r *http.Request) {
	if r.Method == http.MethodGet {
		(&issuertest.Issuer{URL: w.issuer.URL}).ServeHTTP(writer, r)
		return
	}
	assert.NoError(w.t, r.ParseForm())
	if id, secret, hasLogin := r.BasicAuth(); hasLogin {
		id, _ = url.QueryUnescape(id) // The tests compare both.
		secret, _ = url.QueryUnescape(secret)
		r.PostForm.Set("login", id+" "+secret)
	}
	w.exchanges.add(r.PostForm)
	if replacement := w.tokenEndpoint.Load(); replacement != nil {
		(*replacement)(writer, r)
		return
	}
	w.grant(writer, r)
}

func (w *world) grant(writer http.ResponseWriter, r *http.Request) {
	subject, _ := payloadOf(r.PostForm.Get("subject_token"))["sub"].(string)
	granted := w.token(subject, issuertest.Claims{"aud": r.PostForm["audience"], "scope": r.PostForm.Get("scope")})
	forward.WriteJSON(writer, http.StatusOK, map[string]any{"access_token": granted, "token_type": "Bearer", "expires_in": 300})
}

func (w *world) setTokenEndpoint(handler http.HandlerFunc) {
	w.tokenEndpoint.Store(&handler)
}

func (w *world) issuerAnswers(status int, body string) {
	w.setTokenEndpoint(func(writer http.ResponseWriter, _ *http.Request) {
		writer.WriteHeader(status)
		fmt.Fprint(writer, body)
	})
}

// payloadOf is empty for what is no JWT.
func payloadOf(token string) map[string]any {
	var payload map[string]any
	if signed, err := jose.ParseSignedCompact(strings.TrimPrefix(token, "Bearer "), []jose.SignatureAlgorithm{jose.HS256}); err == nil {
		_ = json.Unmarshal(signed.UnsafePayloadWithoutVerification(), &payload) // Callers compare the result.
	}
	return payload
}

func (w *world) serveCompany(writer http.ResponseWriter, r *http.Request) {
	w.companyCalls.add(r.Method + " " + r.URL.Host)
	login := http.Request{Header: http.Header{"Authorization": r.Header["Proxy-Authorization"]}}
	if _, password, _ := login.BasicAuth(); password != proxyPassword {
		writer.WriteHeader(http.StatusProxyAuthRequired)
		return
	}
	hostAddress := w.host.Listener.Addr().String()
	if r.Method != http.MethodConnect {
		proxy := httputil.ReverseProxy{ErrorLog: forward.DiscardedLog, Rewrite: func(request *httputil.ProxyRequest) {
			request.Out.URL.Host = hostAddress
			request.Out.URL.RawQuery = r.URL.RawQuery
		}}
		proxy.ServeHTTP(writer, r)
		return
	}
	host, err := net.Dial("tcp", hostAddress)
	if err != nil {
		writer.WriteHeader(http.StatusBadGateway)
		return
	}
	defer host.Close()
	caller, _, err := forward.Hijack(writer)
	if assert.NoError(w.t, err) {
		defer caller.Close()
		fmt.Fprint(caller, "HTTP/1.1 200 OK\r\n\r\n")
		go func() { _ = pipe(host, caller) }() // Either side may break off.
		_ = pipe(caller, host)
	}
}

// outcome is the answer to a call: what the host saw, or the proxy's refusal.
type outcome struct {
	seen
	Status          int
	Header          http.Header
	Reason, Message string
}

// token returns the payload of the token that the host got.
func (o outcome) token() map[string]any {
	return payloadOf(strings.Join(o.Authorization, ","))
}

func outcomeOf(response *http.Response, err error) outcome {
	if err != nil {
		return outcome{Message: err.Error()}
	}
	defer response.Body.Close()
	body, _ := io.ReadAll(response.Body) // Callers compare the result.
	o := outcome{Status: response.StatusCode, Header: response.Header}
	_ = json.NewDecoder(bytes.NewReader(body)).Decode(&o)
	return o
}

func (w *world) request(method, target string, authorization ...string) *http.Request {
	request, err := http.NewRequestWithContext(w.t.Context(), method, target, nil)
	require.NoError(w.t, err)
	request.Header["Authorization"] = authorization
	return request
}

func (w *world) call(method, target string, authorization ...string) outcome {
	return outcomeOf(w.client.Do(w.request(method, target, authorization...)))
}

func (w *world) post(target, token string) outcome {
	return w.call(http.MethodPost, target, "Bearer "+token)
}

// rawConn is a connection to the proxy, on which a test writes its own bytes.
type rawConn struct {
	forward.Conn
	reader *bufio.Reader
}

func (c *rawConn) Read(buffer []byte) (int, error) {
	return c.reader.Read(buffer)
}

func (c *rawConn) send(text string) outcome {
	fmt.Fprint(c, text)
	return outcomeOf(http.ReadResponse(c.reader, nil))
}

func (w *world) dial() *rawConn {
	conn, err := net.Dial("tcp", w.address)
	require.NoError(w.t, err)
	w.t.Cleanup(func() { conn.Close() })
	require.NoError(w.t, conn.SetDeadline(time.Now().Add(patience)))
	return &rawConn{Conn: forward.Conn{Conn: conn}, reader: bufio.NewReader(conn)}
}

// connect returns false if the proxy refuses the tunnel.
func (c *rawConn) connect(target string) bool {
	fmt.Fprintf(c, "CONNECT %s HTTP/1.1\r\nHost: tool\r\n\r\n", target)
	response, err := http.ReadResponse(c.reader, &http.Request{Method: http.MethodConnect}) //nolint:bodyclose // It is the tunnel.
	return err == nil && response.StatusCode == http.StatusOK
}

func (w *world) tunnel(target string) *rawConn {
	conn := w.dial()
	require.True(w.t, conn.connect(target))
	return conn
}

// awaitLog returns the whole log, once it has the text.
func (w *world) awaitLog(text string) (log string) {
	w.t.Helper()
	require.EventuallyWithT(w.t, func(t *assert.CollectT) {
		log = strings.Join(w.log.all(), "")
		assert.Contains(t, log, text)
	}, patience, 5*time.Millisecond)
	return log
}
