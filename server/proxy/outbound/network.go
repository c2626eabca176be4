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

// proxyFunc returns the company's proxy for a URL, or nil.
type proxyFunc func(*url.URL) (*url.URL, error)

func noProxy(*url.URL) (*url.URL, error) {
	return nil, nil
}

// network has both ways to the hosts.
type network struct {
	direct, company *transport
}

// newNetwork reads the variables that the app had before the webhook replaced them.
func newNetwork(getenv func(string) string, ownPort int32, tlsConfig *tls.Config) network {
	readProxy := func(name string) string {
		return usableProxy(name, getenv(config.AppPrefix+name), ownPort)
	}
	company := httpproxy.Config{
		HTTPProxy:  cmp.Or(readProxy("http_proxy"), readProxy("HTTP_PROXY")),
		HTTPSProxy: cmp.Or(readProxy("https_proxy"), readProxy("HTTPS_PROXY")),
		NoProxy:    cmp.Or(getenv(config.AppPrefix+"no_proxy"), getenv(config.AppPrefix+"NO_PROXY")),
	}
	if company.HTTPSProxy != "" && company.NoProxy != "" {
		slog.Warn("the app's NO_PROXY is replaced, so HTTPS calls that go straight to its HTTPS_PROXY no longer follow it; " +
			"if the container gets NO_PROXY from envFrom, name it in env too")
	}
	return network{direct: newTransport(noProxy, tlsConfig), company: newTransport(company.ProxyFunc(), tlsConfig)}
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

// transportFor applies NO_PROXY to the name that the app used. The transport applies it again, to the name that it dials.
func (n network) transportFor(asked *url.URL) *transport {
	for _, scheme := range []string{"http", "https"} {
		if via, _ := n.company.proxyFor(&url.URL{Scheme: scheme, Host: asked.Host}); via != nil { // It fails only under CGI.
			return n.company
		}
	}
	return n.direct
}

// transport speaks to the host in the app's version of HTTP. It sets no timeout on an answer, which may take minutes.
type transport struct {
	proxyFor  proxyFunc
	tlsConfig *tls.Config
	// The first two hand their calls to the company's proxy. The others need a tunnel through it.
	http1, http2OverTLS, http2, upgrades *http.Transport
}

func newTransport(proxyFor proxyFunc, tlsConfig *tls.Config) *transport {
	t := &transport{proxyFor: proxyFor, tlsConfig: tlsConfig}
	t.http1 = forward.NewTransport(dialer.DialContext)
	t.http1.Proxy = func(r *http.Request) (*url.URL, error) { return proxyFor(r.URL) }
	t.http1.TLSClientConfig = tlsConfig
	t.http1.TLSHandshakeTimeout = dialTimeout
	// The default of 4 MiB would be held for each stream that the app reads slowly.
	t.http1.HTTP2 = &http.HTTP2Config{MaxReceiveBufferPerStream: 256 << 10}
	t.http2OverTLS = t.http1.Clone()
	t.http2OverTLS.ForceAttemptHTTP2 = true

	t.upgrades = t.http1.Clone()
	t.upgrades.Proxy = nil
	t.upgrades.DialContext = func(ctx context.Context, _, address string) (net.Conn, error) { return t.dial(ctx, "http", address) }
	t.http2 = forward.CleartextHTTP2(t.upgrades)
	return t
}

func (t *transport) RoundTrip(r *http.Request) (*http.Response, error) {
	isTLS := r.URL.Scheme == "https"
	switch {
	case r.ProtoMajor == 2 && isTLS:
		return t.http2OverTLS.RoundTrip(r)
	case r.ProtoMajor == 2:
		return t.http2.RoundTrip(r)
	case r.Header.Get("Upgrade") != "" && !isTLS:
		return t.upgrades.RoundTrip(r)
	}
	return t.http1.RoundTrip(r)
}

// dial connects to HOST:PORT. The scheme chooses between HTTP_PROXY and HTTPS_PROXY.
func (t *transport) dial(ctx context.Context, scheme, address string) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	via, err := t.proxyFor(&url.URL{Scheme: scheme, Host: address})
	if err != nil {
		return nil, err
	}
	if via == nil {
		return dialer.DialContext(ctx, "tcp", address)
	}
	conn, err := t.dialThrough(ctx, via, address)
	if err != nil {
		return nil, fmt.Errorf("the company's proxy: %w", err)
	}
	return conn, nil
}

func (t *transport) dialThrough(ctx context.Context, via *url.URL, address string) (net.Conn, error) {
	var conn net.Conn
	var err error
	switch via.Scheme {
	case "http":
		conn, err = dialer.DialContext(ctx, "tcp", net.JoinHostPort(via.Hostname(), cmp.Or(via.Port(), "80")))
	case "https":
		secure := tls.Dialer{Config: t.tlsConfig}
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
