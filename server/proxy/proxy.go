package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/kagenti/kagenti-webhook/server/proxy/config"
	"github.com/kagenti/kagenti-webhook/server/proxy/connections"
	"github.com/kagenti/kagenti-webhook/server/proxy/inbound"
	"github.com/kagenti/kagenti-webhook/server/proxy/keys"
	"github.com/kagenti/kagenti-webhook/server/proxy/outbound"
	"github.com/kagenti/kagenti-webhook/server/proxy/podnet"
	"github.com/kagenti/kagenti-webhook/server/proxy/token"
)

// proxy is the parts of the program, joined.
type proxy struct {
	config      *config.Config
	app         *config.App
	addresses   podnet.Addresses
	memoryLimit memoryLimit
	keyring     *keys.Keyring
	verifier    *token.Verifier
	pool        *connections.Pool
	// outbound is nil in a Pod whose calls do not go through the proxy.
	outbound *outbound.Proxy
	// isDrained is set once a drain has closed the inbound port.
	isDrained atomic.Bool
}

const (
	awaitTimeout  = time.Minute
	awaitInterval = 10 * time.Millisecond
)

const versionAdvice = "the webhook writes it, so use a proxy image of the webhook's version"

func readVariable[Value any](getenv func(string) string, name string, decode func(string) (*Value, error)) (*Value, error) {
	encoded := getenv(name)
	if encoded == "" {
		return nil, fmt.Errorf("%s is not set; %s", name, versionAdvice)
	}
	value, err := decode(encoded)
	if err != nil {
		return nil, fmt.Errorf("%s is invalid: %w; %s", name, err, versionAdvice)
	}
	return value, nil
}

// newProxy fails on any configuration with which the proxy could not work. It uses no network.
func newProxy(getenv func(string) string) (*proxy, error) {
	c, err := readVariable(getenv, config.Variable, config.Decode)
	if err != nil {
		return nil, err
	}
	app, err := readVariable(getenv, config.AppVariable, config.DecodeApp)
	if err != nil {
		return nil, err
	}
	if err := c.CheckApp(app); err != nil {
		return nil, fmt.Errorf("%s does not fit %s: %w; %s", config.AppVariable, config.Variable, err, versionAdvice)
	}
	audiences, err := readAudiences(c)
	if err != nil {
		return nil, err
	}

	p := &proxy{config: c, app: app}
	if p.memoryLimit, err = parseMemoryLimit(getenv(config.MemoryLimitVariable)); err != nil {
		return nil, err
	}
	if p.keyring, err = keys.ForIssuer(c.Issuer, getenv); err != nil {
		return nil, err
	}
	if c.Outbound != nil {
		if p.outbound, err = outbound.New(c, p.keyring.Issuer, getenv); err != nil {
			return nil, err
		}
	}
	p.verifier = token.NewVerifier(p.keyring, audiences, token.PolicyOf(c))
	p.addresses = strings.FieldsFunc(getenv(config.PodIPsVariable), func(r rune) bool { return r == ',' })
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
	handler := inbound.NewHandler(p.config, p.app, p.addresses, p.verifier)
	inboundServer := inbound.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		requests.Add(1)
		defer requests.Done()
		handler.ServeHTTP(w, r)
	}))
	defer inboundServer.Close()
	healthServer := p.newHealthServer(stopping)
	defer healthServer.Close()

	failed := make(chan error, 3)
	if p.outbound != nil {
		// Whoever reaches this port can get the agent's tokens.
		listener, err := listenTCP(podnet.Loopback, p.config.Outbound.Port)
		if err != nil {
			return err
		}
		defer p.outbound.Close()
		go func() { failed <- p.outbound.Serve(listener) }()
		go p.outbound.FollowRoutesFile(running)
	}
	serve := func(server *http.Server, pool *connections.Pool, listener net.Listener) {
		// A drain closes the inbound server, and the process goes on.
		if err := pool.Serve(server, listener); !errors.Is(err, http.ErrServerClosed) {
			failed <- err
		}
	}
	inboundListener := &inbound.Listener{App: handler.App}
	if len(p.app.Ports) > 0 {
		listener, err := listenTCP(bindAddress, p.config.InboundPort)
		if err != nil {
			return err
		}
		inboundListener.Listener = listener
		go serve(inboundServer, p.pool, inboundListener)
	}
	// The health port opens last, so that a passed probe means that all are open.
	healthListener, err := listenTCP(bindAddress, p.config.HealthPort)
	if err != nil {
		return err
	}
	drainListener, err := net.Listen("unix", drainSocket(p.config))
	if err != nil {
		return fmt.Errorf("cannot listen for the preStop hook: %w", err)
	}
	defer drainListener.Close()
	go serveDrain(drainListener, func() { p.drain(inboundServer, inboundListener) })
	go serve(healthServer, connections.NewPool(healthBudget), healthListener)
	slog.Info("started", "version", version, "issuer", p.keyring.Issuer, "audiences", p.verifier.Audiences(),
		"inboundPort", p.config.InboundPort, "appPorts", p.app.Ports)

	select {
	case err := <-failed:
		return err
	case <-stopping.Done():
	}
	slog.Info("stopping once the requests in progress are answered")
	err = inboundServer.Shutdown(running)
	// Shutdown does not wait for WebSockets.
	requests.Wait()
	if p.outbound != nil {
		p.outbound.AwaitQuiet(p.isDrained.Load())
	}
	return err
}

func listenTCP(bindAddress string, port int32) (net.Listener, error) {
	listener, err := net.Listen("tcp", podnet.Join(bindAddress, port))
	if err != nil {
		return nil, fmt.Errorf("%w; move whatever else in the Pod uses that port, or choose another under defaults.proxy", err)
	}
	return listener, nil
}

// awaitOutbound is the postStart hook. The kubelet starts the app only after it has returned.
func awaitOutbound(ctx context.Context, getenv func(string) string) error {
	c, err := readVariable(getenv, config.Variable, config.Decode)
	if err != nil || c.Outbound == nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, awaitTimeout)
	defer cancel()
	for {
		conn, err := net.Dial("tcp", podnet.Join(podnet.Loopback, c.Outbound.Port))
		if err == nil {
			return conn.Close()
		}
		select {
		case <-ctx.Done():
			return fmt.Errorf("the proxy has not opened its port for the app's calls: %w; its log says why", err)
		case <-time.After(awaitInterval):
		}
	}
}
