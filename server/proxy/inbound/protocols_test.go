package inbound

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/coder/websocket"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/net/http2"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/health"
	healthpb "google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"github.com/kagenti/kagenti-webhook/crds/auth"
	"github.com/kagenti/kagenti-webhook/server/proxy/config"
	"github.com/kagenti/kagenti-webhook/server/proxy/connections"
	"github.com/kagenti/kagenti-webhook/server/proxy/forward"
	"github.com/kagenti/kagenti-webhook/server/proxy/issuertest"
)

const firstEvent = "data: working\n"

// streamForever sends one event, so a proxy that holds anything back makes its caller wait.
func streamForever(w http.ResponseWriter, r *http.Request) {
	if length := r.URL.Query().Get("length"); length != "" {
		w.Header().Set("Content-Length", length)
	}
	fmt.Fprint(w, firstEvent)
	w.(http.Flusher).Flush()
	<-r.Context().Done()
}

// eachProtocol gives the test a client for HTTP/1.1, and one for cleartext HTTP/2.
func eachProtocol(t *testing.T, test func(*testing.T, *http.Client)) {
	protocols := new(http.Protocols)
	protocols.SetUnencryptedHTTP2(true)
	for name, transport := range map[string]*http.Transport{"HTTP1": {}, "HTTP2": {Protocols: protocols}} {
		t.Run(name, func(t *testing.T) { test(t, &http.Client{Transport: transport, Timeout: patience}) })
	}
}

func (p proxy) post(client *http.Client, target string, body io.Reader) *bufio.Reader {
	request, err := http.NewRequestWithContext(p.t.Context(), http.MethodPost, "http://"+p.address+target, body)
	require.NoError(p.t, err)
	request.Header.Set("Authorization", "Bearer "+goodToken)
	response, err := client.Do(request)
	require.NoError(p.t, err)
	p.t.Cleanup(func() { response.Body.Close() })
	return bufio.NewReader(response.Body)
}

func assertLine(t *testing.T, want string, lines *bufio.Reader) {
	line, err := lines.ReadString('\n')
	require.NoError(t, err)
	assert.Equal(t, want, line)
}

func TestStreamIsNotHeldBack(t *testing.T) {
	eachProtocol(t, func(t *testing.T, client *http.Client) {
		p := proxyFor(t, streamForever)

		assertLine(t, firstEvent, p.post(client, "/events", nil))
		assertLine(t, firstEvent, p.post(client, "/events?length=1000", nil))
	})
}

func TestBothDirectionsStreamAtOnce(t *testing.T) {
	eachProtocol(t, func(t *testing.T, client *http.Client) {
		p := proxyFor(t, func(w http.ResponseWriter, r *http.Request) {
			assert.NoError(t, http.NewResponseController(w).EnableFullDuplex())
			w.(http.Flusher).Flush()
			for lines := bufio.NewScanner(r.Body); lines.Scan(); {
				fmt.Fprintln(w, lines.Text())
				w.(http.Flusher).Flush()
			}
		})
		body, upload := io.Pipe()
		defer upload.Close()
		go fmt.Fprintln(upload, "first")

		echo := p.post(client, "/echo", body)

		assertLine(t, "first\n", echo)
		fmt.Fprintln(upload, "second")
		assertLine(t, "second\n", echo)
	})
}

func TestBodyArrivesWhole(t *testing.T) {
	eachProtocol(t, func(t *testing.T, client *http.Client) {
		p := proxyFor(t, func(w http.ResponseWriter, r *http.Request) {
			body, _ := io.ReadAll(r.Body) // The caller compares it.
			fmt.Fprintf(w, "%d %s\n", r.ContentLength, body)
		})

		for _, size := range []int{0, 1, forward.MaxShortBody, forward.MaxShortBody + 1, 1 << 20} {
			body := strings.Repeat("a", size)
			assertLine(t, fmt.Sprintln(size, body), p.post(client, "/mcp", strings.NewReader(body)))
		}
	})
}

func TestCutOffBodyGetsNoAnswer(t *testing.T) {
	app := &recorder{}
	conn, replies := proxyFor(t, app.ServeHTTP).open(requestText("POST /mcp", bearer, "Content-Length: 2") + "x")

	require.NoError(t, conn.(*net.TCPConn).CloseWrite())

	_, err := replies.ReadByte()
	require.ErrorIs(t, err, io.EOF)
	assert.Empty(t, app.take())
}

func TestAnswerDuringAnUploadEndsTheConnection(t *testing.T) {
	p := proxyFor(t, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/read" {
			_, _ = io.Copy(io.Discard, r.Body) // The test is about the connection.
		}
		assert.NoError(t, http.NewResponseController(w).EnableFullDuplex())
		w.(http.Flusher).Flush()
	})
	const chunked = "Transfer-Encoding: chunked"

	assert.True(t, p.send(requestText("POST /early", bearer, chunked)+"1\r\nx\r\n").closes)
	assert.False(t, p.send(requestText("POST /read", bearer, chunked)+"1\r\nx\r\n0\r\n\r\n").closes)
}

func TestBurstOfHTTP2RequestsIsServed(t *testing.T) {
	p := proxyFor(t, func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "served") })
	request := testRequest{method: "GET", host: "agent", target: "/mcp", headers: []string{bearer}}

	_, replies := p.open(string(http2Request(slices.Repeat([]testRequest{request}, connections.MaxHTTP2Streams))))

	frames := http2.NewFramer(nil, replies)
	for served := 0; served < connections.MaxHTTP2Streams; {
		frame, err := frames.ReadFrame()
		require.NoError(t, err)
		if data, isData := frame.(*http2.DataFrame); isData && len(data.Data()) > 0 {
			require.Equal(t, "served", string(data.Data()))
			served++
		}
	}
}

func TestBrokenStreamDoesNotLookComplete(t *testing.T) {
	eachProtocol(t, func(t *testing.T, client *http.Client) {
		p := proxyFor(t, func(w http.ResponseWriter, _ *http.Request) {
			fmt.Fprint(w, firstEvent)
			w.(http.Flusher).Flush()
			panic(http.ErrAbortHandler)
		})

		_, err := io.ReadAll(p.post(client, "/events", nil))

		assert.Error(t, err)
	})
}

func TestRefusedCallerIsNotAskedForItsBody(t *testing.T) {
	p := proxyFor(t, http.NotFound)

	reply := p.send(requestText("POST /upload", "Content-Length: 100000000", "Expect: 100-continue"))

	assert.Equal(t, 401, reply.status)
}

func TestWebSocket(t *testing.T) {
	p := proxyFor(t, func(w http.ResponseWriter, r *http.Request) {
		if socket, err := websocket.Accept(w, r, nil); assert.NoError(t, err) {
			conn := websocket.NetConn(r.Context(), socket, websocket.MessageText)
			_, _ = io.Copy(conn, conn) // It ends with the test.
		}
	})
	url := "ws://" + p.address + "/socket"

	_, _, err := websocket.Dial(t.Context(), url, nil) //nolint:bodyclose // The library closes it.
	require.ErrorContains(t, err, "401")

	options := &websocket.DialOptions{HTTPHeader: http.Header{"Authorization": {"Bearer " + goodToken}}}
	socket, _, err := websocket.Dial(t.Context(), url, options) //nolint:bodyclose // The library closes it.
	require.NoError(t, err)
	conn := websocket.NetConn(t.Context(), socket, websocket.MessageText)
	fmt.Fprintln(conn, "hello")
	assertLine(t, "hello\n", bufio.NewReader(conn))
	assert.NoError(t, conn.Close())
}

func TestWebSocketLosesNoEarlyOrLateData(t *testing.T) {
	p := proxyFor(t, func(w http.ResponseWriter, _ *http.Request) {
		conn, _, err := http.NewResponseController(w).Hijack()
		if assert.NoError(t, err) {
			defer conn.Close()
			fmt.Fprint(conn, "HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\r\n")
			received, _ := io.ReadAll(conn) // The caller compares it.
			fmt.Fprintf(conn, "got %s\n", received)
		}
	})
	conn, replies := p.open(requestText("GET /socket", bearer, "Connection: Upgrade", "Upgrade: websocket") + "early")
	require.Equal(t, 101, p.read(replies).status)

	require.NoError(t, conn.(*net.TCPConn).CloseWrite())

	assertLine(t, "got early\n", replies)
}

func TestDeclinedWebSocketOpensNoTunnel(t *testing.T) {
	app := &recorder{}
	p := proxyFor(t, app.ServeHTTP)

	_, replies := p.open(requestText("GET /socket", bearer, "Connection: Upgrade", "Upgrade: websocket") + requestText("POST /mcp"))

	assert.Equal(t, 200, p.read(replies).status)
	assert.Equal(t, 401, p.read(replies).status)
	assert.Len(t, app.take(), 1)
}

func TestGRPC(t *testing.T) {
	listener, port := listen(t, loopback)
	server, service := grpc.NewServer(), health.NewServer()
	healthpb.RegisterHealthServer(server, service)
	go func() { _ = server.Serve(listener) }()
	defer server.Stop()
	rules := []auth.Rule{{Subjects: []string{subject}, Scopes: []string{"profile"}}}
	p := startProxy(t, newHandlerWith(newApp([]int32{port}, nil), config.Config{Allow: rules}))
	conn, err := grpc.NewClient("passthrough:///"+p.address, grpc.WithTransportCredentials(insecure.NewCredentials()))
	require.NoError(t, err)
	defer conn.Close()
	client := healthpb.NewHealthClient(conn)
	allowed := metadata.AppendToOutgoingContext(t.Context(), "authorization", "Bearer "+goodToken)
	strangersToken := issuer.Token(audience, issuertest.Claims{"sub": "system:serviceaccount:team2:planner"})
	stranger := metadata.AppendToOutgoingContext(t.Context(), "authorization", "Bearer "+strangersToken)

	_, err = client.Check(t.Context(), &healthpb.HealthCheckRequest{})
	assert.Equal(t, codes.Unauthenticated, status.Code(err))
	assert.Equal(t, "send Authorization: Bearer with a token for the audience team1/weather", status.Convert(err).Message())
	_, err = client.Check(stranger, &healthpb.HealthCheckRequest{})
	assert.Equal(t, codes.PermissionDenied, status.Code(err))
	unscopedToken := issuer.Token(audience, issuertest.Claims{"sub": subject, "scope": nil})
	_, err = client.Check(metadata.AppendToOutgoingContext(t.Context(), "authorization", "Bearer "+unscopedToken), &healthpb.HealthCheckRequest{})
	assert.Equal(t, codes.PermissionDenied, status.Code(err))
	assert.Equal(t, "the token must have the scopes profile", status.Convert(err).Message())
	// The app sends this error as trailers only.
	_, err = client.Check(allowed, &healthpb.HealthCheckRequest{Service: "unknown"})
	assert.Equal(t, codes.NotFound, status.Code(err), err)
	_, err = client.Check(allowed, &healthpb.HealthCheckRequest{})
	require.NoError(t, err)

	stream, err := client.Watch(allowed, &healthpb.HealthCheckRequest{})
	require.NoError(t, err)
	for _, want := range []healthpb.HealthCheckResponse_ServingStatus{healthpb.HealthCheckResponse_SERVING, healthpb.HealthCheckResponse_NOT_SERVING} {
		update, err := stream.Recv()
		require.NoError(t, err)
		assert.Equal(t, want, update.GetStatus())
		service.Shutdown()
	}
}
