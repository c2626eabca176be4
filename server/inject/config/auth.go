package config

import (
	"k8s.io/utils/ptr"

	"github.com/kagenti/kagenti-webhook/crds/auth"
	"github.com/kagenti/kagenti-webhook/crds/v1alpha1"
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
	Audience string `json:"audience"`

	// An AgentRuntime can replace each of these. auth.Inbound describes them.
	PublicURL     string            `json:"publicURL"`
	Audiences     []string          `json:"audiences"`
	OpenPaths     proxyconfig.Paths `json:"openPaths"`
	PreserveHost  bool              `json:"preserveHost"`
	CORSPreflight bool              `json:"corsPreflight"`
	// Allow is nil if there are no rules. Only an AgentRuntime can make it empty, which admits nobody.
	Allow []auth.Rule `json:"allow"`

	Routes        []proxyconfig.FlatRoute   `json:"routes"`
	NoTokenPolicy proxyconfig.NoTokenPolicy `json:"noTokenPolicy"`
	Identity      ClientIdentity            `json:"identity"`
	MTLS          MTLS                      `json:"mtls"`
	// OperatorCredentials mounts the Secret that the platform's operator will make.
	OperatorCredentials bool `json:"operatorCredentials"`
}

// ProxyRoutes returns Routes in the shape that they share with an AgentRuntime's.
func (a *Auth) ProxyRoutes() []proxyconfig.Route {
	var routes []proxyconfig.Route
	for _, written := range a.Routes {
		routes = append(routes, written.Route())
	}
	return routes
}

// ClientIdentity is how the proxy proves itself when it exchanges a token.
type ClientIdentity string

// The identities.
const (
	IdentityClientSecret ClientIdentity = "client-secret"
	// IdentityKubernetes is a token of the Pod's ServiceAccount.
	IdentityKubernetes ClientIdentity = "kubernetes"
	IdentitySPIFFE     ClientIdentity = "spiffe"
)

// MTLS says whether callers may, or must, present a SPIFFE certificate.
type MTLS string

// The modes.
const (
	MTLSDisabled   MTLS = "disabled"
	MTLSPermissive MTLS = "permissive"
	MTLSStrict     MTLS = "strict"
)

var defaultOpenPaths = proxyconfig.Paths{"/healthz", "/readyz", "/livez", "/.well-known/**"}

// maxOpenPathsSize is that of an annotation. Each Pod carries the list.
const maxOpenPathsSize = 8 << 10

// validate also reduces CABundle to its certificates, and an empty Allow to nil.
func (a *Auth) validate(at problem.Path) {
	validateURL(a.Issuer, at.Child("issuer"))
	validateURL(a.JWKSURL, at.Child("jwksURL"))
	validateURL(a.TokenURL, at.Child("tokenURL"))
	var err error
	a.CABundle, err = proxyconfig.CleanCABundle(a.CABundle)
	at.Child("caBundle").ReportError(err)
	if a.Audience != "" {
		proxyconfig.ValidateName(a.Audience, at.Child("audience"))
	}

	validateInbound(&auth.Inbound{PublicURL: a.PublicURL, Audiences: a.Audiences, OpenPaths: a.OpenPaths, Allow: a.Allow}, at)
	if len(a.Allow) == 0 {
		a.Allow = nil
	}

	for i, route := range a.Routes {
		route.Validate(proxyconfig.ValuesKeys, at.Child("routes").Index(i))
	}
	validateChoice(a.NoTokenPolicy, proxyconfig.NoTokenPolicies, at.Child("noTokenPolicy"))
	validateChoice(a.Identity, []ClientIdentity{IdentityClientSecret, IdentityKubernetes, IdentitySPIFFE}, at.Child("identity"))
	if a.Identity == IdentityKubernetes && a.Issuer == "" {
		at.Child("identity").Reportf("kubernetes needs the issuer's URL, as the audience of the Pod's token; set issuer beside it")
	}
	validateChoice(a.MTLS, []MTLS{MTLSDisabled, MTLSPermissive, MTLSStrict}, at.Child("mtls"))
}

// ValidateRuntimeAuth checks the fields of an AgentRuntime that decide who gets in, and who gets a token.
func ValidateRuntimeAuth(spec *v1alpha1.AgentRuntimeSpec, at problem.Path) {
	validateAudiences(ptr.Deref(spec.Identity.AllowedAudiences, nil), at.Child("identity.allowedAudiences"))
	if spec.Auth == nil {
		return
	}
	if inbound := spec.Auth.Inbound; inbound != nil {
		validateInbound(inbound, at.Child("auth.inbound"))
	}
	routes := spec.Auth.Outbound
	if routes != nil && len(routes) == 0 {
		at.Child("auth.outbound").Reportf("is empty; give it a route, or remove it")
	}
	for i := range routes {
		proxyconfig.ValidateRoute(&routes[i], at.Child("auth.outbound").Index(i))
	}
}

func validateInbound(inbound *auth.Inbound, at problem.Path) {
	proxyconfig.ValidatePublicURL(inbound.PublicURL, at.Child("publicURL"))
	validateAudiences(inbound.Audiences, at.Child("audiences"))
	validateOpenPaths(inbound.OpenPaths, at.Child("openPaths"))
	proxyconfig.ValidateRules(inbound.Allow, at.Child("allow"))
}

func validateAudiences(audiences []string, at problem.Path) {
	for i, audience := range audiences {
		proxyconfig.ValidateName(audience, at.Index(i))
	}
}

func validateOpenPaths(paths proxyconfig.Paths, at problem.Path) {
	if size := len(paths.String()); size > maxOpenPathsSize {
		at.Reportf("has %d bytes, and its limit is 8 KiB; let a pattern stand for many paths", size)
		return
	}
	for i, pattern := range paths {
		if err := proxyconfig.CheckPattern(pattern); err != nil {
			at.Index(i).Reportf("%v", err)
		} else if err := parse.CheckCanonical(pattern); err != nil {
			at.Index(i).Reportf("%v; remove it", err)
		}
	}
}

// validateURL accepts an empty text, which means the default.
func validateURL(text string, at problem.Path) {
	if text != "" && !proxyconfig.IsHTTPURL(text) {
		at.Reportf("%.120q is not an http or https URL, such as https://keycloak.example/realms/agents", text)
	}
}
