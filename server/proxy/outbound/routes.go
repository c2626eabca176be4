package outbound

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/kagenti/kagenti-webhook/server/proxy/config"
)

const defaultClusterDomain = "cluster.local"

// route is a config.Route that can be matched.
type route struct {
	config.Route
	pattern *regexp.Regexp
	// isAgents is true of the AgentRuntime's routes, which no route of the namespace can come before.
	isAgents bool
}

var (
	wildcards = strings.NewReplacer(`\*\*`, `[^:]*`, `\*`, `[^.:]*`)
	// plainHost leaves out what a resolver or another proxy might read as a different name.
	plainHost = regexp.MustCompile(`^([A-Za-z0-9_-]+\.)*[A-Za-z0-9_-]+\.?$|^[0-9A-Fa-f:]+$`)
)

func compileRoutes(configured []config.Route) ([]route, error) {
	var routes []route
	for _, c := range configured {
		glob := wildcards.Replace(regexp.QuoteMeta(canonicalHost(c.Destination.Host)))
		pattern, err := regexp.Compile("(?i)" + cmp.Or(c.Destination.HostRegex, glob))
		if err != nil {
			return nil, fmt.Errorf("hostRegex %.80q: %w", c.Destination.HostRegex, err)
		}
		pattern.Longest()
		routes = append(routes, route{Route: c, pattern: pattern})
	}
	return routes, nil
}

// String is the destination as the user wrote it.
func (r *route) String() string {
	return r.Destination.String()
}

func (r *route) matches(name string) bool {
	return r.pattern.FindString(name) == name
}

// canonicalHost keeps the final dot of a short name, since tool.dev. is a public host and tool.dev may be a Service.
func canonicalHost(host string) string {
	host = strings.ToLower(host)
	if strings.Count(host, ".") > 2 {
		return strings.TrimSuffix(host, ".")
	}
	return host
}

// router finds the route of a host. It does not change.
type router struct {
	routes []route
	// namespace is the Pod's, and domain the cluster's.
	namespace string
	domain    string
	// fault says why the namespace's file is broken. Its last good routes then only say which calls to refuse,
	// since the edit may have been meant to withdraw one.
	fault error
}

// find returns the host's route, or nil, and the name to dial.
func (r *router) find(host string) (*route, string) {
	// Some resolvers read a number as an IPv4 address.
	if _, err := strconv.ParseUint(host, 0, 32); err == nil || !plainHost.MatchString(host) {
		return nil, host
	}
	name := canonicalHost(host)
	service, namespace, isShort := r.serviceOf(name)
	aliases := r.aliases(service, namespace)

	for i := range r.routes {
		candidate := &r.routes[i]
		switch {
		case candidate.matches(name):
			return candidate, host
		case service == "" || !slices.ContainsFunc(aliases, candidate.matches):
			continue
		case !isShort:
			return candidate, host
		case namespace == r.namespace || r.spellsOut(candidate, service, namespace):
			// A short name that is no Service would resolve outside the cluster. An earlier route may match the long one.
			return r.find(aliases[0])
		}
	}
	return nil, host
}

// aliases lists the names of a Service, with SERVICE.NAMESPACE.svc first.
func (r *router) aliases(service, namespace string) []string {
	short := service + "." + namespace
	aliases := []string{short + ".svc", short + ".svc." + r.domain, short}
	if namespace == r.namespace {
		aliases = append(aliases, service)
	}
	return aliases
}

// spellsOut reports whether a route that matches the Service depends on each letter of its namespace.
// Under a route with a wildcard there, example.com must stay the public host.
func (r *router) spellsOut(candidate *route, service, namespace string) bool {
	for i := range len(namespace) {
		letter := "q"
		if namespace[i] == 'q' {
			letter = "j"
		}
		if slices.ContainsFunc(r.aliases(service, namespace[:i]+letter+namespace[i+1:]), candidate.matches) {
			return false
		}
	}
	return true
}

// serviceNames returns all names of a Service, and none for what may be a public host, such as example.com.
func (r *router) serviceNames(host string) []string {
	service, namespace, isShort := r.serviceOf(canonicalHost(host))
	if service == "" || isShort && namespace != r.namespace {
		return nil
	}
	return r.aliases(service, namespace)
}

// serviceOf returns an empty service if the name cannot be a Service's. A short name is one without svc.
func (r *router) serviceOf(name string) (service, namespace string, isShort bool) {
	labels := strings.SplitN(name, ".", 3)
	switch {
	case name == "localhost", strings.HasSuffix(name, "."), strings.Contains(name, ":"):
		return "", "", false
	case len(labels) == 1:
		return labels[0], r.namespace, true
	case len(labels) == 2:
		return labels[0], labels[1], true
	case labels[2] == "svc", labels[2] == "svc."+r.domain:
		return labels[0], labels[1], false
	}
	return "", "", false
}

// clusterDomain finds the kubelet's entry NAMESPACE.svc.DOMAIN in the search list of resolv.conf.
func clusterDomain(resolvConf, namespace string) string {
	for line := range strings.Lines(resolvConf) {
		fields := strings.Fields(strings.ToLower(line))
		if len(fields) == 0 || fields[0] != "search" {
			continue
		}
		for _, entry := range fields[1:] {
			if domain, isKubelets := strings.CutPrefix(entry, namespace+".svc."); isKubelets {
				return strings.TrimSuffix(domain, ".")
			}
		}
	}
	return defaultClusterDomain
}
