package main

import (
	"cmp"
	"errors"
	"fmt"
	"log"
	"net/http"
	"net/http/httputil"
	"net/url"
	"os"
	"path"
	"strings"

	"github.com/kagenti/kagenti-webhook/ci/e2e/internal/jwt"
)

// These are the real proxy's defaults.
const (
	clientIDFile     = "/shared/client-id.txt"
	clientSecretFile = "/shared/client-secret.txt"
	routesFile       = "/etc/authproxy/routes.yaml"
)

// forwardProxy passes on the app's HTTP requests, and exchanges the token of those to a routed host.
type forwardProxy struct {
	tokenURL      string
	noTokenPolicy string
	clientID      string
	clientSecret  string
	routes        []route
}

func newForwardProxy(c *config, root fileRoot) (*forwardProxy, error) {
	if c.Pipeline.Outbound == nil {
		return &forwardProxy{}, nil
	}
	clientID, err := root.read(clientIDFile)
	if err != nil {
		return nil, err
	}
	clientSecret, err := root.read(clientSecretFile)
	if err != nil {
		return nil, err
	}
	fileRoutes, err := readRoutes(root)
	if err != nil {
		return nil, err
	}

	exchange := c.Pipeline.Outbound.Plugins[0].Config
	return &forwardProxy{
		tokenURL:      exchange.TokenURL,
		noTokenPolicy: exchange.NoTokenPolicy,
		clientID:      clientID,
		clientSecret:  clientSecret,
		routes:        append(fileRoutes, exchange.Routes.Rules...),
	}, nil
}

// readRoutes returns the routes of the namespace's ConfigMap, which is optional.
func readRoutes(root fileRoot) ([]route, error) {
	text, err := root.read(routesFile)
	if errors.Is(err, os.ErrNotExist) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	var routes []route
	if err := decodeStrictly(text, &routes); err != nil {
		return nil, fmt.Errorf("%s: %w", routesFile, err)
	}
	return routes, nil
}

// destination sends a request to the URL that it names.
var destination = &httputil.ReverseProxy{Rewrite: func(*httputil.ProxyRequest) {}}

func (p *forwardProxy) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	if request.Method == http.MethodConnect {
		http.Error(w, "the double does not tunnel", http.StatusNotImplemented)
		return
	}
	matched := p.routeFor(request.URL.Hostname())
	token := jwt.FromRequest(request)
	passesUnchanged := matched == nil || matched.Action == "passthrough" || token == "" && p.noTokenPolicy == "allow"
	if passesUnchanged {
		destination.ServeHTTP(w, request)
		return
	}
	if token == "" {
		http.Error(w, "the request has no token to exchange", http.StatusUnauthorized)
		return
	}

	exchanged, err := p.exchange(token, matched)
	if err != nil {
		log.Printf("no exchange for %s: %v", request.URL.Host, err)
		http.Error(w, err.Error(), http.StatusServiceUnavailable)
		return
	}
	jwt.SetOnRequest(request, exchanged)
	destination.ServeHTTP(w, request)
}

// routeFor returns the first route that matches the host, or nil.
func (p *forwardProxy) routeFor(host string) *route {
	// A star in a route stops at dots, as one in a path stops at slashes.
	hostAsPath := strings.ReplaceAll(host, ".", "/")
	for _, candidate := range p.routes {
		pattern := strings.ReplaceAll(candidate.Host, ".", "/")
		matches, _ := path.Match(pattern, hostAsPath) // A malformed pattern matches nothing.
		if matches {
			return &candidate
		}
	}
	return nil
}

// exchange trades the caller's token for one with the route's audience, by RFC 8693.
func (p *forwardProxy) exchange(token string, matched *route) (string, error) {
	form := url.Values{
		"grant_type":         {"urn:ietf:params:oauth:grant-type:token-exchange"},
		"subject_token":      {token},
		"subject_token_type": {"urn:ietf:params:oauth:token-type:access_token"},
		"audience":           {matched.TargetAudience},
		"scope":              {matched.TokenScopes},
		"client_id":          {p.clientID},
		"client_secret":      {p.clientSecret},
	}
	response, err := http.PostForm(cmp.Or(matched.TokenURL, p.tokenURL), form)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()

	var answer struct {
		AccessToken string `json:"access_token"`
	}
	err = decodeResponse(response, &answer)
	return answer.AccessToken, err
}
