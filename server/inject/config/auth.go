package config

import (
	"net/url"
	"regexp"
	"strings"

	"github.com/kagenti/kagenti-webhook/server/inject/problem"
)

// Auth says how the proxy checks tokens and exchanges them.
type Auth struct {
	Issuer   string `json:"issuer"`
	JWKSURL  string `json:"jwksURL"`
	TokenURL string `json:"tokenURL"`
	// Audience is for a Pod without credentials. Empty means NAMESPACE/WORKLOAD.
	Audience      string         `json:"audience"`
	Routes        []Route        `json:"routes"`
	NoTokenPolicy string         `json:"noTokenPolicy"`
	Identity      ClientIdentity `json:"identity"`
	MTLS          MTLS           `json:"mtls"`
	// OperatorCredentials mounts the Secret that the platform's operator will make.
	OperatorCredentials bool `json:"operatorCredentials"`
}

// Route says what happens to the token of a call to the hosts that match.
type Route struct {
	Host           string `json:"host"`
	TargetAudience string `json:"targetAudience"`
	TokenScopes    string `json:"tokenScopes"`
	TokenURL       string `json:"tokenURL"`
	// Action is "exchange", which empty means too, or "passthrough".
	Action string `json:"action"`
}

// ClientIdentity is how the proxy proves itself when it exchanges a token.
type ClientIdentity string

// The identities.
const (
	IdentityClientSecret ClientIdentity = "client-secret"
	IdentitySPIFFE       ClientIdentity = "spiffe"
)

// MTLS says whether callers may, or must, present a SPIFFE certificate.
type MTLS string

// The modes.
const (
	MTLSDisabled   MTLS = "disabled"
	MTLSPermissive MTLS = "permissive"
	MTLSStrict     MTLS = "strict"
)

func (a *Auth) validate(at problem.Path) {
	validateURL(a.Issuer, at.Child("issuer"))
	validateURL(a.JWKSURL, at.Child("jwksURL"))
	validateURL(a.TokenURL, at.Child("tokenURL"))
	if a.Audience != strings.TrimSpace(a.Audience) {
		at.Child("audience").Reportf("%.80q starts or ends with white space; remove it", a.Audience)
	}
	for i, route := range a.Routes {
		route.validate(at.Child("routes").Index(i))
	}
	validateChoice(a.NoTokenPolicy, []string{"deny", "allow", "client-credentials"}, at.Child("noTokenPolicy"))
	validateChoice(a.Identity, []ClientIdentity{IdentityClientSecret, IdentitySPIFFE}, at.Child("identity"))
	validateChoice(a.MTLS, []MTLS{MTLSDisabled, MTLSPermissive, MTLSStrict}, at.Child("mtls"))
}

// hostPattern allows no port, since the proxy matches a host without its port and the route would never apply.
var hostPattern = regexp.MustCompile(`^[a-z0-9*._-]+$`)

func (r *Route) validate(at problem.Path) {
	if !hostPattern.MatchString(r.Host) {
		at.Child("host").Reportf(
			"%.80q is not a host name in lower case with no scheme or port, "+
				"as in tool.team1.svc or *.example.com", r.Host)
	}
	if r.Action != "" {
		validateChoice(r.Action, []string{"exchange", "passthrough"}, at.Child("action"))
	}
	if r.Action != "passthrough" && r.TargetAudience == "" {
		at.Child("targetAudience").Reportf(
			"is missing; name the audience that the host expects, or set action to passthrough")
	}
	validateURL(r.TokenURL, at.Child("tokenURL"))
}

// validateURL accepts an empty text, which means the default.
func validateURL(text string, at problem.Path) {
	if text != "" && !IsHTTPURL(text) {
		at.Reportf("%.120q is not an http or https URL, such as https://keycloak.example/realms/agents", text)
	}
}

// IsHTTPURL reports whether the text is the URL of an issuer or of one of its endpoints.
func IsHTTPURL(text string) bool {
	parsed, err := url.Parse(text)
	if err != nil || strings.ContainsAny(text, " \"\\") {
		return false
	}
	isHTTP := parsed.Scheme == "http" || parsed.Scheme == "https"
	// The URL ends up in every Pod, so it must not hold a password.
	return isHTTP && parsed.Hostname() != "" && parsed.User == nil
}
