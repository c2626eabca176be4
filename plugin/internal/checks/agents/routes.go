package agents

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/kagenti/kagenti-webhook/crds/auth"
	"github.com/kagenti/kagenti-webhook/plugin/internal/agents"
	"github.com/kagenti/kagenti-webhook/plugin/internal/checks"
	"github.com/kagenti/kagenti-webhook/plugin/internal/cluster"
	"github.com/kagenti/kagenti-webhook/plugin/internal/finding"
	"github.com/kagenti/kagenti-webhook/plugin/internal/lists"
	"github.com/kagenti/kagenti-webhook/server/inject/codes"
	"github.com/kagenti/kagenti-webhook/server/inject/names"
	proxyconfig "github.com/kagenti/kagenti-webhook/server/proxy/config"
)

var routesCheck = checks.Check{
	Name:          "routes",
	Title:         "Outbound routes",
	Needs:         append([]cluster.Source{cluster.SourceConfigMaps}, checks.AgentSources...),
	AlsoReads:     []cluster.Source{cluster.SourceAgentServices},
	WhyNoEvidence: noRoutes,
	Run:           checkRoutes,
}

// checkRoutes finds the namespaces whose routes the built-in proxy cannot read,
// and the routes to an agent of this cluster that does not accept their audience.
func checkRoutes(in *checks.Input) finding.List {
	services := map[types.NamespacedName]*corev1.Service{}
	for _, service := range in.AgentServices {
		services[types.NamespacedName{Namespace: service.Namespace, Name: service.Name}] = service
	}

	type call struct {
		service *corev1.Service
		// audiences are joined with " or ".
		audiences string
	}
	callers := map[call]checks.Affected{}
	found := in.UnobservedAgents()
	for _, a := range in.AgentsWithSidecars() {
		routes, err := routesOf(in, a)
		if err != nil {
			found.Add(finding.New(codes.InvalidRoutes, finding.About(kindConfigMap, a.Namespace, names.RoutesVolume),
				"the proxies that exchange tokens here cannot use it: "+err.Error()).
				WithFix("correct its key " + proxyconfig.RoutesKey + "; running proxies read it again by themselves"))
		}
		// Only the first route to a Service counts.
		routed := sets.New[*corev1.Service](nil)
		for _, route := range routes {
			service := services[serviceNamedBy(route.Destination.Host, a.Namespace)]
			if !routed.Has(service) && route.Action != auth.Passthrough && !a.IsExample {
				key := call{service: service, audiences: strings.Join(route.Audiences, " or ")}
				callers[key] = append(callers[key], a)
			}
			routed.Insert(service)
		}
	}
	for key, affected := range callers {
		found.Add(audienceFindings(in, key.service, strings.Split(key.audiences, " or "), affected)...)
	}
	return found.Sorted()
}

// routesOf returns those of the next Pod's built-in proxy, in the order in which it tries them.
func routesOf(in *checks.Input, a *agents.Agent) ([]proxyconfig.Route, error) {
	config := a.Next.Exposure.Builtin
	if config == nil || config.Outbound == nil {
		return nil, nil
	}
	var fromNamespace []proxyconfig.Route
	var err error
	if data := in.ConfigMaps[a.InNamespace(names.RoutesVolume)]; len(data) > 0 && config.Outbound.RoutesFile != "" {
		text, hasKey := data[proxyconfig.RoutesKey]
		fromNamespace, err = proxyconfig.ParseRoutesFile([]byte(text))
		if !hasKey {
			err = errors.New("it has no key " + proxyconfig.RoutesKey)
		}
	}
	return slices.Concat(config.Outbound.Routes, fromNamespace, config.Outbound.DefaultRoutes), err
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

// audienceFindings passes over an agent with client credentials, since only its Secret has one of its audiences.
func audienceFindings(in *checks.Input, service *corev1.Service, audiences []string, callers checks.Affected) finding.List {
	for _, target := range in.AgentsWithSidecars() {
		if target.IsExample || !selectsAgent(service, target) {
			continue
		}
		access := target.Next.Access
		if access == nil || access.AcceptsClientID || sets.New(access.Audiences...).HasAny(audiences...) {
			continue
		}
		f := finding.New(codes.RouteAudience, callers[0].Subject(),
			fmt.Sprintf("its route to Service %s/%s asks for the audience %s, and %s accepts only %s",
				service.Namespace, service.Name, strings.Join(audiences, " or "), target.Key, lists.Summarize(access.Audiences))).
			WithFix("name one of those in the route, or add the route's to auth.inbound.audiences of the target's AgentRuntime")
		return finding.List{f.WithAffected(callers.Subjects())}
	}
	return nil
}

func noRoutes(in *checks.Input) string {
	hasRoutes := func(a *agents.Agent) bool {
		routes, _ := routesOf(in, a) // An error is a finding.
		return len(routes) > 0
	}
	return checks.UnlessFound(slices.ContainsFunc(in.AgentsWithSidecars(), hasRoutes), "no built-in proxy has a route")
}
