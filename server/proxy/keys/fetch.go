package keys

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"

	"github.com/go-jose/go-jose/v4"

	"github.com/kagenti/kagenti-webhook/server/proxy/config"
)

const (
	maxDocumentSize = 256 << 10
	maxRedirects    = 3
)

// fetcher reads an issuer's documents.
type fetcher struct {
	client *http.Client
	// token is sent with every request, if it is set.
	token string
}

// newClient keeps no connection, since fetches are minutes apart.
func newClient(roots *x509.CertPool) *http.Client {
	transport := &http.Transport{
		TLSClientConfig:        &tls.Config{RootCAs: roots, MinVersion: tls.VersionTLS12},
		DisableKeepAlives:      true,
		MaxResponseHeaderBytes: maxDocumentSize,
	}
	return &http.Client{Transport: transport, CheckRedirect: checkRedirect}
}

// Roots returns the public CAs, and those of the bundle.
func Roots(caBundle string) (*x509.CertPool, error) {
	roots, err := x509.SystemCertPool()
	if err != nil {
		return nil, fmt.Errorf("cannot load the public CAs: %w", err)
	}
	roots.AppendCertsFromPEM([]byte(caBundle))
	return roots, nil
}

// NewIssuerClient is for any issuer but the API server.
func NewIssuerClient(roots *x509.CertPool) *http.Client {
	client := newClient(roots)
	// Some platforms give every container HTTPS_PROXY, as the only way out of the cluster.
	client.Transport.(*http.Transport).Proxy = http.ProxyFromEnvironment
	return client
}

func checkRedirect(next *http.Request, earlier []*http.Request) error {
	switch {
	case earlier[0].Header.Get("Authorization") != "":
		return errors.New("it redirects, and the Pod's token goes only to the API server")
	case len(earlier) > maxRedirects:
		return fmt.Errorf("it redirects more than %d times", maxRedirects)
	case losesTLS(earlier[len(earlier)-1].URL.String(), next.URL.String()):
		return errors.New("it redirects from https to http")
	}
	return nil
}

func isHTTPS(address string) bool {
	return strings.HasPrefix(strings.ToLower(address), "https://")
}

// losesTLS reports whether a link leads from an address that cannot be forged to one that can.
func losesTLS(from, to string) bool {
	return isHTTPS(from) && !isHTTPS(to)
}

// statusError is an answer other than 200.
type statusError int

func (e statusError) Error() string {
	return fmt.Sprintf("the answer is %d %s", int(e), http.StatusText(int(e)))
}

func (f fetcher) getJSON(ctx context.Context, address string, document any) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, http.NoBody)
	if err != nil {
		return err
	}
	request.Header.Set("Accept", "application/json, application/jwk-set+json")
	// A cache on the way would hide a new key, and keep a withdrawn one.
	request.Header.Set("Cache-Control", "no-cache")
	if f.token != "" {
		request.Header.Set("Authorization", "Bearer "+f.token)
	}

	response, err := f.client.Do(request)
	if failure, ok := errors.AsType[*url.Error](err); ok {
		return failure.Err // Our callers name the URL.
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return statusError(response.StatusCode)
	}

	err = json.NewDecoder(http.MaxBytesReader(nil, response.Body, maxDocumentSize)).Decode(document)
	if _, isTooLarge := errors.AsType[*http.MaxBytesError](err); isTooLarge {
		return fmt.Errorf("the answer is over the limit of %d KiB", maxDocumentSize>>10)
	}
	if err != nil {
		return fmt.Errorf("the answer is not the expected JSON: %w", err)
	}
	return nil
}

func (f fetcher) keysAt(ctx context.Context, address string) ([]jose.JSONWebKey, error) {
	var document keySetDocument
	if err := f.getJSON(ctx, address, &document); err != nil {
		return nil, fmt.Errorf("cannot read the keys at %.200s: %w", address, err)
	}
	keys, err := document.signingKeys()
	if err != nil {
		return nil, fmt.Errorf("cannot use the keys at %.200s: %w", address, err)
	}
	return keys, nil
}

// metadata is an issuer's discovery document.
type metadata struct {
	Issuer        string `json:"issuer"`
	JWKSURI       string `json:"jwks_uri"`
	TokenEndpoint string `json:"token_endpoint"`
}

// discover follows OpenID discovery, or RFC 8414 if the issuer does not offer that.
func (f fetcher) discover(ctx context.Context, issuer string) (*metadata, error) {
	var document metadata
	openID := strings.TrimSuffix(issuer, "/") + "/.well-known/openid-configuration"
	err := f.getJSON(ctx, openID, &document)
	if _, wasAnswered := errors.AsType[statusError](err); wasAnswered && f.getJSON(ctx, rfc8414URL(issuer), &document) == nil {
		err = nil
	}
	if err != nil {
		return nil, fmt.Errorf("cannot discover the issuer at %s: %w", openID, err)
	}
	if document.Issuer != issuer {
		return nil, fmt.Errorf("the issuer at %s calls itself %.200q, and so will its tokens", issuer, document.Issuer)
	}
	return &document, nil
}

func (f fetcher) discoverKeys(ctx context.Context, issuer string) ([]jose.JSONWebKey, error) {
	document, err := f.discover(ctx, issuer)
	switch {
	case err != nil:
		return nil, err
	case document.JWKSURI == "":
		return nil, fmt.Errorf("the issuer at %s names no jwks_uri", issuer)
	case losesTLS(issuer, document.JWKSURI):
		return nil, fmt.Errorf("the issuer at %s has its keys at %.200q, without https", issuer, document.JWKSURI)
	}
	return f.keysAt(ctx, document.JWKSURI)
}

// DiscoverTokenURL returns the issuer's token endpoint.
func DiscoverTokenURL(ctx context.Context, client *http.Client, issuer string) (string, error) {
	document, err := fetcher{client: client}.discover(ctx, issuer)
	switch {
	case err != nil:
	case !config.IsHTTPURL(document.TokenEndpoint):
		err = fmt.Errorf("the issuer at %s names no usable token_endpoint", issuer)
	case losesTLS(issuer, document.TokenEndpoint):
		err = fmt.Errorf("the issuer at %s gives tokens at %.200q, without https", issuer, document.TokenEndpoint)
	default:
		return document.TokenEndpoint, nil
	}
	return "", withFix(err, "set defaults.auth.tokenURL if Pods reach the issuer at another address")
}

// rfc8414URL has the well-known part between the issuer's host and its path.
func rfc8414URL(issuer string) string {
	scheme, rest, _ := strings.Cut(issuer, "://")
	host, path, _ := strings.Cut(rest, "/")
	return strings.TrimSuffix(scheme+"://"+host+"/.well-known/oauth-authorization-server/"+path, "/")
}

// withFix adds what to do about a failed fetch. The fix is for any cause but an unknown CA.
func withFix(err error, fix string) error {
	if err == nil {
		return nil
	}
	if _, isUnknownCA := errors.AsType[x509.UnknownAuthorityError](err); isUnknownCA {
		fix = "put the issuer's CA into defaults.auth.caBundle"
	}
	return fmt.Errorf("%w; %s", err, fix)
}
