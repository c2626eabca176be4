// Command authbridge-proxy stands in for the proxy of the proxy-sidecar profile. It checks and exchanges
// tokens as the real one does, but exits at anything in its configuration that the real one would ignore.
// It has no SPIFFE identity, mTLS, CONNECT or reload.
//
//	authbridge-proxy --config FILE
package main

import (
	"errors"
	"flag"
	"log"
	"net"
	"net/http"
	"os"
	"os/signal"
	"syscall"
)

const (
	healthAddress           = ":9091"
	serviceAccountTokenFile = "/var/run/secrets/kubernetes.io/serviceaccount/token"
)

func main() {
	configFile := flag.String("config", "", "the configuration file")
	flag.Parse()

	stop := make(chan os.Signal, 1)
	signal.Notify(stop, syscall.SIGTERM, syscall.SIGINT)
	if err := start(*configFile, "/"); err != nil {
		log.Fatal(err)
	}
	<-stop
}

// start leaves the servers running in the background. The files that the configuration names are under root.
func start(configFile string, root fileRoot) error {
	if _, err := root.read(serviceAccountTokenFile); err == nil {
		return errors.New("the proxy can read the Pod's ServiceAccount token")
	}
	text, err := os.ReadFile(configFile)
	if err != nil {
		return err
	}
	config, err := parseConfig(string(text))
	if err != nil {
		return err
	}
	reverseProxy, err := newReverseProxy(config, root)
	if err != nil {
		return err
	}
	forwardProxy, err := newForwardProxy(config, root)
	if err != nil {
		return err
	}

	if err := serve(config.Listener.ReverseProxyAddress, reverseProxy); err != nil {
		return err
	}
	if err := serve(config.Listener.ForwardProxyAddress, forwardProxy); err != nil {
		return err
	}
	// This comes last, so that a ready proxy has all of its listeners.
	return serve(healthAddress, healthHandler())
}

func serve(address string, handler http.Handler) error {
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return err
	}
	go func() {
		log.Fatal(http.Serve(listener, handler))
	}()
	return nil
}

func healthHandler() http.Handler {
	answerOK := func(http.ResponseWriter, *http.Request) {}
	mux := http.NewServeMux()
	mux.HandleFunc("/healthz", answerOK)
	mux.HandleFunc("/readyz", answerOK)
	return mux
}
