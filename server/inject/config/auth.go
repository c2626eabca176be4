package config

import (
	"encoding/json"
	"regexp"
	"strings"

	"github.com/kagenti/kagenti-webhook/server/inject/parse"
	"github.com/kagenti/kagenti-webhook/server/inject/problem"
	proxyconfig "github.com/kagenti/kagenti-webhook/server/proxy/config"
)

// Auth says how the proxy checks tokens and exchanges them.
type Auth struct {
	Issuer   string `json:"issuer"`
	JWKSURL  string `json:"jwksURL"`
	TokenURL string `json:"tokenURL"`
	CABundle string `json:"caBundle"`
	// Audience is what a token must be meant for. Empty means NAMESPACE/WORKLOAD.
	Audience  string            `json:"audience"`
	OpenPaths proxyconfig.Paths `json:"openPaths"`
	// Allow is read only to be refused by name. Neither proxy has rules.
	Allow         json.RawMessage `json:"allow,omitempty"`
	Routes        []Route         `json:"routes"`
	NoTokenPolicy string          `json:"noTokenPolicy"`
	Identity      ClientIdentity  `json:"identity"`
	MTLS          MTLS            `json:"mtls"`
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

const denyWithoutToken = "deny"

var defaultOpenPaths = proxyconfig.Paths{"/healthz", "/readyz", "/livez", "/.well-known/**"}

// maxOpenPathsSize is that of an annotation. Each Pod carries the list.
const maxOpenPathsSize = 8 << 10

// validate also reduces CABundle to its certificates.
func (a *Auth) validate(at problem.Path) {
	validateURL(a.Issuer, at.Child("issuer"))
	validateURL(a.JWKSURL, at.Child("jwksURL"))
	validateURL(a.TokenURL, at.Child("tokenURL"))
	var err error
	if a.CABundle, err = proxyconfig.CleanCABundle(a.CABundle); err != nil {
		at.Child("caBundle").Reportf("%v", err)
	}
	a.validateOpenPaths(at.Child("openPaths"))
	if a.Audience != strings.TrimSpace(a.Audience) {
		at.Child("audience").Reportf("%.80q starts or ends with white space; remove it", a.Audience)
	}
	for i, route := range a.Routes {
		route.validate(at.Child("routes").Index(i))
	}
	validateChoice(a.NoTokenPolicy, []string{denyWithoutToken, "allow", "client-credentials"}, at.Child("noTokenPolicy"))
	validateChoice(a.Identity, []ClientIdentity{IdentityClientSecret, IdentitySPIFFE}, at.Child("identity"))
	validateChoice(a.MTLS, []MTLS{MTLSDisabled, MTLSPermissive, MTLSStrict}, at.Child("mtls"))
}

func (a *Auth) validateOpenPaths(at problem.Path) {
	if size := len(a.OpenPaths.String()); size > maxOpenPathsSize {
		at.Reportf("has %d bytes, and its limit is 8 KiB; let a pattern stand for many paths", size)
		return
	}
	for i, pattern := range a.OpenPaths {
		if err := proxyconfig.CheckPattern(pattern); err != nil {
			at.Index(i).Reportf("%v", err)
		} else if err := parse.CheckCanonical(pattern); err != nil {
			at.Index(i).Reportf("%v; remove it", err)
		}
	}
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
	if text != "" && !proxyconfig.IsHTTPURL(text) {
		at.Reportf("%.120q is not an http or https URL, such as https://keycloak.example/realms/agents", text)
	}
}
