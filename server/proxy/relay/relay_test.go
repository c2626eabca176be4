package relay

import (
	"bufio"
	"bytes"
	"context"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/health"
	"google.golang.org/grpc/health/grpc_health_v1"

	"github.com/kagenti/kagenti-webhook/server/proxy/config"
	"github.com/kagenti/kagenti-webhook/server/proxy/connections"
	"github.com/kagenti/kagenti-webhook/server/proxy/podnet"
)

const (
	// podIP stands for the Pod's address. It is on loopback, where the apps of other tests do not listen.
	podIP     = "127.0.25.1"
	probePath = "/probes/app/readiness"
	patience  = 30 * time.Second
)

var caller = Caller{Addresses: podnet.Addresses{podIP}}

func TestMain(m *testing.M) {
	slog.SetDefault(slog.New(slog.DiscardHandler))
	os.Exit(m.Run())
}

func listen(t *testing.T, host string) (listener net.Listener, port int32) {
	listener, err := net.Listen("tcp", host+":0")
	require.NoError(t, err)
	t.Cleanup(func() { listener.Close() })
	return listener, portOf(listener)
}

func portOf(listener net.Listener) int32 {
	return int32(listener.Addr().(*net.TCPAddr).Port)
}

// startApp returns a call of the path / of an app that speaks only that protocol.
func startApp(t *testing.T, protocol config.Protocol, app http.HandlerFunc) config.Call {
	server := httptest.NewUnstartedServer(app)
	server.Config.ErrorLog = slog.NewLogLogger(slog.DiscardHandler, slog.LevelInfo)
	if protocol == config.H2C {
		server.Config.Protocols = new(http.Protocols)
		server.Config.Protocols.SetUnencryptedHTTP2(true)
	}
	if protocol == config.HTTPS {
		server.StartTLS()
	} else {
		server.Start()
	}
	t.Cleanup(server.Close)
	return config.Call{Protocol: protocol, Port: portOf(server.Listener), TimeoutSeconds: int32(patience.Seconds())}
}

// healthPort serves one probe at probePath.
type healthPort struct {
	t       *testing.T
	address string
}

func startRelay(t *testing.T, call config.Call, server *http.Server) healthPort {
	listener, _ := listen(t, podnet.Loopback)
	server.Handler = New(map[string]config.Call{probePath: call}, caller)
	pool := connections.NewPool(1 << 20)
	go func() { _ = pool.Serve(server, listener) }()
	t.Cleanup(func() { server.Close() })
	return healthPort{t: t, address: listener.Addr().String()}
}

func (h healthPort) send(text string) net.Conn {
	conn, err := net.Dial("tcp", h.address)
	require.NoError(h.t, err)
	h.t.Cleanup(func() { conn.Close() })
	require.NoError(h.t, conn.SetDeadline(time.Now().Add(patience)))
	_, _ = io.WriteString(conn, text) // It may be evicted meanwhile.
	return conn
}

const kubeletRequest = "GET " + probePath + " HTTP/1.1\r\nHost: pod\r\nConnection: close\r\n\r\n"

func (h healthPort) statusOn(conn net.Conn) int {
	response, err := http.ReadResponse(bufio.NewReader(conn), nil)
	require.NoError(h.t, err)
	defer response.Body.Close()
	return response.StatusCode
}

func TestStatusDecidesAnHTTPProbe(t *testing.T) {
	for _, protocol := range []config.Protocol{config.HTTP, config.HTTPS, config.H2C} {
		for status, passes := range map[int]bool{200: true, 204: true, 304: true, 399: true, 400: false, 401: false, 500: false} {
			call := startApp(t, protocol, func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(status) })

			err := caller.probe(t.Context(), call)

			assert.Equal(t, passes, err == nil, "%s %d: %v", protocol, status, err)
		}
	}
}

func TestProbeSendsWhatTheKubeletWould(t *testing.T) {
	requests := make(chan *http.Request, 1)
	call := startApp(t, config.HTTP, func(_ http.ResponseWriter, r *http.Request) { requests <- r })
	send := func(path string, headers ...config.Header) *http.Request {
		call.Path, call.Headers = path, headers
		require.NoError(t, caller.probe(t.Context(), call))
		request := <-requests
		request.Header.Del("Connection")
		return request
	}

	for path, want := range map[string]string{"": "/", "health": "/health", "/a?b=c&d": "/a?b=c&d", "/100%": "/100%25", "//other/a": "/a"} {
		assert.Equal(t, want, send(path).RequestURI)
	}

	plain := send("/")
	assert.Equal(t, podnet.Join(podIP, call.Port), plain.Host)
	assert.Equal(t, http.Header{"Accept": {"*/*"}, "User-Agent": {"kube-probe/kagenti"}}, plain.Header)

	custom := send("/", config.Header{Name: "host", Value: "agent.example"}, config.Header{Name: "user-agent", Value: "mine"},
		config.Header{Name: "accept", Value: "text/plain"}, config.Header{Name: "X-A", Value: "1"}, config.Header{Name: "x-a", Value: "2"})
	assert.Equal(t, "agent.example", custom.Host)
	assert.Equal(t, http.Header{"Accept": {"text/plain"}, "User-Agent": {"mine"}, "X-A": {"1", "2"}}, custom.Header)

	assert.Empty(t, send("/", config.Header{Name: "Accept"}, config.Header{Name: "User-Agent"}).Header)
}

func TestProbeFollowsRedirectsOnlyWithinTheApp(t *testing.T) {
	var strayCalls atomic.Int32
	own := startApp(t, config.HTTP, func(http.ResponseWriter, *http.Request) { strayCalls.Add(1) })
	call := startApp(t, config.HTTP, func(w http.ResponseWriter, r *http.Request) {
		switch to := r.URL.Query().Get("to"); {
		case r.URL.Path == "/loop":
			http.Redirect(w, r, "/loop", http.StatusFound)
		case to != "":
			http.Redirect(w, r, to, http.StatusFound)
		case r.URL.Path == "/bad":
			w.WriteHeader(http.StatusInternalServerError)
		}
	})
	guarded := Caller{Addresses: caller.Addresses, OwnPorts: []int32{own.Port}}

	for path, want := range map[string]string{
		"/?to=/good": "",
		"/?to=/bad":  "the status 500",
		"/loop":      "redirected 10 times",
		fmt.Sprintf("/?to=http://%s:%d/bad", podIP, call.Port): "the status 500",
		fmt.Sprintf("/?to=http://127.0.0.1:%d/", own.Port):     "",
		fmt.Sprintf("/?to=http://%s:%d/", podIP, own.Port):     "the proxy's own",
		fmt.Sprintf("/?to=http://%s:0%d/", podIP, own.Port):    "the proxy's own",
	} {
		call.Path = path
		if err := guarded.probe(t.Context(), call); want == "" {
			require.NoError(t, err, path)
		} else {
			require.ErrorContains(t, err, want, path)
		}
	}
	assert.Zero(t, strayCalls.Load())
}

func TestRedirectOfAMovedAppIsFollowed(t *testing.T) {
	call := startApp(t, config.HTTP, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/health" {
			http.Redirect(w, r, "http://"+r.Host+"/health/", http.StatusTemporaryRedirect)
			return
		}
		w.WriteHeader(http.StatusInternalServerError)
	})
	call.Path = "/health"
	call.Headers = []config.Header{{Name: "Host", Value: podnet.Join(podnet.Loopback, call.Port)}}
	require.ErrorContains(t, caller.probe(t.Context(), call), "the status 500")
}

func TestOnlyAPassIsReusedForHalfAPeriod(t *testing.T) {
	var calls atomic.Int32
	call := startApp(t, config.HTTP, func(w http.ResponseWriter, _ *http.Request) {
		if calls.Add(1) <= 2 {
			w.WriteHeader(http.StatusInternalServerError)
		}
	})
	call.PeriodSeconds = 7200
	p := New(map[string]config.Call{probePath: call}, caller)[probePath]

	assert.Equal(t, []bool{false, false, true, true}, []bool{p.run(), p.run(), p.run(), p.run()})
	assert.EqualValues(t, 3, calls.Load())

	p.passesUntil = p.passesUntil.Add(-time.Hour)
	assert.True(t, p.run())
	assert.EqualValues(t, 4, calls.Load())
}

func TestProbeReadsTheStartOfTheBody(t *testing.T) {
	endless := startApp(t, config.HTTP, func(w http.ResponseWriter, r *http.Request) {
		for r.Context().Err() == nil {
			fmt.Fprintln(w, "more")
		}
	})
	cutShort := startApp(t, config.HTTP, func(w http.ResponseWriter, _ *http.Request) { w.Header().Set("Content-Length", "10") })

	require.NoError(t, caller.probe(t.Context(), endless))
	require.ErrorIs(t, caller.probe(t.Context(), cutShort), io.ErrUnexpectedEOF)
	assert.NoError(t, caller.Hook(t.Context(), cutShort), "a hook needs only an answer")
}

func TestTCPProbeFindsAnAppOnThePodsAddress(t *testing.T) {
	listener, port := listen(t, podIP)
	call := config.Call{Protocol: config.TCP, Port: port}
	require.NoError(t, caller.probe(t.Context(), call))

	listener.Close()

	assert.ErrorContains(t, caller.probe(t.Context(), call), "connection refused")
}

func TestGRPCProbeAsksTheHealthService(t *testing.T) {
	certified := httptest.NewTLSServer(nil)
	certified.Close()
	withTLS := grpc.Creds(credentials.NewServerTLSFromCert(&certified.TLS.Certificates[0]))
	longName := strings.Repeat("agent.", 50)

	for protocol, options := range map[config.Protocol][]grpc.ServerOption{config.GRPC: nil, config.GRPCTLS: {withTLS}} {
		service := health.NewServer()
		service.SetServingStatus(longName, grpc_health_v1.HealthCheckResponse_SERVING)
		service.SetServingStatus("down", grpc_health_v1.HealthCheckResponse_NOT_SERVING)
		service.SetServingStatus("unsure", grpc_health_v1.HealthCheckResponse_UNKNOWN)
		server := grpc.NewServer(options...)
		grpc_health_v1.RegisterHealthServer(server, service)
		listener, port := listen(t, podnet.Loopback)
		go func() { _ = server.Serve(listener) }()
		t.Cleanup(server.Stop)
		ask := func(name string) error {
			return caller.probe(t.Context(), config.Call{Protocol: protocol, Port: port, Service: name})
		}

		require.NoError(t, ask(""))
		require.NoError(t, ask(longName))
		require.ErrorContains(t, ask("down"), "did not answer SERVING")
		require.ErrorContains(t, ask("unsure"), "did not answer SERVING")
		require.ErrorContains(t, ask("missing"), `the gRPC status "5"`)
	}

	notGRPC := startApp(t, config.H2C, func(http.ResponseWriter, *http.Request) {})
	notGRPC.Protocol = config.GRPC
	assert.ErrorContains(t, caller.probe(t.Context(), notGRPC), `the HTTP status 200 and the gRPC status ""`)
}

func TestNothingOfTheAppsAnswerReachesTheCaller(t *testing.T) {
	for appStatus, want := range map[int]string{201: "200 OK", 418: "503 Service Unavailable"} {
		h := startRelay(t, startApp(t, config.HTTP, func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Set-Cookie", "secret")
			http.Error(w, "secret", appStatus)
		}), new(http.Server))

		answer, err := io.ReadAll(h.send(kubeletRequest))

		require.NoError(t, err)
		assert.Contains(t, string(answer), "HTTP/1.1 "+want)
		assert.NotContains(t, string(answer), "secret")
	}
}

func TestProbeEndsWithItsOwnTimeoutAndNotTheServers(t *testing.T) {
	call := startApp(t, config.HTTP, func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() })
	call.TimeoutSeconds = 1
	h := startRelay(t, call, &http.Server{WriteTimeout: 500 * time.Millisecond})

	assert.Equal(t, http.StatusServiceUnavailable, h.statusOn(h.send(kubeletRequest)))
}

func TestFloodDoesNotEvictAWaitingProbe(t *testing.T) {
	arrived, finish := make(chan struct{}), make(chan struct{})
	h := startRelay(t, startApp(t, config.HTTP, func(http.ResponseWriter, *http.Request) {
		close(arrived)
		<-finish
	}), new(http.Server))
	kubelet := h.send(kubeletRequest)
	<-arrived

	first := h.send("GET /")
	for range 100 {
		h.send("GET /")
	}
	_, err := first.Read(make([]byte, 1))
	close(finish)

	require.NotErrorIs(t, err, os.ErrDeadlineExceeded, "the flood must be large enough to evict")
	assert.Equal(t, http.StatusOK, h.statusOn(kubelet))
}

func TestOnlyChangesAreLogged(t *testing.T) {
	var log bytes.Buffer
	defer slog.SetDefault(slog.Default())
	slog.SetDefault(slog.New(slog.NewTextHandler(&log, nil)))
	statuses := make(chan int, 1)
	call := startApp(t, config.HTTP, func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(<-statuses) })
	p := New(map[string]config.Call{probePath: call}, caller)[probePath]

	for _, status := range []int{200, 500, 500, 404, 200, 200} {
		statuses <- status
		p.run()
	}

	assert.Regexp(t, `^.*"probe fails" probe=/probes/app/readiness .*status 500"\n.*status 404"\n.*"probe passes".*\n$`, log.String())
}

func TestCallersShareOneCall(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		calls := 0
		shared := Shared[int]{Call: func() int {
			time.Sleep(time.Second)
			calls++
			return calls
		}}
		impatient, cancel := context.WithCancel(t.Context())
		cancel()
		_, err := shared.Await(impatient)
		require.ErrorIs(t, err, context.Canceled)

		var callers sync.WaitGroup
		for range 100 {
			callers.Go(func() {
				result, _ := shared.Await(t.Context())
				assert.Equal(t, 1, result)
			})
		}
		callers.Wait()

		next, _ := shared.Await(t.Context())
		assert.Equal(t, 2, next, "a result is never kept")
	})
}

func TestCallsInARowArePaced(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		shared := Shared[time.Time]{Call: time.Now}

		first, _ := shared.Await(t.Context())
		second, _ := shared.Await(t.Context())

		assert.Equal(t, minInterval, second.Sub(first))
	})
}

func TestHookTakesAnyAnswer(t *testing.T) {
	requests := make(chan *http.Request, 1)
	app := func(w http.ResponseWriter, r *http.Request) {
		requests <- r
		w.WriteHeader(http.StatusInternalServerError)
	}
	headers := []config.Header{{Name: "authorization", Value: "secret"}, {Name: "X-A", Value: "1"}}

	for appProtocol, wantAuthorization := range map[config.Protocol]string{config.HTTPS: "secret", config.HTTP: ""} {
		call := startApp(t, appProtocol, app)
		call.Protocol, call.Headers = config.HTTPS, headers

		require.NoError(t, caller.Hook(t.Context(), call))

		request := <-requests
		assert.Equal(t, wantAuthorization, request.Header.Get("Authorization"))
		assert.Equal(t, "1", request.Header.Get("X-A"))
		assert.Equal(t, "kube-lifecycle/kagenti", request.UserAgent())
	}
}
