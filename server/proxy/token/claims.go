package token

import (
	"cmp"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-jose/go-jose/v4/json"
	"github.com/go-jose/go-jose/v4/jwt"
)

// ClockSkew is how far the issuer's clock may differ from ours.
const ClockSkew = 30 * time.Second

// Caller is whom a token speaks for. A field that the token lacks is empty.
type Caller struct {
	Subject string
	Client  string
	// Scopes are separated by spaces.
	Scopes string
}

// claims is the part of a token's payload that we read.
type claims struct {
	jwt.Claims
	AuthorizedParty string `json:"azp"`
	ClientID        string `json:"client_id"`
	// Issuers give scopes as text or as a list, as they do audiences.
	Scope jwt.Audience `json:"scope"`
	Scp   jwt.Audience `json:"scp"`

	// These tell an access token from the issuer's other tokens.
	Type            string          `json:"typ"`
	TokenUse        string          `json:"token_use"`
	Events          json.RawMessage `json:"events"`
	Nonce           json.RawMessage `json:"nonce"`
	AccessTokenHash json.RawMessage `json:"at_hash"`
	CodeHash        json.RawMessage `json:"c_hash"`
	Confirmation    json.RawMessage `json:"cnf"`
}

func (c *claims) caller() Caller {
	scopes := c.Scope
	if len(scopes) == 0 {
		scopes = c.Scp
	}
	return Caller{Subject: c.Subject, Client: cmp.Or(c.AuthorizedParty, c.ClientID), Scopes: strings.Join(scopes, " ")}
}

// fitsInHeaders is false if the app would read another caller than the token names.
func (c Caller) fitsInHeaders() bool {
	isAltered := func(name string) bool { return name != strings.TrimSpace(name) }
	if isAltered(c.Subject) || isAltered(c.Client) {
		return false
	}
	return !strings.ContainsFunc(c.Subject+c.Client+c.Scopes, unicode.IsControl)
}

// accessTokenHeaderType is that of RFC 9068.
const accessTokenHeaderType = "at+jwt"

var (
	allowedHeaderTypes = []string{"", "jwt", "jose", accessTokenHeaderType}
	// otherClaimTypes are Keycloak's names for what is no bearer access token.
	otherClaimTypes = []string{"id", "logout", "refresh", "offline", "dpop", "serialized-id"}
)

// isAccessToken is false for ID, logout and refresh tokens, whose audience can be the same client ID.
func (c *claims) isAccessToken(header jose.Header) bool {
	headerType, _ := header.ExtraHeaders[jose.HeaderType].(string)
	headerType = strings.TrimPrefix(strings.ToLower(headerType), "application/")
	claimType := strings.ToLower(c.Type)
	switch {
	case !slices.Contains(allowedHeaderTypes, headerType), slices.Contains(otherClaimTypes, claimType):
		return false
	case c.TokenUse == "id", c.Events != nil:
		return false
	case headerType == accessTokenHeaderType, claimType == "bearer":
		// Keycloak put a nonce into its access tokens until version 25.
		return true
	}
	return c.Nonce == nil && c.AccessTokenHash == nil && c.CodeHash == nil
}

func (c *claims) checkIssuer(issuer string) *Refusal {
	if c.Issuer != issuer {
		return Refusef(WrongIssuer, "the token must come from the issuer %s", issuer)
	}
	return nil
}

func (c *claims) checkType(header jose.Header) *Refusal {
	switch {
	case !c.isAccessToken(header):
		return Refusef(WrongType, "the token is not a bearer access token; send the access token, and not an ID, logout or refresh token")
	case c.Confirmation != nil:
		return Refusef(WrongType, "the token is bound to a key, which the proxy cannot check; send a plain bearer token")
	}
	return nil
}

// checkRequired is for the claims that checkTime and the app's headers need.
func (c *claims) checkRequired() *Refusal {
	switch {
	case c.Expiry == nil:
		return Refusef(NoExpiry, "the token has no exp claim")
	case !c.caller().fitsInHeaders():
		return Refusef(Malformed, "the token's subject, client or scopes have characters that a header cannot carry")
	}
	return nil
}

// checkTime compares seconds, because a time.Time overflows on an absurd claim.
func (c *claims) checkTime(now time.Time) *Refusal {
	if int64(*c.Expiry) <= now.Add(-ClockSkew).Unix() {
		return Refusef(Expired, "the token has expired; get a new one")
	}
	for _, start := range []*jwt.NumericDate{c.NotBefore, c.IssuedAt} {
		if start != nil && int64(*start) > now.Add(ClockSkew).Unix() {
			return Refusef(NotYetValid, "the token is not valid yet; check the clocks of the issuer and the node")
		}
	}
	return nil
}

func (c *claims) checkAudience(audiences []string) *Refusal {
	if !slices.ContainsFunc(audiences, c.Audience.Contains) {
		return Refusef(WrongAudience, "the token must have the audience %s", strings.Join(audiences, " or "))
	}
	return nil
}
