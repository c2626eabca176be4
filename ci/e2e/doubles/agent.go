package main

import (
	"cmp"
	"flag"
	"io"
	"net"
	"net/http"
	"os"
	"strings"

	"github.com/kagenti/kagenti-webhook/ci/e2e/internal/jwt"
)

// defaultAgentPort is where the agent listens, unless PORT is set.
const defaultAgentPort = "8000"

// agent is an app that serves HTTP and checks nothing itself, so that any 401 comes from the proxy.
type agent struct {
	ignoreEnv  bool
	ignoreHost bool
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
}

func parseAgent(args []string) agent {
	a := agent{callURLs: map[string]string{}}
	flags := flag.NewFlagSet("agent", flag.ExitOnError)
	flags.BoolVar(&a.ignoreEnv, "ignore-env", false, "ignore PORT and HOST")
	flags.BoolVar(&a.ignoreHost, "ignore-host", false, "obey PORT, and listen on all addresses whatever HOST says")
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

// start opens the main port last, so that a ready agent has all of its ports open.
func (a agent) start() error {
	for _, port := range a.otherPorts {
		if err := serveHTTP(":"+port, a.handler()); err != nil {
			return err
		}
		connection, err := net.ListenPacket("udp", ":"+port)
		if err != nil {
			return err
		}
		go echoDatagrams(connection)
	}
	return serveHTTP(a.address(), a.handler())
}

func (a agent) address() string {
	if a.ignoreEnv {
		return ":" + defaultAgentPort
	}
	port := cmp.Or(os.Getenv("PORT"), defaultAgentPort)
	if a.ignoreHost {
		return ":" + port
	}
	return net.JoinHostPort(os.Getenv("HOST"), port)
}

func (a agent) handler() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("/", reportRequest)
	mux.HandleFunc("/call/{name}", a.call)
	return mux
}

func reportRequest(w http.ResponseWriter, request *http.Request) {
	address := request.Context().Value(http.LocalAddrContextKey).(net.Addr)
	writeJSON(w, agentReport{Address: address.String(), Token: jwt.FromRequest(request)})
}

// call passes the caller's token to another host, through HTTP_PROXY if that is set, and relays the answer.
func (a agent) call(w http.ResponseWriter, request *http.Request) {
	url, ok := a.callURLs[request.PathValue("name")]
	if !ok {
		http.NotFound(w, request)
		return
	}
	response, err := getWithToken(http.DefaultClient, url, jwt.FromRequest(request))
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadGateway)
		return
	}
	defer response.Body.Close()
	w.WriteHeader(response.StatusCode)
	_, _ = io.Copy(w, response.Body) // The caller notices an answer that is cut short.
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

// serveHTTP returns once the port is open.
func serveHTTP(address string, handler http.Handler) error {
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return err
	}
	go func() {
		exitOnError(http.Serve(listener, handler))
	}()
	return nil
}
