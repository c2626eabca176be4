package relay

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"slices"

	"github.com/kagenti/kagenti-webhook/server/proxy/config"
	"github.com/kagenti/kagenti-webhook/server/proxy/podnet"
)

const (
	// The kubelet has its own version after the slash.
	probeAgent = "kube-probe/kagenti"
	hookAgent  = "kube-lifecycle/kagenti"

	// maxBodySize and maxRequests are the kubelet's limits.
	maxBodySize    = 10 << 10
	maxRequests    = 10
	maxHeadersSize = 256 << 10
)

// Caller calls the app as the kubelet would.
type Caller struct {
	Addresses podnet.Addresses
	// OwnPorts are the proxy's, to which no redirect may lead.
	OwnPorts []int32
}

// Hook makes the call of a lifecycle hook. As for the kubelet, any answer is a success.
func (c Caller) Hook(ctx context.Context, call config.Call) error {
	if !slices.Contains([]config.Protocol{config.HTTP, config.HTTPS, config.H2C}, call.Protocol) {
		return fmt.Errorf("the hook's protocol is %s, and must be http, https or h2c", call.Protocol)
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()

	status, err := c.get(ctx, call, hookAgent)
	if errors.Is(err, http.ErrSchemeMismatch) {
		call.Protocol = config.HTTP
		call.Headers = slices.DeleteFunc(slices.Clone(call.Headers), func(header config.Header) bool {
			return http.CanonicalHeaderKey(header.Name) == "Authorization"
		})
		status, err = c.get(ctx, call, hookAgent)
	}
	if status == 0 {
		return fmt.Errorf("the app did not answer its lifecycle hook on port %d: %w", call.Port, err)
	}
	return nil
}

// probe returns nil if the probe passes. The context must end, which closes the call's connections.
func (c Caller) probe(ctx context.Context, call config.Call) error {
	switch call.Protocol {
	case config.TCP:
		return c.Addresses.Check(ctx, call.Port)
	case config.GRPC, config.GRPCTLS:
		return c.probeGRPC(ctx, call)
	}
	status, err := c.get(ctx, call, probeAgent)
	if err != nil {
		return err
	}
	if status < http.StatusOK || status >= http.StatusBadRequest {
		return fmt.Errorf("the app answered with the status %d", status)
	}
	return nil
}

// get returns the status 0 if the app did not answer. It returns a status with an error if the body broke off.
func (c Caller) get(ctx context.Context, call config.Call, userAgent string) (status int, err error) {
	target, err := url.Parse(call.Path)
	if err != nil {
		target = &url.URL{Path: call.Path}
	}
	target.Scheme = schemeOf(call)
	target.Host = c.host(call)
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, target.String(), nil)
	if err != nil {
		return 0, err
	}
	request.Header = headersOf(call, userAgent)
	request.Host = request.Header.Get("Host")

	client := http.Client{Transport: c.newTransport(ctx, call), CheckRedirect: checkRedirect}
	response, err := client.Do(request)
	if err != nil {
		// The outer error has the URL, whose query may hold a secret.
		return 0, errors.Unwrap(err)
	}
	defer response.Body.Close()
	// An app may send its headers at once, and end the body when its work is done.
	if _, err := io.Copy(io.Discard, io.LimitReader(response.Body, maxBodySize)); err != nil {
		return response.StatusCode, fmt.Errorf("cannot read the app's answer: %w", err)
	}
	return response.StatusCode, nil
}

func schemeOf(call config.Call) string {
	if call.Protocol == config.HTTPS || call.Protocol == config.GRPCTLS {
		return "https"
	}
	return "http"
}

// host is the address that the kubelet would call. An app that has been moved to loopback
// is called by that name, so that a redirect which it builds from the name is followed.
func (c Caller) host(call config.Call) string {
	loopback := config.LoopbackHost(call.Port)
	if len(c.Addresses) == 0 || slices.Contains(call.Headers, loopback) {
		return loopback.Value
	}
	return podnet.Join(c.Addresses[0], call.Port)
}

func headersOf(call config.Call, userAgent string) http.Header {
	headers := http.Header{}
	for _, header := range call.Headers {
		headers.Add(header.Name, header.Value)
	}
	// net/http leaves out an empty User-Agent by itself.
	if headers["User-Agent"] == nil {
		headers.Set("User-Agent", userAgent)
	}
	if headers["Accept"] == nil {
		headers.Set("Accept", "*/*")
	}
	if headers.Get("Accept") == "" {
		headers.Del("Accept")
	}
	return headers
}

// checkRedirect takes a redirect to another host as the answer.
func checkRedirect(next *http.Request, earlier []*http.Request) error {
	if next.URL.Hostname() != earlier[0].URL.Hostname() {
		return http.ErrUseLastResponse
	}
	if len(earlier) >= maxRequests {
		return fmt.Errorf("the app redirected %d times", maxRequests)
	}
	return nil
}

// newTransport serves one call. It reaches only the Pod itself, whatever the URL's host or HTTP_PROXY says.
func (c Caller) newTransport(ctx context.Context, call config.Call) *http.Transport {
	protocols := new(http.Protocols)
	protocols.SetHTTP1(call.Protocol == config.HTTP || call.Protocol == config.HTTPS)
	protocols.SetHTTP2(true)
	protocols.SetUnencryptedHTTP2(call.Protocol == config.H2C || call.Protocol == config.GRPC)
	return &http.Transport{
		// The context that net/http passes outlasts the request.
		DialContext:            func(_ context.Context, _, address string) (net.Conn, error) { return c.dial(ctx, address) },
		TLSClientConfig:        &tls.Config{InsecureSkipVerify: true}, // The kubelet verifies no certificate either.
		Protocols:              protocols,
		DisableKeepAlives:      true,
		DisableCompression:     true,
		MaxResponseHeaderBytes: maxHeadersSize,
	}
}

func (c Caller) dial(ctx context.Context, address string) (net.Conn, error) {
	port, err := podnet.PortOf(address)
	if err != nil {
		return nil, err
	}
	if slices.Contains(c.OwnPorts, port) {
		return nil, fmt.Errorf("the call leads to port %d, which is the proxy's own", port)
	}
	conn, err := c.Addresses.Dial(ctx, port)
	if err != nil {
		return nil, err
	}
	// net/http would go on waiting for a TLS handshake that hangs.
	context.AfterFunc(ctx, func() { conn.Close() })
	return conn, nil
}
