package agents

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kagenti/kagenti-webhook/crds/auth"
	"github.com/kagenti/kagenti-webhook/plugin/internal/cluster"
	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/plugin/internal/lists"
	"github.com/kagenti/kagenti-webhook/server/inject/codes"
	"github.com/kagenti/kagenti-webhook/server/inject/names"
	proxyconfig "github.com/kagenti/kagenti-webhook/server/proxy/config"
)

// Call is one of an agent's routes, and where it leads.
type Call struct {
	auth.Route
	// Target is nil unless the route names the Service of one of the agents that were read. A Service may have several.
	Target *Agent
	// Fault is the code of the finding about it, or empty.
	Fault codes.Code
}

// Router compares the routes of agents with the audiences and rules of their targets.
type Router struct {
	fleet       *Fleet
	byNamespace map[string][]*Agent
	byLabel     map[podLabel][]*Agent
	services    map[types.NamespacedName]*corev1.Service
	behind      map[*corev1.Service][]*Agent
	// podsOf chooses which of an agent's Pods are judged.
	podsOf func(*Agent) []Pod
}

// podLabel is one label of the Pods of one namespace.
type podLabel struct {
	namespace, key, value string
}

// NewRouter looks for the targets of routes among those agents.
func (f *Fleet) NewRouter(targets []*Agent, podsOf func(*Agent) []Pod) *Router {
	r := &Router{
		fleet:       f,
		byNamespace: map[string][]*Agent{},
		byLabel:     map[podLabel][]*Agent{},
		services:    map[types.NamespacedName]*corev1.Service{},
		behind:      map[*corev1.Service][]*Agent{},
		podsOf:      podsOf,
	}
	for _, a := range targets {
		r.byNamespace[a.Namespace] = append(r.byNamespace[a.Namespace], a)
		for key, value := range a.Unmodified.Labels {
			label := podLabel{namespace: a.Namespace, key: key, value: value}
			r.byLabel[label] = append(r.byLabel[label], a)
		}
	}
	for _, service := range f.AgentServices {
		r.services[types.NamespacedName{Namespace: service.Namespace, Name: service.Name}] = service
	}
	return r
}

// NextPod makes a Router judge what a restart would bring.
func NextPod(a *Agent) []Pod {
	return []Pod{a.Next}
}

const routesFileFix = "correct that ConfigMap's key " + proxyconfig.RoutesKey + "; running proxies read it again by themselves"

// CallsOf returns the routes of an agent's built-in proxies, with a finding for each that cannot work or was not compared.
func (r *Router) CallsOf(a *Agent) ([]Call, finding.List) {
	var calls []Call
	var found finding.List
	for _, caller := range r.podsOf(a) {
		ofPod, faults := r.callsOfPod(a, caller)
		calls = append(calls, ofPod...)
		found.Add(faults...)
	}
	calls = lists.FirstOfEach(calls, func(call Call) string { return call.String() + string(call.Fault) })
	return calls, lists.FirstOfEach(found, func(f finding.Finding) string { return f.Message })
}

func (r *Router) callsOfPod(a *Agent, caller Pod) ([]Call, finding.List) {
	config := caller.Exposure.Builtin
	if caller.Access == nil || config == nil || config.Outbound == nil {
		return nil, nil
	}
	found := r.fleet.SkippedAmong(cluster.SourceConfigMaps, cluster.SourceAgentServices)
	fromNamespace, err := r.routesOfNamespace(a.Namespace, config.Outbound)
	if err != nil {
		configMap := finding.About("ConfigMap", a.Namespace, names.RoutesVolume)
		found.Add(finding.New(codes.InvalidRoutes, configMap, "proxies that exchange tokens cannot use "+names.RoutesVolume+": "+err.Error()).
			WithFix(routesFileFix))
	}

	var calls []Call
	routed := sets.New[*corev1.Service]()
	for i, route := range slices.Concat(config.Outbound.Routes, fromNamespace, config.Outbound.DefaultRoutes) {
		name := serviceNamedBy(route.Destination.Host, a.Namespace)
		service := r.services[name]
		// Only the first route to a Service counts.
		if service != nil && routed.Has(service) {
			continue
		}
		routed.Insert(service)
		if r.isOutOfScope(name, route) {
			found.Add(a.unknown("its route to " + route.Destination.Host + " leads to a namespace that was not read").
				WithFix("run this for all namespaces"))
		}
		call, faults := r.follow(a, caller, route, service)
		// The other routes are shared by agents that may never call their hosts.
		if i < len(config.Outbound.Routes) && r.isMissing(name, route) {
			call.Fault = codes.RouteTargetMissing
			faults.Add(finding.New(call.Fault, a.Subject(), "its route to "+route.Destination.Host+" names no Service of namespace "+name.Namespace).
				WithFix("correct the route's host, or create the Service"))
		}
		calls = append(calls, call)
		found.Add(faults...)
	}
	return calls, found
}

// follow compares a route with each kind of Pod behind its Service.
func (r *Router) follow(a *Agent, caller Pod, route proxyconfig.Route, service *corev1.Service) (Call, finding.List) {
	call := Call{Route: route.Route}
	var found finding.List
	for _, target := range r.agentsBehind(service) {
		call.Target = cmp.Or(call.Target, target)
		if route.Action == auth.Passthrough || a.IsExample {
			break
		}
		for _, callee := range r.podsOf(target) {
			found.Add(r.compare(a, caller, route, target, callee)...)
		}
		if faults := found.Only(codes.RouteAudience, codes.RouteCaller); len(faults) > 0 {
			return Call{Route: route.Route, Target: target, Fault: faults[0].Code}, faults
		}
	}
	return call, found
}

func (r *Router) routesOfNamespace(namespace string, outbound *proxyconfig.Outbound) ([]proxyconfig.Route, error) {
	data := r.fleet.ConfigMaps[types.NamespacedName{Namespace: namespace, Name: names.RoutesVolume}]
	if len(data) == 0 || outbound.RoutesFile == "" {
		return nil, nil
	}
	text, hasKey := data[proxyconfig.RoutesKey]
	if !hasKey {
		return nil, errors.New("it has no key " + proxyconfig.RoutesKey)
	}
	return proxyconfig.ParseRoutesFile([]byte(text))
}

// serviceNamedBy returns an empty name for a host that cannot be a Service's.
func serviceNamedBy(host, ownNamespace string) types.NamespacedName {
	name, rest, _ := strings.Cut(strings.ToLower(host), ".")
	namespace, domain, _ := strings.Cut(rest, ".")
	if domain != "" && !strings.HasPrefix(domain+".", "svc.") {
		return types.NamespacedName{}
	}
	return types.NamespacedName{Namespace: cmp.Or(namespace, ownNamespace), Name: name}
}

// isOutOfScope takes NAME.NAMESPACE for a public host only if the route's audience is a URL.
func (r *Router) isOutOfScope(service types.NamespacedName, route proxyconfig.Route) bool {
	only := r.fleet.OnlyNamespace
	if only == "" || service.Name == "" || service.Namespace == only || route.Action == auth.Passthrough {
		return false
	}
	return strings.Contains(route.Destination.Host, ".svc") || !strings.Contains(route.Audiences[0], "://")
}

// isMissing is only for a host that nothing but a Service can have, in a namespace whose Services were read.
func (r *Router) isMissing(service types.NamespacedName, route proxyconfig.Route) bool {
	host := route.Destination.Host
	isOneName := service.Name != "" && !strings.Contains(host, "*")
	isOfCluster := !strings.Contains(host, ".") || strings.Contains(host, ".svc")
	wasRead := r.fleet.Live && r.fleet.Unread[cluster.SourceAgentServices] == nil && len(r.byNamespace[service.Namespace]) > 0
	return isOneName && isOfCluster && wasRead && r.services[service] == nil
}

// agentsBehind leaves out those without Pods while another has some, since they get no calls.
func (r *Router) agentsBehind(service *corev1.Service) []*Agent {
	if behind, isKnown := r.behind[service]; isKnown || service == nil {
		return behind
	}
	// Trying only the agents with the selector's rarest label keeps a large namespace from taking quadratic time.
	candidates := r.byNamespace[service.Namespace]
	for key, value := range service.Spec.Selector {
		if labelled := r.byLabel[podLabel{namespace: service.Namespace, key: key, value: value}]; len(labelled) < len(candidates) {
			candidates = labelled
		}
	}
	behind := lists.Filter(candidates, func(a *Agent) bool { return a.IsBehind(service) })
	if running := lists.Filter(behind, func(a *Agent) bool { return len(a.Pods) > 0 }); len(running) > 0 {
		behind = running
	}
	r.behind[service] = behind
	return behind
}

// IsBehind is false for a Service without a selector, whose endpoints Kubernetes does not manage.
func (a *Agent) IsBehind(service *corev1.Service) bool {
	selector := labels.ValidatedSetSelector(service.Spec.Selector)
	return service.Namespace == a.Namespace && len(selector) > 0 && selector.Matches(labels.Set(a.Unmodified.Labels))
}

// compare reports a fault only if the route's token is certain to be refused.
func (r *Router) compare(a *Agent, caller Pod, route proxyconfig.Route, target *Agent, callee Pod) finding.List {
	if callee.Access == nil {
		return nil
	}
	fault := func(code codes.Code, cause, fix string) finding.List {
		message := fmt.Sprintf("its route to %s %.1000s", route.Destination.Host, cause)
		return finding.List{finding.New(code, a.Subject(), message).WithCulprit(target.Subject()).WithFix(fix)}
	}
	ours, theirs := r.fleet.IssuerOf(caller), r.fleet.IssuerOf(callee)
	audiences, areKnown := callee.audiences()
	areOtherIssuers := ours != theirs && ours != "" && theirs != ""
	isAccepted := sets.New(audiences...).HasAny(route.Audiences...)
	switch {
	case areOtherIssuers && route.TokenURL == "":
		return fault(codes.RouteCaller, fmt.Sprintf("sends tokens of %s, and %s trusts %s", ours, target, theirs),
			"give both the same issuer")
	case areKnown && !isAccepted:
		return fault(codes.RouteAudience,
			fmt.Sprintf("asks for the audience %s, and %s accepts only %s", strings.Join(route.Audiences, " or "), target, lists.Summarize(audiences)),
			"name one of those in the route, or add the route's to auth.inbound.audiences of the target's AgentRuntime")
	case !slices.ContainsFunc(callee.Access.orDefault(callee.Access.Allow), caller.mayMatch):
		return fault(codes.RouteCaller,
			fmt.Sprintf("calls as %s, and %s allows only: %s", caller.identity(), target, strings.Join(callee.Access.Callers(), "; ")),
			"list this caller beside the others in auth.inbound.allow of the target's AgentRuntime, and restart that with --allow-less-protection")
	case !isAccepted && caller.ProxyStatus != nil:
		cause := fmt.Sprintf("its route to %s may name the client ID of %s, whose proxy was not asked", route.Destination.Host, target)
		return finding.List{a.unknown(cause).WithFix("probe both, while both have a ready Pod")}
	default:
		return nil
	}
}

// IssuerOf names the issuer that a Pod's proxy trusts. It is empty without a proxy, and if a ConfigMap that names it was not read.
func (f *Fleet) IssuerOf(p Pod) string {
	switch {
	case p.Access == nil:
		return ""
	case p.Access.issuer == namespaceIssuer:
		return f.ConfigMaps[types.NamespacedName{Namespace: p.Access.namespace, Name: names.PlatformConfigMap}][proxyconfig.IssuerKey]
	default:
		return p.Access.issuer
	}
}

// audiences are not all known if one is in a Secret, and the proxy was not asked.
func (p Pod) audiences() (audiences []string, areKnown bool) {
	if p.ProxyStatus != nil {
		return p.ProxyStatus.Audiences, true
	}
	return p.Access.Audiences, !p.Access.AcceptsClientID
}

// clientID is empty unless the proxy's status shows it, as the audience that its configuration lacks.
func (p Pod) clientID() string {
	audiences, _ := p.audiences()
	for _, audience := range audiences {
		if !slices.Contains(p.Access.Audiences, audience) {
			return audience
		}
	}
	return ""
}

func (p Pod) identity() string {
	if p.Access.TrustsCluster {
		return "ServiceAccount " + p.Access.account
	}
	return "client " + cmp.Or(p.clientID(), "of unknown name")
}

// mayMatch reports whether a token that the Pod's proxy gets for a route could match the rule.
// The subject, scopes and claims of an exchanged token are the issuer's choice.
func (p Pod) mayMatch(rule auth.Rule) bool {
	allows := func(list []string, names ...string) bool { return list == nil || sets.New(list...).HasAny(names...) }
	if !p.Access.TrustsCluster {
		return p.clientID() == "" || allows(rule.Clients, p.clientID())
	}
	subject := accountSubjectPrefix + strings.Replace(p.Access.account, "/", ":", 1)
	return rule.Clients == nil && rule.Scopes == nil &&
		allows(rule.Subjects, subject) && allows(rule.ServiceAccounts, p.Access.account, p.Access.namespace+"/*")
}
