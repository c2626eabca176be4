package main

import (
	"context"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"strconv"
	"strings"
	"sync"

	"github.com/kagenti/kagenti-webhook/server/proxy/config"
	"github.com/kagenti/kagenti-webhook/server/proxy/connections"
	"github.com/kagenti/kagenti-webhook/server/proxy/inbound"
	"github.com/kagenti/kagenti-webhook/server/proxy/keys"
	"github.com/kagenti/kagenti-webhook/server/proxy/token"
)

// proxy is the parts of the program, joined.
type proxy struct {
	config      *config.Config
	memoryLimit memoryLimit
	keyring     *keys.Keyring
	verifier    *token.Verifier
	app         *inbound.App
	pool        *connections.Pool
}

// newProxy fails on any configuration with which the proxy could not work. It uses no network.
func newProxy(getenv func(string) string) (*proxy, error) {
	encoded := getenv(config.Variable)
	if encoded == "" {
		return nil, fmt.Errorf("%s is not set; the webhook sets it when it injects the proxy", config.Variable)
	}
	c, err := config.Decode(encoded)
	if err != nil {
		return nil, fmt.Errorf("%s is invalid: %w; the webhook writes it, so use a proxy image of the webhook's version",
			config.Variable, err)
	}
	if err := refuseRoutes(c.RoutesFile); err != nil {
		return nil, err
	}
	audiences, err := readAudiences(c)
	if err != nil {
		return nil, err
	}

	p := &proxy{config: c}
	if p.memoryLimit, err = parseMemoryLimit(getenv(config.MemoryLimitVariable)); err != nil {
		return nil, err
	}
	if p.keyring, err = keys.ForIssuer(c.Issuer, getenv); err != nil {
		return nil, err
	}
	var namespace string
	if c.Issuer.Cluster != nil {
		namespace = c.Issuer.Cluster.Namespace
	}
	p.verifier = token.NewVerifier(p.keyring, audiences, namespace)
	podIPs := strings.FieldsFunc(getenv(config.PodIPsVariable), func(r rune) bool { return r == ',' })
	p.app = inbound.NewApp(c.AppPort, podIPs)
	p.pool = connections.NewPool(p.memoryLimit.budget())
	return p, nil
}

// serve returns when the context has ended and every request has been answered. The kubelet's grace period bounds that.
func (p *proxy) serve(stopping context.Context, bindAddress string) error {
	// The requests that remain after the signal may still need new keys.
	running, stop := context.WithCancel(context.Background())
	defer stop()
	go p.keyring.Run(running)
	if p.config.ClientIDFile != "" {
		go p.followClientID(running)
	}

	var requests sync.WaitGroup
	handler := &inbound.Handler{Verifier: p.verifier, OpenPaths: p.config.OpenPaths, BypassPaths: p.config.BypassPaths, App: p.app}
	inboundServer := inbound.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		requests.Add(1)
		defer requests.Done()
		handler.ServeHTTP(w, r)
	}))
	defer inboundServer.Close()
	healthServer := p.newHealthServer(stopping)
	defer healthServer.Close()

	failed := make(chan error, 2)
	listen := func(server *http.Server, pool *connections.Pool, port int32) error {
		listener, err := net.Listen("tcp", net.JoinHostPort(bindAddress, strconv.Itoa(int(port))))
		if err != nil {
			return fmt.Errorf("%w; move whatever else in the Pod uses that port, or choose another under defaults.proxy", err)
		}
		go func() { failed <- pool.Serve(server, listener) }()
		return nil
	}
	// The health port opens last, so that a passed probe means that both are open.
	if p.config.InboundPort != 0 {
		if err := listen(inboundServer, p.pool, p.config.InboundPort); err != nil {
			return err
		}
	}
	if err := listen(healthServer, connections.NewPool(healthBudget), p.config.HealthPort); err != nil {
		return err
	}
	slog.Info("started", "version", version, "issuer", p.keyring.Issuer, "audiences", p.verifier.Audiences(),
		"inboundPort", p.config.InboundPort, "appPort", p.config.AppPort)

	select {
	case err := <-failed:
		return err
	case <-stopping.Done():
	}
	slog.Info("stopping once the requests in progress are answered")
	err := inboundServer.Shutdown(running)
	// Shutdown does not wait for WebSockets.
	requests.Wait()
	return err
}
