package outbound

import (
	"bufio"
	"context"
	"crypto/tls"
	"encoding/pem"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/coder/websocket"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/health"
	healthpb "google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"github.com/kagenti/kagenti-webhook/server/proxy/config"
)

func TestHTTPInATunnelGoesToTheTunnelsTarget(t *testing.T) {
	w := newWorld(t, nil).start()
	request := "POST /mcp HTTP/1.1\r\nHost: %s\r\nAuthorization: Bearer " + w.token("alice", nil) + "\r\n\r\n"

	routed := w.tunnel("tool:80")
	for inner, want := range map[string]string{"tool": "tool", "llm.example": "tool:80"} {
		got := routed.send(fmt.Sprintf(request, inner))
		assert.Equal(t, want, got.Host)
		assert.Equal(t, []any{"team1/tool"}, got.token()["aud"])
	}
	assert.Equal(t, seen{Host: "llm.example:80", Target: "/mcp"}, w.tunnel("llm.example:80").send(fmt.Sprintf(request, "tool")).seen)
	long := "/" + strings.Repeat("a", 2*maxFirstLine)
	got := w.tunnel("llm.example:80").send(strings.Replace(fmt.Sprintf(request, "tool"), "/mcp", long, 1))
	assert.Equal(t, seen{Host: "llm.example:80", Target: long}, got.seen)
}

func TestLateHTTPInATunnelIsStillRead(t *testing.T) {
	w := newWorld(t, nil).start()
	silent, halting, lowerCase := w.tunnel("llm.example:80"), w.tunnel("llm.example:80"), w.tunnel("llm.example:80")
	fmt.Fprint(halting, "GE")
	fmt.Fprint(lowerCase, "pos")
	require.Eventually(t, func() bool { return len(w.companyCalls.all()) == 3 }, patience, 10*time.Millisecond)

	rest := "T / HTTP/1.1\r\nHost: llm.example\r\nAuthorization: Bearer " + w.token("alice", nil) + "\r\n\r\n"
	assert.Equal(t, seen{Host: "llm.example", Target: "/"}, silent.send("GE"+rest).seen)
	assert.Equal(t, seen{Host: "llm.example", Target: "/"}, halting.send(rest).seen)
	assert.Equal(t, seen{Host: "llm.example", Target: "/"}, lowerCase.send(rest).seen)
}

// echoServer sends its greeting, then all that it gets, and then "bye".
func echoServer(t *testing.T, greeting string) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	t.Cleanup(func() { listener.Close() })
	go func() {
		if conn, err := listener.Accept(); err == nil {
			defer conn.Close()
			_, _ = io.Copy(conn, io.MultiReader(strings.NewReader(greeting), conn, strings.NewReader("bye"))) // The test compares it.
		}
	}()
	return listener.Addr().String()
}

// expect reads as many bytes as it wants.
func expect(t *testing.T, from io.Reader, want string) {
	t.Helper()
	got := make([]byte, len(want))
	_, err := io.ReadFull(from, got)
	require.NoError(t, err)
	assert.Equal(t, want, string(got))
}

func TestOtherTunnelsAreRelayedUntouched(t *testing.T) {
	w := newWorld(t, nil).start()
	for _, test := range []struct{ greeting, sent string }{
		{"", "\x00\x00\x00\x08\x04\xd2\x16\x2f"},
		{"", "hello"},
		{"", "GET key\r\n"},
		{"", "OPTIONS * RTSP/1.0\r\n\r\n"},
		{"220 mail.example\r\n", "EHLO agent\r\n"},
	} {
		conn := w.tunnel(echoServer(t, test.greeting))

		expect(t, conn, test.greeting)
		fmt.Fprint(conn, test.sent)
		expect(t, conn, test.sent)
		require.NoError(t, conn.CloseWrite())
		expect(t, conn, "bye")
	}
	w.awaitLog(`"status":200,"reason":"tunnel"`)
}

// useTLS moves the host to https. Its certificate is for example.com.
func (w *world) useTLS() (caBundle string) {
	w.host = httptest.NewUnstartedServer(w.host.Config.Handler)
	w.host.EnableHTTP2 = true
	w.host.TLS = &tls.Config{NextProtos: []string{"h2", "http/1.1"}}
	w.host.StartTLS()
	w.t.Cleanup(w.host.Close)
	route := routeTo("example.com", "team1/tool")
	route.TLS = true
	w.config.Outbound.Routes = []config.Route{route}
	return caOf(w.host)
}

func caOf(server *httptest.Server) string {
	return string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}))
}

func TestTLSToTheDestination(t *testing.T) {
	w := newWorld(t, nil)
	caBundle := w.useTLS()
	alice := w.token("alice", nil)
	assert.Contains(t, w.start().post("http://example.com/", alice).Message, "unknown authority")
	assert.Empty(t, w.seen.all())

	w.config.Issuer.CABundle = caBundle
	w.start()

	assert.Equal(t, "alice", w.post("http://example.com:80/", alice).token()["sub"])
	assert.Equal(t, "alice", w.post("http://example.com:8443/", alice).token()["sub"])
	assert.Equal(t, []string{"CONNECT example.com:443", "CONNECT example.com:443", "CONNECT example.com:8443"}, w.companyCalls.all())
}

func TestRedirectWithinAHostStaysOnItsRoute(t *testing.T) {
	w := newWorld(t, func(writer http.ResponseWriter, r *http.Request) {
		http.Redirect(writer, r, r.URL.Query().Get("to"), http.StatusTemporaryRedirect)
	})
	w.config.Issuer.CABundle = w.useTLS()
	alice := w.start().token("alice", nil)

	for to, want := range map[string]string{
		"https://example.com/mcp/":      "http://example.com/mcp/",
		"https://example.com:443/mcp/":  "http://example.com/mcp/",
		"https://example.com/a%252Fb|":  "http://example.com/a%2Fb%7C",
		"https://example.com":           "http://example.com",
		"https://example.com:8443/":     "https://example.com:8443/",
		"https://example.com.example/a": "https://example.com.example/a",
	} {
		assert.Equal(t, want, w.post("http://example.com/?to="+to, alice).Header.Get("Location"))
	}
	assert.Len(t, w.seen.all(), 6)
}

func TestAppsOwnTLSIsRelayedThroughItsHTTPSProxy(t *testing.T) {
	w := newWorld(t, nil)
	w.useTLS()
	delete(w.env, "APP_HTTP_PROXY")
	w.start().client.Transport.(*http.Transport).TLSClientConfig = w.host.Client().Transport.(*http.Transport).TLSClientConfig.Clone()
	w.client.Transport.(*http.Transport).TLSClientConfig.NextProtos = nil

	assert.Equal(t, []string{"Bearer sk-key"}, w.post("https://example.com/", "sk-key").Authorization)
	assert.Equal(t, []string{"CONNECT example.com:443"}, w.companyCalls.all())
}

func TestTunnelForTLSFindsTheCompanysProxy(t *testing.T) {
	for _, test := range []struct{ unset, target, sent string }{
		{"APP_HTTP_PROXY", "late.example:443", ""},
		{"APP_HTTP_PROXY", "llm.example:8443", "\x16"},
		{"APP_https_proxy", "llm.example:443", "\x16"},
	} {
		w := newWorld(t, nil)
		delete(w.env, test.unset)

		fmt.Fprint(w.start().tunnel(test.target), test.sent)

		require.Eventually(t, func() bool { return len(w.companyCalls.all()) > 0 }, patience, time.Millisecond, test)
		assert.Equal(t, []string{"CONNECT " + test.target}, w.companyCalls.all())
	}
}

func TestStreamsAreNotHeldBackInEitherDirection(t *testing.T) {
	w := newWorld(t, func(writer http.ResponseWriter, r *http.Request) {
		controller := http.NewResponseController(writer)
		assert.NoError(t, controller.EnableFullDuplex())
		writer.Header().Set("Content-Length", "8")
		for lines := bufio.NewScanner(r.Body); lines.Scan(); {
			fmt.Fprintln(writer, lines.Text())
			assert.NoError(t, controller.Flush())
		}
	}).start()
	conn := w.tunnel(w.host.Listener.Addr().String())

	fmt.Fprint(conn, "POST / HTTP/1.1\r\nHost: a\r\nTransfer-Encoding: chunked\r\n\r\n4\r\none\n\r\n")
	response, err := http.ReadResponse(conn.reader, nil)
	require.NoError(t, err)
	defer response.Body.Close()
	lines := bufio.NewScanner(response.Body)
	require.True(t, lines.Scan())
	assert.Equal(t, "one", lines.Text())
	fmt.Fprint(conn, "4\r\ntwo\n\r\n0\r\n\r\n")
	require.True(t, lines.Scan())
	assert.Equal(t, "two", lines.Text())
}

func TestWebSocketGetsTheExchangedToken(t *testing.T) {
	w := newWorld(t, func(writer http.ResponseWriter, r *http.Request) {
		if socket, err := websocket.Accept(writer, r, nil); assert.NoError(t, err) {
			conn := websocket.NetConn(r.Context(), socket, websocket.MessageText)
			_, _ = io.Copy(conn, conn) // It ends with the test.
		}
	}).start()
	tunnelling := &http.Transport{DialContext: func(_ context.Context, _, target string) (net.Conn, error) { return w.tunnel(target), nil }}

	for i, client := range []*http.Client{w.client, {Transport: tunnelling}} {
		options := &websocket.DialOptions{HTTPClient: client, HTTPHeader: http.Header{"Authorization": {"Bearer " + w.token("alice", nil)}}}
		socket, _, err := websocket.Dial(t.Context(), "ws://tool/", options) //nolint:bodyclose // The library closes it.
		require.NoError(t, err)
		require.NoError(t, socket.Write(t.Context(), websocket.MessageText, []byte("hello")))
		_, echo, err := socket.Read(t.Context())
		require.NoError(t, err)
		require.NoError(t, socket.Close(websocket.StatusNormalClosure, ""))

		assert.Equal(t, "hello", string(echo))
		assert.Equal(t, []any{"team1/tool"}, payloadOf(w.seen.all()[i].Authorization[0])["aud"])
		assert.Equal(t, "CONNECT tool:80", w.companyCalls.all()[i])
	}
	w.awaitLog(`"status":101,"reason":"exchanged"`)
}

// healthClient tunnels, as gRPC clients do.
func (w *world) healthClient(target string) healthpb.HealthClient {
	conn, err := grpc.NewClient("passthrough:///"+target, grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithContextDialer(func(_ context.Context, target string) (net.Conn, error) { return w.tunnel(target), nil }))
	require.NoError(w.t, err)
	w.t.Cleanup(func() { conn.Close() })
	return healthpb.NewHealthClient(conn)
}

func TestGRPCInATunnel(t *testing.T) {
	server := grpc.NewServer()
	healthpb.RegisterHealthServer(server, health.NewServer())
	for _, hasTLS := range []bool{false, true} {
		w := newWorld(t, server.ServeHTTP)
		w.config.Outbound.Routes[0].Destination.Host = "example.com"
		if hasTLS {
			w.config.Issuer.CABundle = w.useTLS()
		}
		w.start()
		ctx := metadata.AppendToOutgoingContext(t.Context(), "authorization", "Bearer "+w.token("alice", nil))
		client := w.healthClient("example.com:50051")

		_, err := client.Check(t.Context(), &healthpb.HealthCheckRequest{})
		assert.Equal(t, codes.Unauthenticated, status.Code(err))
		_, err = client.Check(ctx, &healthpb.HealthCheckRequest{Service: "unknown"})
		assert.Equal(t, codes.NotFound, status.Code(err))
		stream, err := client.Watch(ctx, &healthpb.HealthCheckRequest{})
		require.NoError(t, err)
		first, err := stream.Recv()
		require.NoError(t, err)
		assert.Equal(t, healthpb.HealthCheckResponse_SERVING, first.GetStatus())
		assert.Equal(t, []any{"team1/tool"}, payloadOf(w.seen.all()[0].Authorization[0])["aud"])

		if !hasTLS {
			_, err = w.healthClient("other.example:50051").Check(ctx, &healthpb.HealthCheckRequest{})
			require.NoError(t, err)
			assert.Empty(t, w.seen.all()[2].Authorization)
		}
	}
}

// A gRPC server of its own sends an error as one frame of headers, and sends its settings before it is spoken to.
func TestGRPCErrorKeepsItsCode(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	server := grpc.NewServer()
	go func() { _ = server.Serve(listener) }() // It ends with the test.
	defer server.Stop()
	client := newWorld(t, nil).start().healthClient(listener.Addr().String())

	for range 200 {
		_, err := client.Check(t.Context(), &healthpb.HealthCheckRequest{})
		require.Equal(t, codes.Unimplemented, status.Code(err))
	}
}

func TestTunnelThroughACompanysProxyWithTLSOrSOCKS(t *testing.T) {
	const request = "\x00 is not HTTP at all"
	w := newWorld(t, nil)
	secure := httptest.NewTLSServer(http.HandlerFunc(w.serveCompany))
	defer secure.Close()
	w.config.Issuer.CABundle = caOf(secure)
	// It sends SOCKS 5's two agreements at once, and then echoes our side of the handshake.
	socks := echoServer(t, "\x05\x00"+"\x05\x00\x00\x01\x00\x00\x00\x00\x00\x00")

	for via, want := range map[string]string{
		"https://staff:" + proxyPassword + "@" + secure.Listener.Addr().String(): "400 Bad Request",
		"socks5://" + socks: "pg.corp.example\x15\x38" + request,
	} {
		w.env["APP_HTTP_PROXY"] = via
		conn := w.start().tunnel("pg.corp.example:5432")
		fmt.Fprint(conn, request+"\r\n")

		line, err := conn.reader.ReadString('\n')

		require.NoError(t, err)
		assert.Contains(t, line, want)
		conn.Close()
	}
}

func TestNoProxyIsAppliedAfterRouting(t *testing.T) {
	w := newWorld(t, nil)
	w.config.Outbound.Routes = []config.Route{routeTo("*.team1.svc", "team1/tool")}
	w.env["APP_NO_PROXY"] = "maps,news.team1.svc,.internal.example"
	alice := w.start().token("alice", nil)

	// A call that goes round the company's proxy needs DNS, which these tests do not have.
	for _, host := range []string{"maps", "news", "db.internal.example"} {
		assert.Contains(t, w.post("http://"+host, alice).Message, "these tests use no DNS")
	}
	fmt.Fprint(w.tunnel("db.internal.example:5432"), "\x00")
	assert.Equal(t, "alice", w.post("http://tool", alice).token()["sub"])

	w.awaitLog(`"method":"CONNECT","host":"db.internal.example:5432","path":"","status":502,"reason":"host-unreachable"`)
	assert.Contains(t, w.awaitLog("name it in env too"), `"route":"*.team1.svc","error":"the proxy got no answer from http://maps.team1.svc`)
	assert.Equal(t, []string{"POST tool.team1.svc"}, w.companyCalls.all())
}

func TestRoutedServiceGoesDirectIfNoProxyHasAnyOfItsNames(t *testing.T) {
	for _, noProxy := range []string{".svc", ".cluster.local", "tool.team1", "tool:80"} {
		w := newWorld(t, nil)
		w.env["APP_NO_PROXY"] = noProxy
		w.config.Outbound.Routes = append(w.config.Outbound.Routes, routeTo("example.com", "maps"))
		alice := w.start().token("alice", nil)

		for _, host := range []string{"tool", "tool.team1", "tool.team1.svc", "tool.team1.svc.cluster.local"} {
			assert.Contains(t, w.post("http://"+host, alice).Message, "these tests use no DNS")
		}
		upgrade := "GET / HTTP/1.1\r\nHost: tool\r\nConnection: Upgrade\r\nUpgrade: websocket\r\nAuthorization: Bearer " + alice + "\r\n\r\n"
		assert.Contains(t, w.tunnel("tool:80").send(upgrade).Message, "these tests use no DNS")
		w.post("http://example.com", alice)
		w.post("http://unrouted", alice)

		assert.Equal(t, []string{"POST example.com", "POST unrouted"}, w.companyCalls.all(), noProxy)
	}
}

func TestRefusalOfTheCompanysProxyIsLoggedWithoutThePassword(t *testing.T) {
	w := newWorld(t, nil)
	w.env = map[string]string{
		"APP_HTTP_PROXY":  "staff:wrong-password@" + w.company.Listener.Addr().String(),
		"APP_HTTPS_PROXY": "http://staff:wrong-password#@proxy.example",
	}
	conn := w.start().tunnel("db.example:5432")

	fmt.Fprint(conn, "\x00")
	_, err := conn.reader.ReadByte()

	require.ErrorIs(t, err, io.EOF)
	assert.Equal(t, http.StatusProxyAuthRequired, w.call(http.MethodGet, "http://llm.example").Status)
	w.awaitLog("the app's HTTPS_PROXY is not a URL")
	assert.NotContains(t, w.awaitLog("the company's proxy: it answers CONNECT with 407"), "wrong-password")
}

func TestCompanysProxyThatIsOurOwnPortIsIgnored(t *testing.T) {
	for _, value := range []string{"http://127.0.0.1:8081", "localhost:8081", "http://LOCALHOST:8081/"} {
		assert.Empty(t, usableProxy("HTTP_PROXY", value, 8081))
	}
	assert.Equal(t, "http://127.0.0.1:3128", usableProxy("HTTP_PROXY", "127.0.0.1:3128", 8081))
}
