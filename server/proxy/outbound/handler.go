package outbound

import (
	"context"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"strings"
	"time"

	"github.com/kagenti/kagenti-webhook/crds/auth"
	"github.com/kagenti/kagenti-webhook/server/proxy/config"
	"github.com/kagenti/kagenti-webhook/server/proxy/forward"
	"github.com/kagenti/kagenti-webhook/server/proxy/token"
)

// ServeHTTP holds the only way on for a call in plain HTTP, inside a tunnel or not.
func (p *Proxy) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	c := &call{Call: forward.Call{ResponseWriter: w, Request: r, Started: time.Now(), Meter: meter}}
	c.asked = url.URL{Scheme: r.URL.Scheme, Host: r.URL.Host}
	c.conn = r.Context().Value(connKey{}).(*appConn)
	target := c.conn.tunnelTarget
	isInTunnel := target != ""
	if isInTunnel {
		// What the request says of its host does not choose the route. It only tells how the app spells the default port.
		c.asked = url.URL{Scheme: "http", Host: target}
		if r.Host+":80" == target {
			c.asked.Host = r.Host
		}
	}
	isConnect := r.Method == http.MethodConnect
	if isConnect && !isInTunnel && r.ProtoMajor == 1 && c.asked.Hostname() != "" && c.asked.Port() != "" {
		p.openTunnel(c)
		return
	}
	// A broken stream ends in a panic, which net/http expects.
	defer c.record()

	isWeb := c.asked.Scheme == "http" || c.asked.Scheme == "https"
	if isConnect || !isWeb || c.asked.Hostname() == "" || r.URL.Opaque != "" || r.URL.Path == "*" {
		c.refuse(token.Refusef(badRequest, "this port is the app's HTTP_PROXY; send it a whole http:// URL, or CONNECT HOST:PORT"))
		return
	}
	routes := p.router.Load()
	c.findRoute(routes)
	c.via = p.network.proxyFor(c.dialed.Scheme, c.names(routes)...)
	authorization, refusal := p.authorize(c, routes)
	if refusal != nil {
		c.refuse(refusal)
		return
	}
	p.forward(c, authorization)
}

func (c *call) findRoute(routes *router) {
	var host string
	c.route, host = routes.find(c.asked.Hostname())
	c.dialed = c.asked
	if host != c.asked.Hostname() {
		c.dialed.Host = joinPort(host, c.asked.Port())
	}
	if c.route != nil && c.route.TLS && c.asked.Scheme == "http" {
		c.dialed.Scheme = "https"
		c.dialed.Host = strings.TrimSuffix(c.dialed.Host, ":80")
	}
}

// names lists those of the call's host, with the port. Any of them may be the one in NO_PROXY.
func (c *call) names(routes *router) []string {
	names := []string{c.dialed.Host, c.asked.Host}
	if c.route != nil {
		for _, name := range routes.serviceNames(c.dialed.Hostname()) {
			names = append(names, joinPort(name, c.dialed.Port()))
		}
	}
	return names
}

// joinPort takes an empty port too.
func joinPort(host, port string) string {
	return strings.TrimSuffix(net.JoinHostPort(host, port), ":")
}

// authorize returns the Authorization headers that the host gets, and notes why.
func (p *Proxy) authorize(c *call, routes *router) ([]string, *token.Refusal) {
	headers := c.Request.Header["Authorization"]
	sent := sortCredentials(headers, p.issuer)
	switch {
	case c.route == nil && len(sent.ours) == 0:
		c.Reason = noRoute
		return headers, nil
	case c.route == nil:
		c.Reason = tokenRemoved
		return sent.others, nil
	case routes.fault != nil && !c.route.isAgents:
		return nil, token.Refusef(routesInvalid, "%v", routes.fault)
	case c.route.Action == auth.Passthrough:
		c.Reason = passthrough
		return headers, nil
	case len(sent.ours) == 0 && len(sent.others) > 0:
		c.Reason = otherCredentials
		return headers, nil
	case len(sent.ours)+len(sent.others) > 1:
		return nil, token.Refusef(twoTokens, "the call has a token and further credentials; send one Authorization header")
	}

	bearer, refusal := p.tokenFor(c, sent.ours)
	if bearer == "" {
		return nil, refusal
	}
	return []string{"Bearer " + bearer}, nil
}

// tokenFor is for a routed call with one token of our issuer, or none. It returns neither result if the call goes on without.
func (p *Proxy) tokenFor(c *call, ours []string) (string, *token.Refusal) {
	r := c.Request
	// The proxy cannot know which paths the host keeps open, such as its agent card.
	isRead := r.Method == http.MethodGet || r.Method == http.MethodHead
	mayBeOpen := isRead && !strings.EqualFold(r.Header.Get("Upgrade"), "websocket")

	switch {
	case c.route.TokenFile != "":
		c.Reason = serviceAccountToken
		outcome := readProjected(c.route)
		p.exchanger.note(c.route, outcome)
		return outcome.token, outcome.refusal
	case len(ours) == 1:
		c.Reason = exchanged
		c.subject = ours[0]
		return p.exchanger.tokenFor(r.Context(), c.subject, c.route)
	case p.noTokenPolicy == config.NoTokenClientCredentials:
		c.Reason = ownToken
		return p.exchanger.tokenFor(r.Context(), "", c.route)
	case p.noTokenPolicy == config.NoTokenAllow || mayBeOpen:
		c.Reason = withoutToken
		return "", nil
	}
	return "", token.Refusef(noToken, "the route %s needs a token to exchange; copy the caller's Authorization header "+
		"into the call, or set defaults.auth.noTokenPolicy", c.route)
}

func readProjected(r *route) issued {
	projected, err := config.ReadCredential(r.TokenFile)
	if err != nil {
		return failed(noCredentials, "cannot read the route's ServiceAccount token: %v; look for a volume's error in the Pod's events", err)
	}
	return issued{token: projected}
}

func (p *Proxy) forward(c *call, authorization []string) {
	c.TakeBody()
	proxy := httputil.ReverseProxy{
		Transport: p.network,
		Rewrite:   func(request *httputil.ProxyRequest) { c.rewrite(request, authorization) },
		ModifyResponse: func(response *http.Response) error {
			isFromIssuer := c.Reason == exchanged || c.Reason == ownToken
			if isFromIssuer && response.StatusCode == http.StatusUnauthorized {
				// The issuer may have withdrawn the token, or its key.
				p.exchanger.cache.Remove(cacheKey(c.subject, c.route))
			}
			c.restoreLocation(response)
			return nil
		},
		ErrorHandler: func(_ http.ResponseWriter, _ *http.Request, err error) { c.reportFailure(err) },
		ErrorLog:     forward.DiscardedLog,
		BufferPool:   forward.Buffers,
	}
	proxy.ServeHTTP(c, c.Request.WithContext(context.WithValue(c.Request.Context(), viaKey{}, c.via)))
}

// rewrite makes the request for the host. ReverseProxy has removed the hop-by-hop headers by now.
func (c *call) rewrite(request *httputil.ProxyRequest, authorization []string) {
	in, out := request.In, request.Out
	out.URL.Scheme = c.dialed.Scheme
	out.URL.Host = c.dialed.Host
	out.URL.User = nil
	out.URL.RawQuery = in.URL.RawQuery
	forward.KeepEscapes(out.URL)
	// A mesh or the company's proxy would take the token to the host in this header, and not to the one that was routed.
	out.Host = c.dialed.Host
	if c.Body != nil {
		out.Body = c.Body
	}

	// ReverseProxy drops these as a stranger's, and here they are the app's own.
	for _, name := range []string{"Forwarded", "X-Forwarded-For", "X-Forwarded-Host", "X-Forwarded-Proto"} {
		out.Header[name] = in.Header[name]
	}
	out.Header["Authorization"] = authorization
	out.Trailer = nil
	if strings.Contains(strings.ToLower(out.Header.Get("Upgrade")), "h2") {
		// The requests after an upgrade to HTTP/2 would go unchecked.
		out.Header.Del("Upgrade")
		out.Header.Del("Connection")
	}
}

// restoreLocation keeps a redirect within the host on its route. The app would follow an https:// URL past the proxy.
func (c *call) restoreLocation(response *http.Response) {
	target, err := url.Parse(response.Header.Get("Location"))
	if err == nil && c.dialed != c.asked && originOf(target) == originOf(&c.dialed) {
		target.Scheme = c.asked.Scheme
		target.Host = c.asked.Host
		forward.KeepEscapes(target)
		response.Header.Set("Location", target.String())
	}
}

func originOf(address *url.URL) string {
	defaultPort := ":80"
	if address.Scheme == "https" {
		defaultPort = ":443"
	}
	return address.Scheme + "://" + strings.TrimSuffix(strings.ToLower(address.Host), defaultPort)
}

func (c *call) reportFailure(err error) {
	if c.Status != 0 {
		// An upgrade broke during its handshake.
		c.failure = forward.Shorten(err.Error())
		return
	}
	c.refuse(token.Refusef(hostUnreachable, "the proxy got no answer from %.256s: %.256s", c.dialed.String(), err))
}
