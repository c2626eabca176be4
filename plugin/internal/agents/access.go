package agents

import (
	"cmp"
	"encoding/json"
	"path"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kagenti/kagenti-webhook/crds/auth"
	"github.com/kagenti/kagenti-webhook/plugin/internal/workloads"
	"github.com/kagenti/kagenti-webhook/server/inject/codes"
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
	// ownAudience is NAMESPACE/WORKLOAD.
	ownAudience string
	// meshPaths are those of OpenPaths that Istio's agent shows, whatever the proxy does.
	meshPaths []string
}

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
	if outbound := config.Outbound; outbound != nil {
		for _, route := range slices.Concat(outbound.Routes, outbound.DefaultRoutes) {
			a.Routes = append(a.Routes, route.Route)
		}
	}
}

// authBridgePlugin has the settings of both of that proxy's plugins that bear on Access.
type authBridgePlugin struct {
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
		Pipeline struct {
			Inbound, Outbound struct {
				Plugins [1]struct{ Config authBridgePlugin }
			}
		}
	}
	_ = json.Unmarshal([]byte(encoded), &file) // ExposureOf has decoded it.

	inbound := file.Pipeline.Inbound.Plugins[0].Config
	a.AcceptsClientID = inbound.AudienceFile != ""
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
	case len(a.Allow) == 0:
		return []string{"nobody"}
	default:
		return describeRules(a.Allow)
	}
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

// AdmitsLessThan reports whether the proxy may keep out a caller whom those rules would let in.
func (a *Access) AdmitsLessThan(rules []auth.Rule) bool {
	return len(a.beyond(rules, a.Allow)) > 0
}

// AdmitsMoreThan reports whether the proxy may let in a caller whom those rules would keep out.
func (a *Access) AdmitsMoreThan(rules []auth.Rule) bool {
	return len(a.beyond(a.Allow, rules)) > 0
}

// moreCallersThan returns the reasons for which it lets in a caller whom an earlier proxy kept out. Either may be nil.
func (a *Access) moreCallersThan(before *Access) Protection {
	if a == nil || before == nil {
		return nil
	}
	var found Protection
	// The callers of one issuer cannot be compared with those of another, unless rules have named them.
	isComparable := before.Allow != nil || before.TrustsCluster == a.TrustsCluster
	if wider := a.beyond(a.Allow, before.Allow); isComparable && len(wider) > 0 {
		found = append(found, ReasonFor(codes.RulesLoosened).With(strings.Join(describeRules(wider), "; ")))
	}
	if added := a.AudiencesBeyond(before); len(added) > 0 {
		found = append(found, ReasonFor(codes.AudienceAdded).With(strings.Join(added, ", ")))
	}
	return found
}

// AudiencesBeyond returns the further audiences that the other proxy does not accept.
func (a *Access) AudiencesBeyond(other *Access) []string {
	return slices.DeleteFunc(a.otherAudiences(), func(audience string) bool { return slices.Contains(other.Audiences, audience) })
}

// PathsBeyond returns the open paths that the other proxy may close.
func (a *Access) PathsBeyond(other *Access) []string {
	return slices.DeleteFunc(slices.Clone(a.OpenPaths), func(pattern string) bool {
		covers := func(limit string) bool {
			// These are the defaults of the two profiles, and a change of profile is no change of rules.
			if pattern == "/.well-known/**" && limit == "/.well-known/*" && a.profile != other.profile {
				return true
			}
			folder, isDeep := strings.CutSuffix(limit, "/**")
			return limit == pattern || isDeep && strings.HasPrefix(pattern, folder+"/")
		}
		// Match is false for a pattern with a wildcard.
		return slices.ContainsFunc(other.OpenPaths, covers) || proxyconfig.Paths(other.OpenPaths).Match(pattern) ||
			slices.Contains(a.meshPaths, pattern)
	})
}

// beyond returns each of the rules that is not within a single one of the limits.
func (a *Access) beyond(rules, limits []auth.Rule) []auth.Rule {
	return slices.DeleteFunc(slices.Clone(a.orDefault(rules)), func(rule auth.Rule) bool {
		return slices.ContainsFunc(a.orDefault(limits), func(limit auth.Rule) bool { return isWithin(rule, limit) })
	})
}

// orDefault spells out what the proxy does without rules. The empty rule matches everyone.
func (a *Access) orDefault(rules []auth.Rule) []auth.Rule {
	switch {
	case rules != nil:
		return rules
	case a.TrustsCluster:
		return []auth.Rule{{ServiceAccounts: []string{a.namespace + "/*"}}}
	default:
		return []auth.Rule{{}}
	}
}

// isWithin reports whether every token that matches the rule matches the limit too.
func isWithin(rule, limit auth.Rule) bool {
	for claim, values := range limit.Claims {
		if !isNarrower(rule.Claims[claim], values) {
			return false
		}
	}
	accounts := slices.Clone(rule.ServiceAccounts)
	for i, account := range accounts {
		if wildcard := path.Dir(account) + "/*"; slices.Contains(limit.ServiceAccounts, wildcard) {
			accounts[i] = wildcard
		}
	}
	return isNarrower(rule.Clients, limit.Clients) && isNarrower(rule.Subjects, limit.Subjects) &&
		isNarrower(accounts, limit.ServiceAccounts) && sets.New(rule.Scopes...).HasAll(limit.Scopes...)
}

// isNarrower compares lists of which any item may match. A nil list matches anything.
func isNarrower(list, limit []string) bool {
	return limit == nil || list != nil && sets.New(limit...).HasAll(list...)
}
