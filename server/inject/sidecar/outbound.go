package sidecar

import (
	"fmt"
	"path"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/kagenti/kagenti-webhook/crds/auth"
	"github.com/kagenti/kagenti-webhook/server/inject/codes"
	"github.com/kagenti/kagenti-webhook/server/inject/config"
	"github.com/kagenti/kagenti-webhook/server/inject/names"
	"github.com/kagenti/kagenti-webhook/server/inject/notice"
	"github.com/kagenti/kagenti-webhook/server/inject/parse"
	"github.com/kagenti/kagenti-webhook/server/inject/settings"
	proxyconfig "github.com/kagenti/kagenti-webhook/server/proxy/config"
)

// This file has the routes of a Pod, and the tokens that the proxy needs for them.

// needsOutbound reports whether that profile's proxy has anything to do with the app's own calls.
func needsOutbound(profile string, s *settings.Settings) bool {
	if profile != names.BuiltinProfile {
		return s.HasCredentials()
	}
	return s.CanLogIn() || len(s.RuntimeRoutes)+len(s.Auth.Routes) > 0
}

func (f form) builtinOutbound(s *settings.Settings) *proxyconfig.Outbound {
	outbound := &proxyconfig.Outbound{
		Port:          f.outboundPort,
		Namespace:     s.Namespace,
		Routes:        slices.Clone(s.RuntimeRoutes),
		DefaultRoutes: s.Auth.ProxyRoutes(),
		NoTokenPolicy: s.Auth.NoTokenPolicy,
	}
	audiences := projectedAudiences(s)
	switch {
	case s.TrustsCluster():
		useProjectedTokens(outbound.Routes, audiences)
		useProjectedTokens(outbound.DefaultRoutes, audiences)
	case s.Auth.Identity == config.IdentityKubernetes:
		outbound.AssertionFile = path.Join(tokensMount.MountPath, tokenName(0))
	case s.HasCredentials():
		outbound.ClientSecretFile = clientSecretFile
	}
	if s.CanLogIn() {
		outbound.RoutesFile = path.Join(routesMount.MountPath, proxyconfig.RoutesKey)
	}
	return outbound
}

// useProjectedTokens also removes what only an exchange could use.
func useProjectedTokens(routes []proxyconfig.Route, audiences []string) {
	for i := range routes {
		route := &routes[i]
		route.Scopes = nil
		route.TokenURL = ""
		if needsToken(*route) {
			route.TokenFile = path.Join(tokensMount.MountPath, tokenName(slices.Index(audiences, route.Audiences[0])))
		}
	}
}

func needsToken(route proxyconfig.Route) bool {
	return route.Action != auth.Passthrough
}

// allRoutes lists them in the order in which they are tried. The namespace's are not among them, since only the proxy sees those.
func allRoutes(s *settings.Settings) []proxyconfig.Route {
	return slices.Concat(s.RuntimeRoutes, s.Auth.ProxyRoutes())
}

// projectedAudiences are those for which the built-in proxy gets a ServiceAccount token.
func projectedAudiences(s *settings.Settings) []string {
	if s.Auth.Identity == config.IdentityKubernetes {
		return []string{s.Auth.Issuer}
	}
	var audiences []string
	if s.TrustsCluster() {
		for _, route := range allRoutes(s) {
			audiences = append(audiences, route.Audiences...)
		}
	}
	return parse.Union(audiences, nil)
}

// tokenName is the file of the audience at that index of projectedAudiences.
func tokenName(index int) string {
	return fmt.Sprint("token-", index)
}

// tokenLifetime is the least that Kubernetes allows, in seconds. The tokens leave the Pod.
const tokenLifetime = 600

func tokensVolumeSource(audiences []string) corev1.VolumeSource {
	var sources []corev1.VolumeProjection
	for i, audience := range audiences {
		token := &corev1.ServiceAccountTokenProjection{Audience: audience, Path: tokenName(i), ExpirationSeconds: new(int64(tokenLifetime))}
		sources = append(sources, corev1.VolumeProjection{ServiceAccountToken: token})
	}
	return corev1.VolumeSource{Projected: &corev1.ProjectedVolumeSource{Sources: sources}}
}

func (c *checker) checkRoutes() {
	s := c.settings
	if s.TrustsCluster() {
		for _, route := range allRoutes(s) {
			c.checkClusterRoute(route)
		}
		return
	}
	if s.CanLogIn() {
		return
	}

	fix := "name a Secret in annotation " + names.CredentialsAnnotation
	if c.isBuiltin() {
		fix += ", or set defaults.auth.identity to kubernetes"
	}
	if slices.ContainsFunc(s.RuntimeRoutes, needsToken) {
		c.notices.Refuse(notice.Notice{
			Code:  codes.NoCredentials,
			Cause: "the proxy has no client credentials, so it could exchange no token for the routes of AgentRuntime " + s.Runtime,
			Fix:   fix,
		})
	} else if slices.ContainsFunc(s.Auth.ProxyRoutes(), needsToken) {
		c.notices.Warn(notice.Notice{
			Code:  codes.NoCredentials,
			Cause: "the proxy has no client credentials, so it checks tokens but exchanges none for defaults.auth.routes",
			Fix:   "none if the app calls no routed host; otherwise " + fix,
		})
	}
}

func (c *checker) checkClusterRoute(route proxyconfig.Route) {
	subject := fmt.Sprintf("the cluster is the issuer, and the route to %.253s", route.Destination)
	switch {
	case len(route.Audiences) > 1:
		c.notices.Refuse(notice.Notice{
			Code:  codes.SettingUnsupported,
			Cause: subject + " has several audiences, while a ServiceAccount token is projected for one",
			Fix:   "keep only the audience that the host expects",
		})
	case slices.ContainsFunc(route.Audiences, isAPIServerAudience):
		c.notices.Refuse(notice.Notice{
			Code:  codes.SettingUnsupported,
			Cause: subject + " has the API server's audience, so that host would gain the Pod's rights in the cluster",
			Fix:   "name the host's own audience, such as NAMESPACE/WORKLOAD",
		})
	case len(route.Scopes) > 0 || route.TokenURL != "":
		c.notices.Warn(notice.Notice{
			Code:  codes.SettingIgnored,
			Cause: subject + " has scopes or a tokenURL, which mean nothing for a ServiceAccount token",
			Fix:   "remove them, or set defaults.auth.issuer",
		})
	}
}

// isAPIServerAudience knows the usual ones. The proxy reads the real ones in its own token, and does not start with such a route.
func isAPIServerAudience(audience string) bool {
	name := strings.TrimPrefix(audience, "https://")
	return strings.HasPrefix(name, "kubernetes.default") || name == "kubernetes.svc.default"
}
