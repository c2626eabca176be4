package main

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"strings"
	"time"

	"google.golang.org/grpc/health"
	healthv1 "google.golang.org/grpc/health/grpc_health_v1"
)

const (
	// defaultAgentPort is where the agent listens, unless PORT is set.
	defaultAgentPort = "8000"
	// lateAnswerDelay is ample time for a proxy that got the same signal to exit, if it does not wait for its requests.
	lateAnswerDelay = 3 * time.Second
)

// agent is an app that serves HTTP and checks nothing itself, so that any 401 comes from the proxy.
type agent struct {
	ignoreEnv  bool
	ignoreHost bool
	podAddress bool
	// linger is how long the open connections are still served after SIGTERM.
	linger time.Duration
	// otherPorts are opened on all addresses, for TCP and for UDP.
	otherPorts []string
	// callURLs are the only URLs that the agent calls, by the names that follow /call/ in a request.
	callURLs map[string]string
}

// agentReport is the agent's answer to a request.
type agentReport struct {
	// Address is where the request arrived.
	Address string `json:"address"`
	Token   string `json:"token"`
	// Subject is who the proxy says that the caller is.
	Subject string `json:"subject,omitempty"`
	// BodyBytes is the size of the request's body.
	BodyBytes int64 `json:"bodyBytes,omitempty"`
}

func parseAgent(args []string) agent {
	a := agent{callURLs: map[string]string{}}
	flags := flag.NewFlagSet("agent", flag.ExitOnError)
	flags.BoolVar(&a.ignoreEnv, "ignore-env", false, "ignore PORT and HOST")
	flags.BoolVar(&a.ignoreHost, "ignore-host", false, "obey PORT, and listen on all addresses whatever HOST says")
	flags.BoolVar(&a.podAddress, "pod-address", false, "listen only at the address of the host's name")
	flags.DurationVar(&a.linger, "linger", 0, "after SIGTERM, serve one more request on each open connection for this long")
	flags.Func("other-port", "another port to open; may be repeated", func(port string) error {
		a.otherPorts = append(a.otherPorts, port)
		return nil
	})
	flags.Func("call", "NAME=URL to call on a request for /call/NAME; may be repeated", func(value string) error {
		name, url, _ := strings.Cut(value, "=")
		a.callURLs[name] = url
		return nil
	})
	_ = flags.Parse(args) // It exits on an error.
	return a
}

// serve returns when the context has ended and every request has been answered.
// It opens the main port last, so that a ready agent has all of its ports open.
func (a agent) serve(stopping context.Context) error {
	handler := a.handler(stopping)
	for _, port := range a.otherPorts {
		serveOn(listen(":"+port), handler)
		connection, err := net.ListenPacket("udp", ":"+port)
		if err != nil {
			return err
		}
		go echoDatagrams(connection)
	}
	listener := listen(a.address())
	server := serveOn(listener, closeAfterAnswer(stopping, handler))
	<-stopping.Done()

	// Shutdown alone would close idle connections at once, and lose a request that is on its way.
	if a.linger > 0 {
		listener.Close()
		time.Sleep(a.linger)
	}
	return server.Shutdown(context.Background())
}

// closeAfterAnswer tells the callers of an app that is stopping to make a new connection.
func closeAfterAnswer(stopping context.Context, next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		if stopping.Err() != nil {
			w.Header().Set("Connection", "close")
		}
		next.ServeHTTP(w, request)
	})
}

func (a agent) address() string {
	if a.podAddress {
		return net.JoinHostPort(os.Getenv("HOSTNAME"), defaultAgentPort)
	}
	if a.ignoreEnv {
		return ":" + defaultAgentPort
	}
	port := cmp.Or(os.Getenv("PORT"), defaultAgentPort)
	if a.ignoreHost {
		return ":" + port
	}
	return net.JoinHostPort(os.Getenv("HOST"), port)
}

func (a agent) handler(stopping context.Context) http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("/", reportRequest)
	mux.HandleFunc("/call/{name}", a.call)
	mux.HandleFunc("/events", sendEvents)
	mux.HandleFunc("/websocket", echoWebSocket)
	mux.Handle(echoMethod, newGRPCEcho())
	mux.Handle(healthv1.Health_Check_FullMethodName, newGRPCHealth(health.NewServer()))
	mux.HandleFunc("/after-sigterm", func(w http.ResponseWriter, request *http.Request) {
		_ = http.NewResponseController(w).Flush() // The caller notices a broken connection.
		<-stopping.Done()
		time.Sleep(lateAnswerDelay)
		reportRequest(w, request)
	})
	return mux
}

func reportRequest(w http.ResponseWriter, request *http.Request) {
	size, err := io.Copy(io.Discard, request.Body)
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	address := request.Context().Value(http.LocalAddrContextKey).(net.Addr)
	writeJSON(w, agentReport{
		Address:   address.String(),
		Token:     bearerToken(request),
		Subject:   request.Header.Get("X-Kagenti-Subject"),
		BodyBytes: size,
	})
}

// call passes the caller's token to another host, through HTTP_PROXY if that is set, and relays the answer.
func (a agent) call(w http.ResponseWriter, request *http.Request) {
	url, ok := a.callURLs[request.PathValue("name")]
	if !ok {
		http.NotFound(w, request)
		return
	}
	result, err := caller{token: bearerToken(request)}.sendHTTP(url)
	if err != nil || result.NoAnswer != "" {
		http.Error(w, fmt.Sprint(err, result.NoAnswer), http.StatusBadGateway)
		return
	}
	w.WriteHeader(result.Status)
	fmt.Fprint(w, result.Body)
}

// echoDatagrams sends each datagram back, until the connection is closed.
func echoDatagrams(connection net.PacketConn) {
	buffer := make([]byte, maxDatagramBytes)
	for {
		size, sender, err := connection.ReadFrom(buffer)
		if err != nil {
			return
		}
		_, _ = connection.WriteTo(buffer[:size], sender) // The sender notices a lost answer.
	}
}

// listen ends the program if the port cannot be opened.
func listen(address string) net.Listener {
	listener, err := net.Listen("tcp", address)
	exitOnError(err)
	return listener
}

// serveOn speaks HTTP/1 and cleartext HTTP/2, until the server or the listener is closed.
func serveOn(listener net.Listener, handler http.Handler) *http.Server {
	server := &http.Server{Handler: handler, Protocols: new(http.Protocols)}
	server.Protocols.SetHTTP1(true)
	server.Protocols.SetUnencryptedHTTP2(true)
	go func() {
		err := server.Serve(listener)
		if !errors.Is(err, http.ErrServerClosed) && !errors.Is(err, net.ErrClosed) {
			exitOnError(err)
		}
	}()
	return server
}
