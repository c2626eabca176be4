package config

import (
	"regexp"
	"slices"
	"strings"

	"github.com/kagenti/kagenti-webhook/crds/auth"
	"github.com/kagenti/kagenti-webhook/server/inject/problem"
)

// AppPrefix starts the proxy's copy of each of the app's variables. It reads those that name the company's proxy.
const AppPrefix = "APP_"

// Outbound says what happens to the app's own calls.
type Outbound struct {
	// Port is on loopback.
	Port int32 `json:"port"`
	// Namespace is that of a Service which is named without one.
	Namespace string `json:"namespace"`

	// The first route that matches wins: the AgentRuntime's, then the namespace's, if that file exists, and then the chart's.
	Routes        []Route `json:"routes,omitempty"`
	RoutesFile    string  `json:"routesFile,omitempty"`
	DefaultRoutes []Route `json:"defaultRoutes,omitempty"`

	NoTokenPolicy NoTokenPolicy `json:"noTokenPolicy"`

	// The proxy logs in to the issuer with the ServiceAccount token in AssertionFile, or with Config.ClientIDFile
	// and ClientSecretFile. With neither, it refuses the calls that need an exchange.
	AssertionFile    string `json:"assertionFile,omitempty"`
	ClientSecretFile string `json:"clientSecretFile,omitempty"`
}

// Route is a route of any source.
type Route struct {
	auth.Route
	// TokenURL replaces the issuer's.
	TokenURL string `json:"tokenURL,omitempty"`
	// TokenFile holds a ServiceAccount token for the route's audience, when the cluster is the issuer.
	TokenFile string `json:"tokenFile,omitempty"`
}

// NoTokenPolicy is what happens to a call without a token, when its route needs one to exchange.
type NoTokenPolicy string

// The policies.
const (
	NoTokenDeny              NoTokenPolicy = "deny"
	NoTokenAllow             NoTokenPolicy = "allow"
	NoTokenClientCredentials NoTokenPolicy = "client-credentials"
)

// NoTokenPolicies lists them.
var NoTokenPolicies = []NoTokenPolicy{NoTokenDeny, NoTokenAllow, NoTokenClientCredentials}

func (c *Config) validateOutbound(at problem.Path) {
	o := c.Outbound
	if o == nil {
		return
	}
	if isNoPort(o.Port) || o.Port == c.InboundPort || o.Port == c.HealthPort {
		at.Child("port").Reportf("is %d, and must be a port from 1 to 65535 other than inboundPort and healthPort", o.Port)
	}
	if o.Namespace == "" {
		at.Child("namespace").Reportf("is missing")
	}
	if !slices.Contains(NoTokenPolicies, o.NoTokenPolicy) {
		at.Child("noTokenPolicy").Reportf("%.40q is not one of %v", o.NoTokenPolicy, NoTokenPolicies)
	}
	if o.ClientSecretFile != "" && c.ClientIDFile == "" {
		at.Child("clientSecretFile").Reportf("needs clientIDFile")
	}
	isCluster := c.Issuer.Cluster != nil
	if isCluster && o.RoutesFile != "" {
		at.Child("routesFile").Reportf("cannot be used with the cluster as the issuer")
	}
	for i := range o.Routes {
		o.Routes[i].validate(isCluster, at.Child("routes").Index(i))
	}
	for i := range o.DefaultRoutes {
		o.DefaultRoutes[i].validate(isCluster, at.Child("defaultRoutes").Index(i))
	}
}

func (r *Route) validate(isCluster bool, at problem.Path) {
	ValidateRoute(&r.Route, at)
	validateTokenURL(r.TokenURL, at.Child("tokenURL"))
	needsFile := isCluster && r.Action != auth.Passthrough
	if needsFile != (r.TokenFile != "") {
		at.Child("tokenFile").Reportf("must be set if, and only if, the cluster is the issuer and the action is exchange")
	}
	if needsFile && len(r.Audiences) > 1 {
		at.Child("audiences").Reportf("must have one audience with the cluster as the issuer")
	}
}

// ValidateRoute judges a route of an AgentRuntime.
func ValidateRoute(route *auth.Route, at problem.Path) {
	validateDestination(route.Destination, at.Child("destination"))
	validateList(route.Audiences, at.Child("audiences"), ValidateName)
	validateList(route.Scopes, at.Child("scopes"), validateScope)
	validateAction(route.Action, route.Audiences != nil, "audiences", at)
	if route.Action == auth.Passthrough && (route.Audiences != nil || route.Scopes != nil) {
		at.Reportf("has audiences or scopes, which passthrough would ignore; remove them, or the action")
	}
}

// validateAction takes the path of the route.
func validateAction(action auth.Action, hasAudience bool, audienceKey string, at problem.Path) {
	switch {
	case action == auth.Passthrough:
	case action != "" && action != auth.Exchange:
		at.Child("action").Reportf("%.40q is not an action; use exchange or passthrough", action)
	case !hasAudience:
		at.Child(audienceKey).Reportf("is missing; name the audience that the host expects, or set action to passthrough")
	}
}

// validateTokenURL does not repeat the text, since the proxy's status shows a mistake in authproxy-routes.
func validateTokenURL(text string, at problem.Path) {
	if text != "" && !IsHTTPURL(text) {
		at.Reportf("is not an http or https URL without a password")
	}
}

func validateDestination(destination auth.Destination, at problem.Path) {
	switch {
	case (destination.Host == "") == (destination.HostRegex == ""):
		at.Reportf("must have exactly one of host and hostRegex")
	case destination.Host != "":
		validateHost(destination.Host, at.Child("host"))
	case strings.Contains(destination.HostRegex, "/"):
		at.Child("hostRegex").Reportf("%.80q would match no host; leave out the scheme and the path", destination.HostRegex)
	default:
		if _, err := regexp.Compile(destination.HostRegex); err != nil {
			at.Child("hostRegex").Reportf("%.120s; correct it", strings.TrimPrefix(err.Error(), "error parsing regexp: "))
		}
	}
}

// hostPattern allows no port, since the proxy matches a host without its port and the route would never apply.
var hostPattern = regexp.MustCompile(`^[A-Za-z0-9*._-]{1,253}$`)

func validateHost(host string, at problem.Path) {
	if !hostPattern.MatchString(host) {
		at.Reportf("%.80q is not a host name with no scheme or port, as in tool.team1.svc or *.example.com", host)
	}
}
