// Package names holds the names that users see: labels, annotations, containers, volumes and reason codes.
// The engine and the plugin both take them from here.
package names

import "strings"

// AsRossoctl returns one of our keys under RossoctlPrefix.
func AsRossoctl(key string) string {
	return RossoctlPrefix + strings.TrimPrefix(key, Prefix)
}

// The values of our labels, besides "true" and "false".
const (
	Agent    = "agent"
	Tool     = "tool"
	Enabled  = "enabled"
	Disabled = "disabled"
)

// IsAgentOrTool reports whether a value of TypeLabel asks for injection.
func IsAgentOrTool(podType string) bool {
	return podType == Agent || podType == Tool
}

// AccountLabelValue is the value of AccountLabel.
const AccountLabelValue = "webhook"

// The values of defaults.profile.
const (
	// BuiltinProfile injects our own proxy.
	BuiltinProfile = "builtin"
	// ProxySidecarProfile injects upstream's AuthBridge proxy.
	ProxySidecarProfile = "proxy-sidecar"
	// ClassicProfile is retired. Running Pods may still have its sidecars.
	ClassicProfile = "classic"
)

// The keys under defaults.images.
const (
	// OwnImageKey is for proxy-init, and for the proxy of BuiltinProfile.
	OwnImageKey = "proxy"
	// AuthBridgeImageKey is for the proxy of ProxySidecarProfile.
	AuthBridgeImageKey = "authbridgeProxy"
)

// The sidecars' keys under defaults.resources, in either profile.
const (
	RedirectResourcesKey = "redirectInit"
	ProxyResourcesKey    = "authbridgeProxy"
)

// The containers that the engine adds.
const (
	// RedirectContainer runs once, as root, and sends the app's traffic to the proxy. It also installs the program
	// for the app's HTTP hooks. With capture: port it does only that, without privileges, and most Pods do not get it.
	RedirectContainer = "proxy-init"
	// ProxyContainer checks and exchanges tokens.
	ProxyContainer = "authbridge-proxy"
)

// Containers lists those containers, in start order.
var Containers = []string{RedirectContainer, ProxyContainer}

// The volumes that the engine adds.
const (
	ProxyConfigVolume = "kagenti-authbridge-config"
	NoTokenVolume     = "kagenti-no-token"
	ClusterVolume     = "kagenti-cluster-issuer"
	TokensVolume      = "kagenti-tokens"
	RoutesVolume      = "authproxy-routes"
	SPIREVolume       = "spire-agent-socket"
	CredentialsVolume = "kagenti-client-credentials"
	HooksVolume       = "kagenti-hooks"
)

// Volumes lists those volumes.
var Volumes = []string{
	ProxyConfigVolume, NoTokenVolume, ClusterVolume, TokensVolume, RoutesVolume, SPIREVolume, CredentialsVolume, HooksVolume,
}

// SharedVolume is an app's own volume, into which the engine mounts the client's credentials.
const SharedVolume = "shared-data"

// PlatformConfigMap is where the platform names Keycloak, in each agent namespace.
const PlatformConfigMap = "authbridge-config"

// TokenMountPath is where the API server mounts a Pod's ServiceAccount token.
const TokenMountPath = "/var/run/secrets/kubernetes.io/serviceaccount"

// HookProgram is where a container with an HTTP hook finds our program, in HooksVolume.
const HookProgram = "/kagenti-hooks/kagenti-proxy"

// The variables that tell an app where to listen, once the proxy has taken its port.
const (
	PortVariable = "PORT"
	HostVariable = "HOST"
)

// The variables that name an app's OTLP collector. The one for traces overrides the one for all signals.
const (
	EndpointVariable       = "OTEL_EXPORTER_OTLP_ENDPOINT"
	TracesEndpointVariable = "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT"
)

// InjectPath is the webhook's route for agent and tool Pods.
const InjectPath = "/mutate-workloads-authbridge"

// RossoctlRuntimeGroup is the API group of Rossoctl's AgentRuntimes.
const RossoctlRuntimeGroup = "agent.rossoctl.dev"

// HealthPortName names the built-in proxy's health port, for the chart's PodMonitor.
const HealthPortName = "kagenti-health"

// The ports of an injected Pod that cannot be configured.
const (
	// AuthBridgeHealthPort is where upstream's proxy answers its probes.
	AuthBridgeHealthPort = 9091
	// MovedAppPort is where the app listens once the proxy has taken its port.
	MovedAppPort = 15125
)
