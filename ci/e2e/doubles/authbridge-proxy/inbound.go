package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"net/http"
	"net/http/httputil"
	"net/url"
	"path"

	"github.com/kagenti/kagenti-webhook/ci/e2e/internal/jwt"
)

// reverseProxy passes a request to the app if its token is valid, or if its path needs none.
type reverseProxy struct {
	validationConfig
	app http.Handler
}

func newReverseProxy(c *config, root fileRoot) (*reverseProxy, error) {
	backend, err := url.Parse(c.Listener.ReverseProxyBackend)
	if err != nil {
		return nil, err
	}
	proxy := &reverseProxy{
		validationConfig: c.Pipeline.Inbound.Plugins[0].Config,
		app:              httputil.NewSingleHostReverseProxy(backend),
	}
	if proxy.Audience == "" {
		proxy.Audience, err = root.read(proxy.AudienceFile)
	}
	return proxy, err
}

func (p *reverseProxy) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	if err := p.authenticate(request); err != nil {
		log.Printf("denied %s: %v", request.URL.Path, err)
		http.Error(w, err.Error(), http.StatusUnauthorized)
		return
	}
	p.app.ServeHTTP(w, request)
}

func (p *reverseProxy) authenticate(request *http.Request) error {
	if p.bypasses(request.URL.Path) {
		return nil
	}
	token := jwt.FromRequest(request)
	if token == "" {
		return errors.New("the request has no token")
	}

	response, err := http.Get(p.JWKSURL)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	var keys jwt.KeySet
	if err := decodeResponse(response, &keys); err != nil {
		return err
	}
	_, err = keys.Verify(token, p.Issuer, p.Audience)
	return err
}

func (p *reverseProxy) bypasses(requestPath string) bool {
	for _, pattern := range p.BypassPaths {
		matches, _ := path.Match(pattern, path.Clean(requestPath)) // A malformed pattern matches nothing.
		if matches {
			return true
		}
	}
	return false
}

// decodeResponse reads the JSON of a successful answer from the issuer.
func decodeResponse(response *http.Response, value any) error {
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("%s answered %s", response.Request.URL, response.Status)
	}
	return json.NewDecoder(response.Body).Decode(value)
}
