package outbound

import (
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/http"
	"strings"

	"github.com/kagenti/kagenti-webhook/server/proxy/config"
)

// This file tells the status which routes get no tokens, and why.
// Any Pod can read the status, so a fault repeats nothing of the token endpoint's answer but its OAuth code.

// maxFaults bounds what the routes that were removed from the namespace's file leave behind.
const maxFaults = 256

// faultKey is the same for routes that ask for the same token. They share cached tokens, so one may never ask again.
func faultKey(r *route) string {
	return cacheKey("", r)
}

// note takes the outcome of a real attempt. One that failed over the caller's own token says nothing about the route.
func (e *exchanger) note(r *route, outcome issued) {
	if outcome.refusal == nil {
		e.faults.Remove(faultKey(r))
		return
	}
	if outcome.fault != "" {
		e.faults.Add(faultKey(r), outcome.fault)
	}
}

func (e *exchanger) failing(routes []route) []config.FailingRoute {
	var failing []config.FailingRoute
	for i := range routes {
		if fault, isFailing := e.faults.Get(faultKey(&routes[i])); isFailing {
			failing = append(failing, config.FailingRoute{Route: routes[i].String(), Error: fault.(string)})
		}
	}
	return failing
}

// unreachableFault leaves out any error that might quote the answer.
func unreachableFault(err error) string {
	if _, isUnknownCA := errors.AsType[x509.UnknownAuthorityError](err); isUnknownCA {
		return "the token endpoint has a certificate from an unknown CA; put the issuer's CA into defaults.auth.caBundle"
	}
	const fix = "let the Pod reach the issuer, or correct tokenURL"
	if failure, isOfNetwork := errors.AsType[*net.OpError](err); isOfNetwork {
		return fmt.Sprintf("the token endpoint did not answer: %.256s; %s", failure, fix)
	}
	return "the token endpoint did not answer, and the proxy's log says why; " + fix
}

const (
	loginFault = "the issuer refuses the client's login, or this grant for it; " +
		"put the client's current ID and secret into the Pod's Secret, or check the client at the issuer"
	audienceFault = "the issuer refuses the route's audience; correct it, or create or enable its client at the issuer"
	exchangeFault = "the issuer does not let the client exchange tokens; make it a confidential client, and turn token exchange on for it"
)

// keycloakFaults go by the start of the description, since Keycloak has one code for the client's faults and the user's.
var keycloakFaults = map[string]string{
	"Audience not found":                     audienceFault,
	"Client disabled":                        audienceFault,
	"Standard token exchange is not enabled": exchangeFault,
	"Public client is not allowed":           exchangeFault,
	"Client not allowed to exchange":         exchangeFault,
	"Requested audience not available": "the issuer has no scope that yields the route's audience; " +
		"give the client a scope that adds it, and name that scope in the route",
}

var faultsByCode = map[string]string{
	"invalid_client":         loginFault,
	"unauthorized_client":    loginFault,
	"unsupported_grant_type": exchangeFault,
	"invalid_target":         audienceFault,
	"invalid_scope":          "the issuer refuses one of the route's scopes; correct it, or give the client that scope at the issuer",
}

// fault explains an answer other than 200. It is empty if another caller's token might have worked.
func (a *tokenAnswer) fault(status int, outcome issued, hasSubject bool) string {
	if outcome.refusal.Reason == issuerUnavailable {
		return fmt.Sprintf("the token endpoint answered %d; check the issuer's health and its log", status)
	}
	if hasSubject && status == http.StatusRequestEntityTooLarge {
		return ""
	}
	if outcome.refusal.Reason == badIssuerAnswer {
		return fmt.Sprintf("the token endpoint answered %d; check tokenURL", status)
	}
	for start, fault := range keycloakFaults {
		if strings.HasPrefix(a.Description, start) {
			return fault
		}
	}
	if fault, isKnown := faultsByCode[a.Error]; isKnown {
		return fault
	}
	// Keycloak says access_denied of a user's token that does not name the agent.
	if hasSubject && (outcome.refusal.Reason == tokenRefused || a.Error == "access_denied") {
		return ""
	}
	if status == http.StatusUnauthorized {
		return loginFault
	}
	return "the issuer refuses the request, and the proxy's log has its words; check the client at the issuer"
}
