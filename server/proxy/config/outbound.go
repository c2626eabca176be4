package config

import (
	"regexp"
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

// ValidateRoute judges a route of an AgentRuntime.
func ValidateRoute(route *auth.Route, at problem.Path) {
	validateDestination(route.Destination, at.Child("destination"))
	validateList(route.Audiences, at.Child("audiences"), ValidateName)
	validateList(route.Scopes, at.Child("scopes"), ValidateScope)

	switch route.Action {
	case "", auth.Exchange:
		if route.Audiences == nil {
			at.Child("audiences").Reportf("is missing; name the audience that the host expects, or set action to passthrough")
		}
	case auth.Passthrough:
		if route.Audiences != nil || route.Scopes != nil {
			at.Reportf("has audiences or scopes, which passthrough would ignore; remove them, or the action")
		}
	default:
		at.Child("action").Reportf("%.40q is not an action; use exchange or passthrough", route.Action)
	}
}

func validateDestination(destination auth.Destination, at problem.Path) {
	switch {
	case (destination.Host == "") == (destination.HostRegex == ""):
		at.Reportf("must have exactly one of host and hostRegex")
	case destination.Host != "":
		ValidateHost(destination.Host, at.Child("host"))
	default:
		if _, err := regexp.Compile(destination.HostRegex); err != nil {
			at.Child("hostRegex").Reportf("%.120s; correct it", strings.TrimPrefix(err.Error(), "error parsing regexp: "))
		}
	}
}

// hostPattern allows no port, since the proxy matches a host without its port and the route would never apply.
var hostPattern = regexp.MustCompile(`^[A-Za-z0-9*._-]{1,253}$`)

// ValidateHost judges the host of a route.
func ValidateHost(host string, at problem.Path) {
	if !hostPattern.MatchString(host) {
		at.Reportf("%.80q is not a host name with no scheme or port, as in tool.team1.svc or *.example.com", host)
	}
}
