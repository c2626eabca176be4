package settings

import (
	"github.com/kagenti/kagenti-webhook/server/inject/internal/config"
	"github.com/kagenti/kagenti-webhook/server/inject/internal/keys"
	"github.com/kagenti/kagenti-webhook/server/inject/internal/parse"
)

// Proxy says whether the Pod gets the proxy that checks and exchanges tokens.
var Proxy = declare(Setting[bool]{
	description: description{name: "proxy", withoutSidecars: true},
	configured:  func(c *config.Config) bool { return c.Sidecars.EnvoyProxy.Enabled },
	labels:      func(l *layers) (bool, Source, bool) { return l.boolLabel(keys.ProxyLabel) },
	gate:        func(l *layers) (bool, bool) { return l.offUnless(l.gates().EnvoyProxy) },
})

// SPIRE says whether the Pod gets a SPIFFE identity.
var SPIRE = declare(Setting[bool]{
	description: description{name: "spiffe-helper", withoutSidecars: true},
	configured:  func(c *config.Config) bool { return c.Sidecars.SpiffeHelper.Enabled },
	labels: func(l *layers) (bool, Source, bool) {
		if l.metadata.Labels[keys.SPIRELabel] == keys.Disabled {
			return false, fromLabel(keys.SPIRELabel), true
		}
		return l.boolLabel(keys.SpiffeHelperLabel)
	},
	gate: func(l *layers) (bool, bool) { return l.offUnless(l.gates().SpiffeHelper) },
})

// Registration says whether the Pod registers its own client. It is always opt-in,
// because normally kagenti-operator registers the client and names its Secret.
var Registration = declare(Setting[bool]{
	description: description{name: "client registration", withoutSidecars: true},
	labels: func(l *layers) (bool, Source, bool) {
		if annotationText(l.metadata, credentialsAnnotation) != "" {
			return false, l.sourceOfAnnotation(credentialsAnnotation), true
		}
		return l.boolLabel(keys.RegistrationLabel)
	},
	gate: func(l *layers) (bool, bool) { return l.offUnless(l.gates().ClientRegistration) },
})

// Combined says whether one container does those three jobs. Without the proxy, none does.
var Combined = declare(Setting[bool]{
	description: description{name: "combined sidecar", withoutSidecars: true},
	gate: func(l *layers) (bool, bool) {
		if !l.gates().CombinedSidecar {
			return false, false
		}
		return l.isOn(Proxy), true
	},
})

// Native says whether sidecars are init containers that keep running, or ordinary containers.
var Native = declare(Setting[bool]{
	description: description{
		name:            "native sidecars",
		annotation:      keys.Prefix + "native-sidecars",
		withoutSidecars: true,
	},
	configured: func(c *config.Config) bool { return c.NativeSidecars },
	parse:      parse.Bool,
	fix:        `use "true" or "false"`,
})

const credentialsAnnotation = keys.Prefix + "keycloak-client-credentials-secret-name"

// CredentialsSecret names the Secret with the client's ID and secret, or is empty.
var CredentialsSecret = declare(Setting[string]{
	description: description{
		name:        "credentials Secret",
		annotation:  credentialsAnnotation,
		perWorkload: true,
	},
	parse: parse.SecretName,
	fix:   "name a Secret in the Pod's namespace",
})

// FSGroup is the fsGroup for a Pod that sets none, or nil.
var FSGroup = declare(Setting[*int64]{
	description: description{name: "fsGroup", withoutSidecars: true},
	configured:  func(c *config.Config) *int64 { return c.FSGroup },
})

const portsFix = `list ports and ranges, as in "5432,8000-8010"`

// keycloakPort never goes through the proxy, which calls Keycloak itself.
const keycloakPort = 8080

// ExcludedOutboundPorts are the ports to which the app connects without the proxy.
var ExcludedOutboundPorts = declare(Setting[parse.Ports]{
	description: description{
		name:       "outbound ports excluded",
		annotation: keys.Prefix + "outbound-ports-exclude",
		explained:  withProxy,
	},
	configured: func(c *config.Config) parse.Ports {
		return parse.Union(parse.Ports{parse.Port(keycloakPort)}, c.Proxy.ExcludedOutbound)
	},
	parse: parse.PortList,
	fix:   portsFix,
	merge: parse.Union[parse.Ports],
})

// ExcludedInboundPorts are the app's ports that need no token.
var ExcludedInboundPorts = declare(Setting[parse.Ports]{
	description: description{
		name:       "inbound ports excluded",
		annotation: keys.Prefix + "inbound-ports-exclude",
		explained:  withProxy,
	},
	configured: func(c *config.Config) parse.Ports { return c.Proxy.ExcludedInbound },
	parse:      parse.PortList,
	fix:        portsFix,
	merge:      parse.Union[parse.Ports],
})

// BypassPaths is all the paths that need no token, if the Pod adds any to the standard ones. See OpenPaths.
var BypassPaths = declare(Setting[parse.Paths]{
	description: description{
		name:       "paths without a token",
		annotation: keys.Prefix + "inbound-bypass-paths",
		explained:  withProxy,
	},
	parse: parse.PathList,
	fix:   `list paths, as in "/metrics,/public/*"`,
	merge: func(_, annotated parse.Paths) parse.Paths {
		if len(annotated) == 0 {
			return nil
		}
		return parse.Union(standardOpenPaths, annotated)
	},
})

// standardOpenPaths need no token in any Pod.
var standardOpenPaths = parse.Paths{"/.well-known/*", "/healthz", "/readyz", "/livez"}

// OpenPaths returns every path that needs no token.
func (r *Resolved) OpenPaths() parse.Paths {
	if paths := BypassPaths.In(r); len(paths) > 0 {
		return paths
	}
	return standardOpenPaths
}

func withProxy(r *Resolved) bool {
	return Proxy.In(r)
}
