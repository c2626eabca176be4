package names

// ci/reference writes docs/reference/labels.md from this file, which it reads without the rest of the package.
// Each const block is a list there, with the first paragraph of each constant's comment.

// Prefix starts each of our labels and annotations.
const Prefix = "kagenti.io/"

// RossoctlPrefix is what Kagenti calls it from v0.7. We can read keys under it, and never write one.
const RossoctlPrefix = "rossoctl.io/"

// The labels that decide whether a Pod is injected, and with what.
// The last three are named for containers that earlier AuthBridge releases had.
const (
	// TypeLabel asks for the proxy, with `agent` or `tool`. Tools also need `featureGates.injectTools`.
	TypeLabel = Prefix + "type"
	// InjectLabel set to `disabled` opts the Pod out, even with `require-auth`. The default is `enabled`.
	InjectLabel = Prefix + "inject"
	// SPIRELabel set to `disabled` keeps `proxy-sidecar` from using SPIRE.
	SPIRELabel = Prefix + "spire"
	// SpiffeHelperLabel set to `"false"` also turns SPIRE off.
	SpiffeHelperLabel = Prefix + "spiffe-helper-inject"
	// ProxyLabel set to `"false"` omits the proxy but keeps add-ons. With `require-auth`, the Pod is refused.
	ProxyLabel = Prefix + "envoy-proxy-inject"
	// RegistrationLabel set to `"true"` registers no client, and draws a warning.
	RegistrationLabel = Prefix + "client-registration-inject"
)

// The annotations by which a Pod changes its settings.
const (
	// RequireAuthAnnotation set to `"true"` refuses the Pod until an AgentRuntime with `auth` applies.
	RequireAuthAnnotation = Prefix + "require-auth"
	// InboundPortAnnotation protects an undeclared port, such as `"8000"`. With `proxy-sidecar` or `port` capture,
	// it names the only protected port.
	InboundPortAnnotation = Prefix + "inbound-port"
	// ExcludedPortsAnnotation lists more ports that skip the proxy and need no token.
	ExcludedPortsAnnotation = Prefix + "inbound-ports-exclude"
	// BypassPathsAnnotation lists paths, such as `/metrics,/public/*`, that need no token for any method.
	// `*` matches within one segment. With `builtin`, a final `/**` matches any depth.
	BypassPathsAnnotation = Prefix + "inbound-bypass-paths"
	// CaptureAnnotation is `iptables` or `port`, and replaces `defaults.proxy.capture`.
	CaptureAnnotation = Prefix + "capture"
	// NativeAnnotation is `"true"` or `"false"`, and replaces `defaults.nativeSidecars`.
	NativeAnnotation = Prefix + "native-sidecars"
	// KeepGuaranteedAnnotation is `"true"` or `"false"`, and replaces `defaults.keepGuaranteedQoS`.
	KeepGuaranteedAnnotation = Prefix + "keep-guaranteed-qos"
	// CredentialsAnnotation names a Secret with `client-id.txt` and `client-secret.txt`. The proxy gets them under
	// `/shared`, as do containers that mount `shared-data`.
	CredentialsAnnotation = Prefix + "keycloak-client-credentials-secret-name"
	// OutboundPortsAnnotation only draws a warning.
	//
	// It is for the platform's own injector.
	OutboundPortsAnnotation = Prefix + "outbound-ports-exclude"
)

// The annotations and the label that the webhook writes.
const (
	// StatusAnnotation is JSON with the format's `version`, the `profile`, `sidecars`, `addons`, `overrides` and
	// `agentRuntime` that applied, the `workload` as `KIND/NAME`, a hash of the settings as `revision`, and the codes
	// of any `warnings`.
	StatusAnnotation = Prefix + "injection-status"
	// ProxyConfigAnnotation configures `proxy-sidecar`. Never set or change it.
	ProxyConfigAnnotation = Prefix + "authbridge-config"
	// OriginalImagesAnnotation records, as JSON, the images that the mirror replaced.
	OriginalImagesAnnotation = Prefix + "original-images"
	// OriginalURLAnnotation records a mirrored GitRepository's original URL.
	OriginalURLAnnotation = Prefix + "original-url"
	// DefaultContainerAnnotation names the first app container, unless you set it.
	DefaultContainerAnnotation = "kubectl.kubernetes.io/default-container"
	// AccountLabel is `webhook` on the ServiceAccounts that the webhook creates.
	AccountLabel = Prefix + "managed-by"
)

// CASecretAnnotation names the built-in CA's Secret on the webhook configuration, as NAMESPACE/NAME.
const CASecretAnnotation = Prefix + "ca-from-secret"
