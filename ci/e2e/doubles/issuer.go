package main

import (
	"cmp"
	"encoding/json"
	"flag"
	"net/http"
	"time"

	"github.com/kagenti/kagenti-webhook/ci/e2e/internal/jwt"
)

const (
	issuerAddress = ":8080"
	// realmPath makes the issuer's URLs those of Keycloak, which are the engine's defaults.
	realmPath       = "/realms/test"
	tokenLifetime   = time.Hour
	exchangeGrant   = "urn:ietf:params:oauth:grant-type:token-exchange"
	accessTokenType = "urn:ietf:params:oauth:token-type:access_token"
)

// issuer stands in for Keycloak. It has one realm and one client, and mints a token for anyone who asks.
type issuer struct {
	signer       *jwt.Signer
	clientID     string
	clientSecret string
}

func startIssuer(args []string) error {
	var i issuer
	flags := flag.NewFlagSet("issuer", flag.ExitOnError)
	flags.StringVar(&i.clientID, "client-id", "", "the client that may exchange tokens")
	flags.StringVar(&i.clientSecret, "client-secret", "", "that client's secret")
	_ = flags.Parse(args) // It exits on an error.

	signer, err := jwt.NewSigner()
	if err != nil {
		return err
	}
	i.signer = signer
	return serveHTTP(issuerAddress, i.handler())
}

func (i issuer) handler() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("GET "+realmPath+"/protocol/openid-connect/certs", i.serveKeys)
	mux.HandleFunc("POST "+realmPath+"/protocol/openid-connect/token", i.exchange)
	mux.HandleFunc("GET "+realmPath+"/mint", i.mint)
	return mux
}

// issuerURL takes the issuer's name from the request, since a Pod does not know the address of its Service.
func issuerURL(request *http.Request) string {
	return "http://" + request.Host + realmPath
}

func (i issuer) serveKeys(w http.ResponseWriter, _ *http.Request) {
	writeJSON(w, i.signer.KeySet())
}

// mint answers with a user's token. The parameters are audience, and optionally issuer and expired.
func (i issuer) mint(w http.ResponseWriter, request *http.Request) {
	query := request.URL.Query()
	expiry := time.Now().Add(tokenLifetime)
	if query.Has("expired") {
		expiry = time.Now().Add(-tokenLifetime)
	}
	i.issue(w, jwt.Claims{
		Issuer:   cmp.Or(query.Get("issuer"), issuerURL(request)),
		Subject:  "user",
		Audience: query["audience"],
		Expiry:   expiry.Unix(),
	})
}

// exchange follows RFC 8693. Like Keycloak, it takes only a token that was issued for the client.
func (i issuer) exchange(w http.ResponseWriter, request *http.Request) {
	form := request.PostFormValue
	if form("client_id") != i.clientID || form("client_secret") != i.clientSecret {
		http.Error(w, `{"error": "invalid_client"}`, http.StatusUnauthorized)
		return
	}
	if form("grant_type") != exchangeGrant || form("subject_token_type") != accessTokenType {
		http.Error(w, `{"error": "unsupported_grant_type"}`, http.StatusBadRequest)
		return
	}
	claims, err := i.signer.KeySet().Verify(form("subject_token"), issuerURL(request), i.clientID)
	if err != nil {
		http.Error(w, `{"error": "invalid_request"}`, http.StatusBadRequest)
		return
	}

	claims.Audience = request.PostForm["audience"]
	claims.Scope = form("scope")
	claims.Client = i.clientID
	i.issue(w, claims)
}

func (i issuer) issue(w http.ResponseWriter, claims jwt.Claims) {
	token, err := i.signer.Sign(claims)
	if err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
		return
	}
	writeJSON(w, map[string]any{
		"access_token":      token,
		"issued_token_type": accessTokenType,
		"token_type":        "Bearer",
		"expires_in":        claims.Expiry - time.Now().Unix(),
	})
}

func writeJSON(w http.ResponseWriter, value any) {
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(value) // The caller notices an answer that is cut short.
}
