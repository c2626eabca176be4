package outbound

import (
	"bufio"
	"cmp"
	"context"
	"crypto/tls"
	"encoding/base64"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"golang.org/x/net/http/httpproxy"
	socks "golang.org/x/net/proxy"

	"github.com/kagenti/kagenti-webhook/server/proxy/config"
	"github.com/kagenti/kagenti-webhook/server/proxy/forward"
	"github.com/kagenti/kagenti-webhook/server/proxy/podnet"
)

// This file reaches the hosts, directly or through the company's proxy.

const dialTimeout = 10 * time.Second

var dialer = &net.Dialer{Timeout: dialTimeout}

// viaKey is the context key of a call's way: the *url.URL of the company's proxy, or a nil one.
type viaKey struct{}

func viaOf(ctx context.Context) *url.URL {
	return ctx.Value(viaKey{}).(*url.URL)
}

// network speaks to a host in the app's version of HTTP.
type network struct {
	companyProxy func(*url.URL) (*url.URL, error)
	tlsConfig    *tls.Config
	// The first two hand their calls to the company's proxy. The others need a tunnel through it.
	http1, http2OverTLS, http2, upgrades *http.Transport
}

func newNetwork(company *httpproxy.Config, tlsConfig *tls.Config) *network {
	n := &network{companyProxy: company.ProxyFunc(), tlsConfig: tlsConfig}
	n.http1 = forward.NewTransport(dialer.DialContext)
	n.http1.Proxy = func(r *http.Request) (*url.URL, error) { return viaOf(r.Context()), nil }
	n.http1.TLSClientConfig = tlsConfig
	n.http1.TLSHandshakeTimeout = dialTimeout
	// The default of 4 MiB would be held for each stream that the app reads slowly.
	n.http1.HTTP2 = &http.HTTP2Config{MaxReceiveBufferPerStream: 256 << 10}
	n.http2OverTLS = n.http1.Clone()
	n.http2OverTLS.ForceAttemptHTTP2 = true

	n.upgrades = n.http1.Clone()
	n.upgrades.Proxy = nil
	n.upgrades.DialContext = func(ctx context.Context, _, address string) (net.Conn, error) {
		return n.dial(ctx, viaOf(ctx), address)
	}
	n.http2 = forward.CleartextHTTP2(n.upgrades)
	return n
}

// readCompanyProxy reads the variables that the app had before the webhook replaced them.
func readCompanyProxy(getenv func(string) string, ownPort int32) *httpproxy.Config {
	readProxy := func(name string) string {
		return usableProxy(name, getenv(config.AppPrefix+name), ownPort)
	}
	company := &httpproxy.Config{
		HTTPProxy:  cmp.Or(readProxy("http_proxy"), readProxy("HTTP_PROXY")),
		HTTPSProxy: cmp.Or(readProxy("https_proxy"), readProxy("HTTPS_PROXY")),
		NoProxy:    cmp.Or(getenv(config.AppPrefix+"no_proxy"), getenv(config.AppPrefix+"NO_PROXY")),
	}
	if company.HTTPSProxy != "" && company.NoProxy != "" {
		slog.Warn("the app's NO_PROXY is replaced, so HTTPS calls that go straight to its HTTPS_PROXY no longer follow it; " +
			"if the container gets NO_PROXY from envFrom, name it in env too")
	}
	// An app that sends us a call over TLS, as Node does, would have sent it to its HTTP_PROXY.
	company.HTTPSProxy = cmp.Or(company.HTTPSProxy, company.HTTPProxy)
	return company
}

// usableProxy drops a value that leads back to us, or nowhere. It never logs one, since it may hold a password.
func usableProxy(name, value string, ownPort int32) string {
	if value == "" {
		return ""
	}
	if !strings.Contains(value, "://") {
		value = "http://" + value
	}
	address, err := url.Parse(value)
	if err != nil || address.Hostname() == "" {
		slog.Warn("the app's " + name + " is not a URL, and is ignored; percent-encode any password in it")
		return ""
	}
	isLocal := address.Hostname() == podnet.Loopback || strings.EqualFold(address.Hostname(), "localhost")
	if isLocal && address.Port() == strconv.Itoa(int(ownPort)) {
		return ""
	}
	return value
}

// proxyFor returns the company's proxy for a host with those names, or nil if NO_PROXY has any of them.
// The scheme chooses between HTTP_PROXY and HTTPS_PROXY.
func (n *network) proxyFor(scheme string, names ...string) (via *url.URL) {
	for _, name := range names {
		via, _ = n.companyProxy(&url.URL{Scheme: scheme, Host: name}) // It fails only under CGI.
		if via == nil {
			return nil
		}
	}
	return via
}

func (n *network) RoundTrip(r *http.Request) (*http.Response, error) {
	isTLS := r.URL.Scheme == "https"
	switch {
	case r.ProtoMajor == 2 && isTLS:
		return n.http2OverTLS.RoundTrip(r)
	case r.ProtoMajor == 2:
		return n.http2.RoundTrip(r)
	case r.Header.Get("Upgrade") != "" && !isTLS:
		return n.upgrades.RoundTrip(r)
	}
	return n.http1.RoundTrip(r)
}

// dial connects to HOST:PORT, through the company's proxy unless via is nil.
func (n *network) dial(ctx context.Context, via *url.URL, address string) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	if via == nil {
		return dialer.DialContext(ctx, "tcp", address)
	}
	conn, err := n.dialThrough(ctx, via, address)
	if err != nil {
		return nil, fmt.Errorf("the company's proxy: %w", err)
	}
	return conn, nil
}

func (n *network) dialThrough(ctx context.Context, via *url.URL, address string) (net.Conn, error) {
	var conn net.Conn
	var err error
	switch via.Scheme {
	case "http":
		conn, err = dialer.DialContext(ctx, "tcp", net.JoinHostPort(via.Hostname(), cmp.Or(via.Port(), "80")))
	case "https":
		secure := tls.Dialer{Config: n.tlsConfig}
		conn, err = secure.DialContext(ctx, "tcp", net.JoinHostPort(via.Hostname(), cmp.Or(via.Port(), "443")))
	default:
		through, err := socks.FromURL(via, dialer)
		if err != nil {
			return nil, err
		}
		return through.(socks.ContextDialer).DialContext(ctx, "tcp", address)
	}
	if err != nil {
		return nil, err
	}

	stop := context.AfterFunc(ctx, func() { conn.Close() })
	early, err := connect(conn, via.User, address)
	if !stop() || err != nil {
		conn.Close()
		return nil, cmp.Or(ctx.Err(), err)
	}
	return &forward.Conn{Conn: conn, Early: early}, nil
}

// connect asks a proxy for a tunnel, and returns what has already come through it.
func connect(conn net.Conn, user *url.Userinfo, address string) ([]byte, error) {
	request := &http.Request{Method: http.MethodConnect, URL: &url.URL{Host: address}, Header: http.Header{}}
	if user != nil {
		password, _ := user.Password()
		request.Header.Set("Proxy-Authorization", "Basic "+base64.StdEncoding.EncodeToString([]byte(user.Username()+":"+password)))
	}
	if err := request.Write(conn); err != nil {
		return nil, err
	}
	reader := bufio.NewReader(conn)
	response, err := http.ReadResponse(reader, request) //nolint:bodyclose // The body is the tunnel.
	if err != nil {
		return nil, err
	}
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("it answers CONNECT with %d %s", response.StatusCode, http.StatusText(response.StatusCode))
	}
	return reader.Peek(reader.Buffered())
}
