package outbound

import (
	"cmp"
	"encoding/json"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/kagenti/kagenti-webhook/server/proxy/forward"
)

// tokenAnswer is the JSON of a token endpoint.
type tokenAnswer struct {
	AccessToken     string      `json:"access_token"`
	TokenType       string      `json:"token_type"`
	IssuedTokenType string      `json:"issued_token_type"`
	ExpiresIn       json.Number `json:"expires_in"`

	Error       string `json:"error"`
	Description string `json:"error_description"`
}

var (
	quotedJWT   = regexp.MustCompile(`eyJ[\w.-]+`)
	bearerToken = regexp.MustCompile(`^[!-~]+$`)
	oauthCode   = regexp.MustCompile(`^[a-z_]{1,40}$`)
	// subjectErrors are those with which issuers refuse the subject token, so that another token may help.
	subjectErrors = []string{"invalid_request", "invalid_grant", "invalid_token"}
	// targetErrors are those for an unknown audience, in RFC 8693 and in Keycloak.
	targetErrors = []string{"invalid_target", "invalid_client"}
)

// refusal gives the issuer's reason, without any token or secret that the issuer repeats in it.
func (a *tokenAnswer) refusal(status int, user *url.Userinfo) issued {
	code := mask(a.Error, user)
	reason := strings.TrimSuffix(code+": "+mask(a.Description, user), ": ")
	outcome := a.classify(status, forward.Shorten(cmp.Or(reason, http.StatusText(status))))
	// Some issuers put a sentence there.
	outcome.oauthError = oauthCode.FindString(code)
	outcome.isUnknownTarget = status == http.StatusBadRequest && slices.Contains(targetErrors, a.Error)
	return outcome
}

// mask knows the secret in each form that it has on its way to the issuer.
func mask(text string, user *url.Userinfo) string {
	text = quotedJWT.ReplaceAllString(text, "[token]")
	if secret, hasSecret := user.Password(); hasSecret {
		text = strings.NewReplacer(basicLogin(user), "[secret]", url.QueryEscape(secret), "[secret]", secret, "[secret]").Replace(text)
	}
	return text
}

func (a *tokenAnswer) classify(status int, reason string) issued {
	isDenial := status == http.StatusUnauthorized || status == http.StatusForbidden || status == http.StatusBadRequest && a.Error != ""
	switch {
	case status >= http.StatusInternalServerError, status == http.StatusTooManyRequests, status == http.StatusRequestTimeout:
		return refused(issuerUnavailable, "the issuer answered %d: %s", status, reason)
	case slices.Contains(subjectErrors, a.Error):
		return refused(tokenRefused, "the issuer refused the exchange: %s", reason)
	case isDenial:
		return refused(exchangeRefused, "the issuer refused the exchange: %s", reason)
	}
	return refused(badIssuerAnswer, "the token endpoint answered %d %s; check tokenURL", status, reason)
}

// accept checks the token, and works out how long it may be cached.
func (a *tokenAnswer) accept(subject string, r *route, started time.Time) issued {
	isBearer := a.TokenType == "" || strings.EqualFold(a.TokenType, "Bearer")
	isRefresh := strings.HasSuffix(a.IssuedTokenType, ":refresh_token")
	if !bearerToken.MatchString(a.AccessToken) || !isBearer || isRefresh {
		return failed(badIssuerAnswer, "the token endpoint's answer has no bearer access token; check tokenURL")
	}
	claims, isJWT := readClaims(a.AccessToken)
	for _, audience := range r.Audiences {
		if isJWT && !claims.Audience.Contains(audience) {
			return failed(audienceMissing, "the issuer's token lacks the audience %s; "+
				"let the client get it, and name the scope that adds it in the route", audience)
		}
	}

	var expiries []time.Time
	if seconds, err := a.ExpiresIn.Float64(); err == nil {
		lifetime := time.Duration(min(seconds, maxCacheTime.Seconds())) * time.Second
		expiries = append(expiries, started.Add(lifetime))
	}
	if claims.Expiry != nil {
		expiries = append(expiries, claims.Expiry.Time())
	}
	if len(expiries) == 0 {
		return issued{token: a.AccessToken}
	}
	limits := []time.Time{slices.MinFunc(expiries, time.Time.Compare).Add(-expiryMargin), started.Add(maxCacheTime)}
	if subjectClaims, _ := readClaims(subject); subjectClaims.Expiry != nil {
		limits = append(limits, subjectClaims.Expiry.Time())
	}
	return issued{token: a.AccessToken, usableUntil: slices.MinFunc(limits, time.Time.Compare)}
}
