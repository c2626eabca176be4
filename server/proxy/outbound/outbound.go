// Package outbound is the app's HTTP_PROXY. It gives each routed host a token of its own, and keeps the user's from all others.
package outbound

import (
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"slices"
	"sync/atomic"

	"github.com/VictoriaMetrics/metrics"
	"k8s.io/utils/lru"

	"github.com/kagenti/kagenti-webhook/server/proxy/config"
	"github.com/kagenti/kagenti-webhook/server/proxy/forward"
	"github.com/kagenti/kagenti-webhook/server/proxy/keys"
)

// Proxy takes the app's calls.
type Proxy struct {
	// issuer is the iss claim of the tokens that must not leak.
	issuer        string
	noTokenPolicy config.NoTokenPolicy

	sources   routeSources
	router    atomic.Pointer[router]
	exchanger *exchanger
	network   *network
	server    *http.Server
	usage     usage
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
		network:       newNetwork(readCompanyProxy(getenv, c.Outbound.Port), &tls.Config{RootCAs: roots, MinVersion: tls.VersionTLS12}),
		exchanger: &exchanger{
			issuer:           issuer,
			client:           keys.NewIssuerClient(roots),
			assertionFile:    c.Outbound.AssertionFile,
			clientIDFile:     c.ClientIDFile,
			clientSecretFile: c.Outbound.ClientSecretFile,
			cache:            lru.New(maxCachedTokens),
			faults:           lru.New(maxFaults),
		},
	}
	// A rate needs the series to exist before the first exchange.
	exchangesWith("ok")
	// It needs no timeouts, since only the Pod's own containers can reach it.
	p.server = forward.NewServer(p, forward.MaxHeadersSize)
	p.server.ConnContext = connContext
	if err := p.loadRoutes(c.Outbound); err != nil {
		return nil, err
	}
	if issuer.Cluster != nil {
		return p, p.checkNoAPIAudience(issuer.Cluster)
	}
	return p, nil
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
	return p.server.Serve(appListener{Listener: listener, usage: &p.usage})
}

// Close does not wait for calls.
func (p *Proxy) Close() error {
	return p.server.Close()
}

// Status holds no token or secret.
func (p *Proxy) Status() *config.OutboundStatus {
	routes := p.router.Load()
	status := &config.OutboundStatus{Routes: len(routes.routes), Login: p.exchanger.login(), CachedTokens: p.exchanger.cache.Len()}
	if routes.fault != nil {
		status.RoutesError = routes.fault.Error()
	}
	status.LastError, _ = p.exchanger.lastError.Load().(string)
	status.Failing = p.exchanger.failing(routes.routes)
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
