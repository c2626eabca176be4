package agents

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/kagenti/kagenti-webhook/crds/auth"
	"github.com/kagenti/kagenti-webhook/plugin/internal/workloads"
	"github.com/kagenti/kagenti-webhook/server/inject/config"
	"github.com/kagenti/kagenti-webhook/server/inject/names"
	"github.com/kagenti/kagenti-webhook/server/inject/sidecar"
	proxyconfig "github.com/kagenti/kagenti-webhook/server/proxy/config"
)

// Access is whom a Pod's proxy lets in, and what it calls. Its fields are the JSON output.
type Access struct {
	// Allow is nil if there are no rules. An empty list admits nobody.
	Allow []auth.Rule `json:"allow"`
	// TrustsCluster means that without rules only the ServiceAccounts of the Pod's namespace get in.
	TrustsCluster bool     `json:"trustsCluster"`
	Audiences     []string `json:"audiences"`
	// AcceptsClientID adds an audience that only the Pod's Secret names.
	AcceptsClientID bool     `json:"acceptsClientID"`
	PublicURL       string   `json:"publicURL,omitempty"`
	OpenPaths       []string `json:"openPaths,omitempty"`
	// Routes leaves out those of the namespace's ConfigMap.
	Routes []auth.Route `json:"routes,omitempty"`

	namespace, profile string
	// account is the Pod's ServiceAccount, as NAMESPACE/NAME.
	account string
	// issuer is a URL, clusterIssuer or namespaceIssuer. keysURL is empty if the keys are discovered.
	issuer, keysURL string
	// mainAudience is ownAudience or that of defaults.auth.audience. It is empty where only the client ID counts.
	mainAudience string
	// bypassPaths are those of OpenPaths that are open to every method.
	bypassPaths      []string
	admitsPreflights bool
	needsCertificate bool
	// ownAudience is NAMESPACE/WORKLOAD.
	ownAudience string
	// meshPaths are those of OpenPaths that Istio's agent shows, whatever the proxy does.
	meshPaths []string
}

// The issuers that a proxy's configuration does not name.
const (
	clusterIssuer   = "the cluster"
	namespaceIssuer = "that of ConfigMap " + names.PlatformConfigMap
)

// accessOf returns nil for a Pod in which no proxy is known to check tokens.
func accessOf(pod *corev1.Pod, exposure sidecar.Exposure) *Access {
	if exposure.Proxy == nil {
		return nil
	}
	_, workload, _ := strings.Cut(workloads.StatusOf(pod).Workload, "/")
	access := &Access{
		Audiences:   []string{},
		OpenPaths:   exposure.OpenPaths,
		namespace:   pod.Namespace,
		profile:     exposure.Profile,
		account:     pod.Namespace + "/" + cmp.Or(pod.Spec.ServiceAccountName, "default"),
		ownAudience: pod.Namespace + "/" + workload,
		meshPaths:   exposure.MeshPaths,
	}
	if exposure.Profile == names.BuiltinProfile {
		access.readBuiltin(exposure.Builtin)
	} else {
		access.readAuthBridge(exposure.ProxyConfig)
	}
	return access
}

func (a *Access) readBuiltin(config *proxyconfig.Config) {
	a.Allow = config.Allow
	a.TrustsCluster = config.Issuer.Cluster != nil
	a.Audiences = config.Audiences
	a.AcceptsClientID = config.ClientIDFile != ""
	a.PublicURL = config.PublicURL
	a.issuer = cmp.Or(config.Issuer.URL, namespaceIssuer)
	if a.TrustsCluster {
		a.issuer = clusterIssuer
	}
	a.keysURL = config.Issuer.JWKSURL
	a.mainAudience = config.Audiences[0]
	a.bypassPaths = config.BypassPaths
	a.admitsPreflights = config.CORSPreflight
	if outbound := config.Outbound; outbound != nil {
		for _, route := range slices.Concat(outbound.Routes, outbound.DefaultRoutes) {
			a.Routes = append(a.Routes, route.Route)
		}
	}
}

// authBridgePlugin has the settings of both of that proxy's plugins that bear on Access.
type authBridgePlugin struct {
	Issuer           string   `json:"issuer"`
	KeysURL          string   `json:"jwks_url"`
	Audience         string   `json:"audience"`
	AudienceFile     string   `json:"audience_file"`
	AllowedAudiences []string `json:"allowed_audiences"`
	Routes           struct {
		Rules []struct {
			Host     string
			Audience string `json:"target_audience"`
			Scopes   string `json:"token_scopes"`
			Action   auth.Action
		}
	}
}

func (a *Access) readAuthBridge(encoded string) {
	var file struct {
		MTLS     struct{ Mode config.MTLS }
		Pipeline struct {
			Inbound, Outbound struct {
				Plugins [1]struct{ Config authBridgePlugin }
			}
		}
	}
	_ = json.Unmarshal([]byte(encoded), &file) // ExposureOf has decoded it.

	inbound := file.Pipeline.Inbound.Plugins[0].Config
	a.AcceptsClientID = inbound.AudienceFile != ""
	a.issuer = strings.ReplaceAll(inbound.Issuer, "${"+proxyconfig.IssuerKey+"}", namespaceIssuer)
	a.keysURL = inbound.KeysURL
	a.mainAudience = inbound.Audience
	a.bypassPaths = a.OpenPaths
	a.needsCertificate = file.MTLS.Mode == config.MTLSStrict
	if inbound.Audience != "" {
		a.Audiences = append(a.Audiences, inbound.Audience)
	}
	a.Audiences = append(a.Audiences, inbound.AllowedAudiences...)
	for _, rule := range file.Pipeline.Outbound.Plugins[0].Config.Routes.Rules {
		flat := proxyconfig.FlatRoute{Host: rule.Host, TargetAudience: rule.Audience, TokenScopes: rule.Scopes, Action: rule.Action}
		a.Routes = append(a.Routes, flat.Route().Route)
	}
}

// Callers has a text for each kind of caller that is let in.
func (a *Access) Callers() []string {
	switch {
	case a.Allow == nil && a.TrustsCluster:
		return []string{"any ServiceAccount of its namespace"}
	case a.Allow == nil:
		return []string{anyToken}
	case a.admitsNobody():
		return []string{"nobody"}
	default:
		return describeRules(a.Allow)
	}
}

func (a *Access) admitsNobody() bool {
	return a.Allow != nil && len(a.Allow) == 0
}

const anyToken = "any valid token"

func describeRules(rules []auth.Rule) []string {
	var texts []string
	for _, rule := range rules {
		texts = append(texts, cmp.Or(rule.String(), anyToken))
	}
	return texts
}

// Lines leaves out the workload's own audience, so that workloads with the same settings have the same lines.
func (a *Access) Lines() []string {
	var lines []string
	for _, callers := range a.Callers() {
		lines = append(lines, "allow: "+callers)
	}
	if others := a.otherAudiences(); len(others) > 0 {
		lines = append(lines, "other audiences: "+strings.Join(others, ", "))
	}
	if a.PublicURL != "" {
		lines = append(lines, "public URL: "+a.PublicURL)
	}
	lines = append(lines, "open paths: "+cmp.Or(strings.Join(a.OpenPaths, ", "), "none"))
	for _, route := range a.Routes {
		lines = append(lines, "route to "+route.String())
	}
	return lines
}

func (a *Access) otherAudiences() []string {
	return slices.DeleteFunc(slices.Clone(a.Audiences), func(audience string) bool { return audience == a.ownAudience })
}
