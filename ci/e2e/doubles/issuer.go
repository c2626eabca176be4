package main

import (
	"cmp"
	"crypto/tls"
	"flag"
	"io"
	"log"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-jose/go-jose/v4/jwt"

	"github.com/kagenti/kagenti-webhook/server/proxy/config"
	"github.com/kagenti/kagenti-webhook/server/proxy/issuertest"
)

const (
	issuerAddress    = ":8080"
	issuerTLSAddress = ":8001"
	// realmPath makes the issuer's URLs those of Keycloak.
	realmPath       = "/realms/test"
	exchangeGrant   = "urn:ietf:params:oauth:grant-type:token-exchange"
	accessTokenType = "urn:ietf:params:oauth:token-type:access_token"
)

// issuer stands in for Keycloak. It has one realm and one client, and mints a token for anyone who asks.
type issuer struct {
	signer       atomic.Pointer[issuertest.Issuer]
	clientID     string
	clientSecret string
	// keysFetched tells a rotation that waits for it.
	keysFetched chan struct{}
}

// tokenAnswer is OAuth's answer with a token.
type tokenAnswer struct {
	AccessToken     string `json:"access_token"`
	IssuedTokenType string `json:"issued_token_type"`
	TokenType       string `json:"token_type"`
	ExpiresIn       int    `json:"expires_in"`
}

func newIssuer() *issuer {
	i := &issuer{keysFetched: make(chan struct{})}
	i.signer.Store(issuertest.New(""))
	return i
}

func startIssuer(args []string) {
	i := newIssuer()
	flags := flag.NewFlagSet("issuer", flag.ExitOnError)
	flags.StringVar(&i.clientID, "client-id", "", "the client that may exchange tokens")
	flags.StringVar(&i.clientSecret, "client-secret", "", "that client's secret")
	keyPair := flags.String("tls", "", "a certificate and its key in PEM, with which to serve "+issuerTLSAddress+" too")
	_ = flags.Parse(args) // It exits on an error.

	if *keyPair != "" {
		serveHTTPS(issuerTLSAddress, []byte(*keyPair), i.handler())
	}
	serveOn(listen(issuerAddress), i.handler())
}

// serveHTTPS returns once the port is open.
func serveHTTPS(address string, keyPair []byte, handler http.Handler) {
	certificate, err := tls.X509KeyPair(keyPair, keyPair)
	exitOnError(err)
	listener := tls.NewListener(listen(address), &tls.Config{Certificates: []tls.Certificate{certificate}})
	// The caller reports a failed handshake, and a test compares all that the probed app prints.
	server := &http.Server{Handler: handler, ErrorLog: log.New(io.Discard, "", 0)}
	go func() {
		exitOnError(server.Serve(listener))
	}()
}

func (i *issuer) handler() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("GET "+realmPath+"/.well-known/openid-configuration", serveDiscovery)
	mux.HandleFunc("GET "+realmPath+config.KeycloakKeysPath, i.serveKeys)
	mux.HandleFunc("POST "+realmPath+"/protocol/openid-connect/token", i.exchange)
	mux.HandleFunc("GET "+realmPath+"/mint", i.mint)
	mux.HandleFunc("GET "+realmPath+"/rotate-twice", i.rotateTwice)
	return mux
}

// issuerURL takes the issuer's name from the request, since a Pod does not know the address of its Service.
func issuerURL(request *http.Request) string {
	if request.TLS != nil {
		return "https://" + request.Host + realmPath
	}
	return "http://" + request.Host + realmPath
}

func serveDiscovery(w http.ResponseWriter, request *http.Request) {
	named := issuertest.Issuer{URL: issuerURL(request)}
	named.ServeHTTP(w, request)
}

func (i *issuer) serveKeys(w http.ResponseWriter, request *http.Request) {
	i.signer.Load().ServeHTTP(w, request)
	select {
	case i.keysFetched <- struct{}{}:
	default:
	}
}

// rotateTwice changes the key, and again at the worst moment, which is just after a proxy has fetched it.
func (i *issuer) rotateTwice(_ http.ResponseWriter, request *http.Request) {
	// Making a key takes so long that it would miss that moment.
	first, second := issuertest.New(""), issuertest.New("")
	i.signer.Store(first)
	select {
	case <-i.keysFetched:
		i.signer.Store(second)
	case <-request.Context().Done():
	}
}

// mint answers with a user's token. The parameters are audience, and optionally issuer and expired.
func (i *issuer) mint(w http.ResponseWriter, request *http.Request) {
	query := request.URL.Query()
	claims := issuertest.Claims{"iss": cmp.Or(query.Get("issuer"), issuerURL(request))}
	if query.Has("expired") {
		claims["exp"] = time.Now().Add(-time.Hour).Unix()
	}
	i.issue(w, query.Get("audience"), claims)
}

// exchange follows RFC 8693. Like Keycloak, it takes only a token that was issued for the client.
func (i *issuer) exchange(w http.ResponseWriter, request *http.Request) {
	form := request.PostFormValue
	// The built-in proxy logs in by HTTP Basic, and upstream's in the form.
	id, secret, isBasic := request.BasicAuth()
	if !isBasic {
		id, secret = form("client_id"), form("client_secret")
	}
	if id != i.clientID || secret != i.clientSecret {
		http.Error(w, `{"error": "invalid_client"}`, http.StatusUnauthorized)
		return
	}
	if form("grant_type") != exchangeGrant || form("subject_token_type") != accessTokenType {
		http.Error(w, `{"error": "unsupported_grant_type"}`, http.StatusBadRequest)
		return
	}
	subject, err := i.verify(form("subject_token"), issuerURL(request), i.clientID)
	if err != nil {
		http.Error(w, `{"error": "invalid_request"}`, http.StatusBadRequest)
		return
	}
	claims := issuertest.Claims{"iss": subject["iss"], "sub": subject["sub"], "azp": i.clientID, "scope": form("scope")}
	i.issue(w, form("audience"), claims)
}

// verify returns the claims of a valid token that the current key has signed.
func (i *issuer) verify(token, name, audience string) (issuertest.Claims, error) {
	parsed, err := jwt.ParseSigned(token, []jose.SignatureAlgorithm{jose.RS256})
	if err != nil {
		return nil, err
	}
	key := i.signer.Load().Key()
	var claims issuertest.Claims
	var registered jwt.Claims
	if err := parsed.Claims(key.Public(), &claims, &registered); err != nil {
		return nil, err
	}
	return claims, registered.Validate(jwt.Expected{Issuer: name, AnyAudience: []string{audience}})
}

func (i *issuer) issue(w http.ResponseWriter, audience string, claims issuertest.Claims) {
	writeJSON(w, tokenAnswer{
		AccessToken:     i.signer.Load().Token(audience, claims),
		IssuedTokenType: accessTokenType,
		TokenType:       "Bearer",
		ExpiresIn:       int(time.Hour.Seconds()),
	})
}
