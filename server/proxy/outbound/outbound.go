// Package outbound is the app's HTTP_PROXY. It gives each routed host a token of its own, and keeps the user's from all others.
package outbound

import (
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/VictoriaMetrics/metrics"
	"k8s.io/utils/lru"

	"github.com/kagenti/kagenti-webhook/server/proxy/config"
	"github.com/kagenti/kagenti-webhook/server/proxy/forward"
	"github.com/kagenti/kagenti-webhook/server/proxy/keys"
)

const (
	// quietTime is how long a stopping proxy waits for another call. The app may have got its signal at the same moment.
	quietTime     = 2 * time.Second
	quietInterval = 100 * time.Millisecond
)

// Proxy takes the app's calls.
type Proxy struct {
	// issuer is the iss claim of the tokens that must not leak.
	issuer        string
	noTokenPolicy config.NoTokenPolicy

	sources   routeSources
	router    atomic.Pointer[router]
	exchanger *exchanger
	network   network
	server    *http.Server

	// opened and closed count the app's connections. net/http would lose sight of a tunnel.
	opened, closed atomic.Int64
}

// New takes a configuration with Outbound, and the iss claim of its issuer. It uses no network.
func New(c *config.Config, issuerName string, getenv func(string) string) (*Proxy, error) {
	issuer, err := c.Issuer.Resolve(getenv)
	if err != nil {
		return nil, err
	}
	roots, err := keys.Roots(issuer.CABundle)
	if err != nil {
		return nil, err
	}
	p := &Proxy{
		issuer:        issuerName,
		noTokenPolicy: c.Outbound.NoTokenPolicy,
		network:       newNetwork(getenv, c.Outbound.Port, &tls.Config{RootCAs: roots, MinVersion: tls.VersionTLS12}),
		exchanger: &exchanger{
			issuer:           issuer,
			client:           keys.NewIssuerClient(roots),
			assertionFile:    c.Outbound.AssertionFile,
			clientIDFile:     c.ClientIDFile,
			clientSecretFile: c.Outbound.ClientSecretFile,
			cache:            lru.New(maxCachedTokens),
		},
	}
	p.server = newServer(p)
	if err := p.loadRoutes(c.Outbound); err != nil {
		return nil, err
	}
	if issuer.Cluster != nil {
		return p, p.checkNoAPIAudience(issuer.Cluster)
	}
	return p, nil
}

// newServer has no timeouts, since only the Pod's own containers can reach it.
func newServer(handler http.Handler) *http.Server {
	protocols := new(http.Protocols)
	protocols.SetHTTP1(true)
	protocols.SetUnencryptedHTTP2(true)
	return &http.Server{
		Handler:        handler,
		Protocols:      protocols,
		MaxHeaderBytes: forward.MaxHeadersSize,
		// net/http would answer OPTIONS * by itself, with 200.
		DisableGeneralOptionsHandler: true,
		ErrorLog:                     forward.DiscardedLog,
		ConnContext: func(ctx context.Context, conn net.Conn) context.Context {
			if t, isTunnel := conn.(*tunnel); isTunnel {
				return context.WithValue(ctx, tunnelKey{}, t.target)
			}
			return ctx
		},
	}
}

func (p *Proxy) loadRoutes(o *config.Outbound) (err error) {
	p.sources.file = o.RoutesFile
	if p.sources.first, err = compileRoutes(o.Routes); err != nil {
		return err
	}
	for i := range p.sources.first {
		p.sources.first[i].isAgents = true
	}
	if p.sources.last, err = compileRoutes(o.DefaultRoutes); err != nil {
		return err
	}
	if o.RoutesFile != "" {
		p.sources.read()
	}
	resolvConf, _ := os.ReadFile("/etc/resolv.conf") // Without it, the domain is the default.
	p.router.Store(&router{routes: p.sources.routes(), namespace: o.Namespace, domain: clusterDomain(string(resolvConf), o.Namespace)})
	return p.sources.fault
}

// checkNoAPIAudience keeps a host from getting a token with which it could act as this Pod on the API server.
func (p *Proxy) checkNoAPIAudience(cluster *config.Cluster) error {
	own, err := cluster.ReadToken()
	if err != nil {
		return err
	}
	claims, _ := readClaims(own) // The issuer's name came from it.
	for _, r := range p.router.Load().routes {
		if slices.ContainsFunc(r.Audiences, claims.Audience.Contains) {
			return fmt.Errorf("the route %s has the API server's audience, so that host could act as this Pod; "+
				"name the host's own audience", &r)
		}
	}
	return nil
}

// Serve returns once the listener fails, or Close is called.
func (p *Proxy) Serve(listener net.Listener) error {
	return p.server.Serve(countingListener{Listener: listener, proxy: p})
}

// Close does not wait for calls.
func (p *Proxy) Close() error {
	return p.server.Close()
}

// AwaitQuiet returns once the app has had no connection to the proxy for quietTime, and so has probably ended.
func (p *Proxy) AwaitQuiet() {
	seen := p.closed.Load()
	for quietSince := time.Now(); time.Since(quietSince) < quietTime; time.Sleep(quietInterval) {
		if p.opened.Load() != seen {
			seen = p.closed.Load()
			quietSince = time.Now()
		}
	}
}

type countingListener struct {
	net.Listener
	proxy *Proxy
}

func (l countingListener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	l.proxy.opened.Add(1)
	return &countedConn{Conn: forward.Conn{Conn: conn}, noteClosed: sync.OnceFunc(func() { l.proxy.closed.Add(1) })}, nil
}

type countedConn struct {
	forward.Conn
	noteClosed func()
}

func (c *countedConn) Close() error {
	defer c.noteClosed()
	return c.Conn.Close()
}

// Status is the part outbound of the proxy's status.
type Status struct {
	Routes int `json:"routes"`
	// RoutesError says why the namespace's routes are invalid.
	RoutesError  string `json:"routesError,omitempty"`
	Login        string `json:"login"`
	CachedTokens int    `json:"cachedTokens"`
	// LastError is why the last exchange failed, if it did.
	LastError string `json:"lastError,omitempty"`
}

// Status holds no token or secret.
func (p *Proxy) Status() *Status {
	routes := p.router.Load()
	status := &Status{Routes: len(routes.routes), Login: p.exchanger.login(), CachedTokens: p.exchanger.cache.Len()}
	if routes.fault != nil {
		status.RoutesError = routes.fault.Error()
	}
	if refusal := p.exchanger.lastRefusal.Load(); refusal != nil {
		status.LastError = refusal.Message
	}
	return status
}

// WriteGauges writes the metrics that are not counted as calls pass.
func (p *Proxy) WriteGauges(w io.Writer) {
	var areRoutesValid uint64
	if p.router.Load().fault == nil {
		areRoutesValid = 1
	}
	metrics.WriteGaugeUint64(w, "kagenti_proxy_routes_valid", areRoutesValid)
	metrics.WriteGaugeUint64(w, "kagenti_proxy_cached_tokens", uint64(p.exchanger.cache.Len()))
}
