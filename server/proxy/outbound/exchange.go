package outbound

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/VictoriaMetrics/metrics"
	"golang.org/x/sync/singleflight"
	"k8s.io/utils/lru"

	"github.com/kagenti/kagenti-webhook/server/proxy/config"
	"github.com/kagenti/kagenti-webhook/server/proxy/forward"
	"github.com/kagenti/kagenti-webhook/server/proxy/keys"
	"github.com/kagenti/kagenti-webhook/server/proxy/token"
)

// docs/reference/limits.md states these limits.
const (
	exchangeTimeout = 10 * time.Second
	maxCachedTokens = 2048
	maxCacheTime    = time.Hour
	// expiryMargin is the least that a cached token has left, so that it does not expire on its way.
	expiryMargin    = 10 * time.Second
	maxIssuerAnswer = 64 << 10
)

const (
	exchangeGrant   = "urn:ietf:params:oauth:grant-type:token-exchange"
	accessTokenType = "urn:ietf:params:oauth:token-type:access_token"
	assertionType   = "urn:ietf:params:oauth:client-assertion-type:jwt-bearer"
)

// exchanger gets tokens from the issuer (RFC 8693). It is safe for concurrent use.
type exchanger struct {
	issuer config.Issuer
	client *http.Client

	assertionFile, clientIDFile, clientSecretFile string

	discoveredURL atomic.Pointer[string]
	// cache holds an issued for each key.
	cache   *lru.Cache
	flights singleflight.Group
	// lastError is why the last exchange failed, or empty. Any Pod can read it, so it has no text of the issuer's.
	lastError atomic.Value
	// faults holds the fault of each failing route, under its faultKey.
	faults *lru.Cache
}

// issued is the outcome of an exchange.
type issued struct {
	token       string
	usableUntil time.Time
	refusal     *token.Refusal
	// fault is the cause and the fix, for the status. It is empty if the caller's own token was refused.
	fault string
	// oauthError is the issuer's code for a refusal, if it gave one.
	oauthError string
	// isUnknownTarget is true if the issuer may have refused because it does not know an audience.
	isUnknownTarget bool
}

// cacheKey is a hash, so that the cache does not hold the users' own tokens.
func cacheKey(subject string, r *route) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q %q %q %q", r.TokenURL, r.Audiences, r.Scopes, subject))
	return string(sum[:])
}

// tokenFor returns a token for the route, on behalf of the subject token's user. With no subject, it is the agent's own.
func (e *exchanger) tokenFor(ctx context.Context, subject string, r *route) (string, *token.Refusal) {
	key := cacheKey(subject, r)
	if found, isCached := e.cached(key); isCached {
		return found.token, nil
	}

	flight := e.flights.DoChan(key, func() (any, error) {
		// Another flight may have ended since the look above.
		if found, isCached := e.cached(key); isCached {
			return found, nil
		}
		// Other calls wait for this exchange, so it does not end with the call that started it.
		ctx, cancel := context.WithTimeout(context.Background(), exchangeTimeout)
		defer cancel()
		outcome := e.exchange(ctx, subject, r)
		e.record(outcome)
		e.note(r, outcome)
		if outcome.usableUntil.After(time.Now()) {
			e.cache.Add(key, outcome)
		}
		return outcome, nil
	})
	select {
	case result := <-flight:
		outcome := result.Val.(issued)
		return outcome.token, outcome.refusal
	case <-ctx.Done():
		return "", token.Refusef(forward.CallerGone, "the app did not wait for the exchange")
	}
}

func (e *exchanger) cached(key string) (issued, bool) {
	entry, _ := e.cache.Get(key)
	found, isCached := entry.(issued)
	return found, isCached && time.Now().Before(found.usableUntil)
}

func (e *exchanger) record(outcome issued) {
	result, lastError := "ok", ""
	if outcome.refusal != nil {
		result = string(outcome.refusal.Reason)
		lastError = strings.TrimSuffix(result+": "+outcome.oauthError, ": ")
	}
	e.lastError.Store(lastError)
	exchangesWith(result).Inc()
}

func exchangesWith(result string) *metrics.Counter {
	return metrics.GetOrCreateCounter(`kagenti_proxy_token_exchanges_total{result="` + result + `"}`)
}

func refused(reason token.Reason, format string, args ...any) issued {
	return issued{refusal: token.Refusef(reason, format, args...)}
}

// failed is a refusal that is the route's fault, with a message that the status may show.
func failed(reason token.Reason, format string, args ...any) issued {
	outcome := refused(reason, format, args...)
	outcome.fault = outcome.refusal.Message
	return outcome
}

// exchange names a URL in both audience and resource, since issuers read one or the other.
// Keycloak refuses an audience that is no client's ID, and is then asked without it.
func (e *exchanger) exchange(ctx context.Context, subject string, r *route) issued {
	outcome := e.ask(ctx, subject, r, r.Audiences)
	names := slices.DeleteFunc(slices.Clone(r.Audiences), config.IsHTTPURL)
	if !outcome.isUnknownTarget || len(names) == len(r.Audiences) {
		return outcome
	}
	outcome = e.ask(ctx, subject, r, names)
	// Keycloak ignores resource, so nothing has narrowed this token. The host could use it at each of its audiences.
	claims, _ := readClaims(outcome.token)
	for _, audience := range claims.Audience {
		if !slices.Contains(r.Audiences, audience) {
			const cause = "the issuer cannot narrow a token to a URL"
			const fix = "name the tool's client ID as the route's audience, or narrow the client's scopes to those that add only the URL"
			outcome = refused(extraAudience, "%s, and its token also has the audience %.256q; %s", cause, audience, fix)
			outcome.fault = cause + "; " + fix
			return outcome
		}
	}
	return outcome
}

func (e *exchanger) ask(ctx context.Context, subject string, r *route, audiences []string) issued {
	form := grantForm(subject, r)
	form["audience"] = audiences
	user, err := e.logIn(form)
	if err != nil {
		return failed(noCredentials, "the proxy cannot log in to the issuer: %v; give the Pod a Secret with "+
			"client-id.txt and client-secret.txt, or set defaults.auth.identity to kubernetes", err)
	}
	endpoint, err := e.endpoint(ctx, r)
	if err != nil {
		return failed(issuerUnavailable, "%v", err)
	}

	started := time.Now()
	status, body, err := e.post(ctx, endpoint, form, user)
	if err != nil {
		outcome := refused(issuerUnavailable, "the issuer did not answer: %v", err)
		outcome.fault = unreachableFault(err)
		return outcome
	}
	var answer tokenAnswer
	_ = json.Unmarshal(body, &answer) // Any other text leaves it without a token.
	if status != http.StatusOK {
		outcome := answer.refusal(status, user)
		outcome.fault = answer.fault(status, outcome, subject != "")
		return outcome
	}
	return answer.accept(subject, r, started)
}

func grantForm(subject string, r *route) url.Values {
	form := url.Values{"grant_type": {"client_credentials"}}
	if subject != "" {
		form.Set("grant_type", exchangeGrant)
		form.Set("subject_token", subject)
		form.Set("subject_token_type", accessTokenType)
		// Keycloak's legacy exchange would give a refresh token.
		form.Set("requested_token_type", accessTokenType)
	}
	if len(r.Scopes) > 0 {
		form.Set("scope", strings.Join(r.Scopes, " "))
	}
	for _, audience := range r.Audiences {
		if config.IsHTTPURL(audience) {
			form.Add("resource", audience)
		}
	}
	return form
}

// login names the way in which the proxy logs in, as defaults.auth.identity does.
func (e *exchanger) login() string {
	switch {
	case e.assertionFile != "":
		return "kubernetes"
	case e.clientSecretFile != "":
		return "client-secret"
	}
	return "none"
}

// logIn adds the ServiceAccount token to the form, or returns the client's ID and secret.
func (e *exchanger) logIn(form url.Values) (*url.Userinfo, error) {
	if e.assertionFile != "" {
		assertion, err := config.ReadCredential(e.assertionFile)
		form.Set("client_assertion_type", assertionType)
		form.Set("client_assertion", assertion)
		return nil, err
	}
	if e.clientSecretFile == "" {
		return nil, errors.New("it has no credentials")
	}
	id, err := config.ReadCredential(e.clientIDFile)
	if err != nil {
		return nil, err
	}
	secret, err := config.ReadCredential(e.clientSecretFile)
	return url.UserPassword(id, secret), err
}

func (e *exchanger) endpoint(ctx context.Context, r *route) (string, error) {
	if configured := cmp.Or(r.TokenURL, e.issuer.TokenURL); configured != "" {
		return configured, nil
	}
	if known := e.discoveredURL.Load(); known != nil {
		return *known, nil
	}
	discovered, err := keys.DiscoverTokenURL(ctx, e.client, e.issuer.URL)
	if err == nil {
		e.discoveredURL.Store(&discovered)
	}
	return discovered, err
}

func (e *exchanger) post(ctx context.Context, endpoint string, form url.Values, user *url.Userinfo) (status int, body []byte, err error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, endpoint, strings.NewReader(form.Encode()))
	if err != nil {
		return 0, nil, err
	}
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	request.Header.Set("Accept", "application/json")
	if user != nil {
		request.Header.Set("Authorization", "Basic "+basicLogin(user))
	}
	// A transport follows no redirect, which would take the secret and the user's token elsewhere.
	response, err := e.client.Transport.RoundTrip(request)
	if err != nil {
		return 0, nil, err
	}
	defer response.Body.Close()
	body, err = io.ReadAll(io.LimitReader(response.Body, maxIssuerAnswer))
	return response.StatusCode, body, err
}

// basicLogin encodes the ID and the secret first, as RFC 6749 asks. A client ID may hold a colon.
func basicLogin(user *url.Userinfo) string {
	secret, _ := user.Password()
	return base64.StdEncoding.EncodeToString([]byte(url.QueryEscape(user.Username()) + ":" + url.QueryEscape(secret)))
}
