package names

import "slices"

// Code is the stable name of a reason, the same in messages, logs, metrics and docs.
type Code string

var registered []Code

// Codes lists every code that the engine can give.
func Codes() []Code {
	return slices.Clone(registered)
}

func register(code Code) Code {
	registered = append(registered, code)
	return code
}

// Why a Pod is skipped.
var (
	InjectionDisabled = register("injection-disabled")
	NotAnAgent        = register("not-an-agent")
	ToolsDisabled     = register("tools-disabled")
	OptedOut          = register("opted-out")
	NoSidecars        = register("no-sidecars")
	NotMirrored       = register("not-mirrored")
	StaticPod         = register("static-pod")
	RossoctlDisabled  = register("rossoctl-disabled")
)

// Why a Pod is refused.
var (
	HostNetwork           = register("host-network")
	WindowsPod            = register("windows-pod")
	PortConflict          = register("port-conflict")
	PodResources          = register("pod-resources-too-small")
	ContainerNameConflict = register("container-name-conflict")
	RetiredSidecars       = register("retired-sidecars")
	SharedDataReadOnly    = register("shared-data-read-only")
	VolumeConflict        = register("volume-conflict")
	InvalidAnnotation     = register("invalid-annotation")
	AnnotationsTooLarge   = register("annotations-too-large")
	ProbePortClosed       = register("probe-port-closed")
	ProbeNeedsToken       = register("probe-needs-token")
	ProbeUnsupported      = register("probe-unsupported")
	MeshUnsupported       = register("mesh-unsupported")
	KnativePod            = register("knative-pod")
	ProbeNeedsCertificate = register("probe-needs-certificate")
	SPIRERequired         = register("spire-required")
	RedirectWithoutProxy  = register("redirect-without-proxy")
	RestartPolicyRemoved  = register("restart-policy-removed")
	SettingTooLate        = register("setting-too-late")
	SettingUnsupported    = register("setting-unsupported")
	InvalidAuth           = register("invalid-auth")
	AuthMissing           = register("auth-missing")
	AuthIgnored           = register("auth-ignored")
	OverLimit             = register("over-limit")
)

// Why a Pod is refused if it is certain to break or to be open. In doubt, it is warned.
var (
	AppServesTLS    = register("app-serves-tls")
	PortClosed      = register("port-closed")
	PortUnprotected = register("port-unprotected")
	PortInCommand   = register("port-in-command")
	NeverCompletes  = register("never-completes")
	NoCredentials   = register("no-credentials")
)

// What a Pod is warned about.
var (
	DefaultServiceAccount = register("default-service-account")
	ServiceAccountTaken   = register("service-account-taken")
	UnknownKey            = register("unknown-key")
	MisplacedKey          = register("misplaced-key")
	UnknownLabelValue     = register("unknown-label-value")
	SandboxLacksIptables  = register("sandbox-lacks-iptables")
	QoSLowered            = register("qos-lowered")
	NoRules               = register("no-rules")
	VolumeOverride        = register("volume-override")
	ImageNotMirrored      = register("image-not-mirrored")
	OwnerNotFound         = register("owner-not-found")
	OwnerRuntimeIgnored   = register("owner-runtime-ignored")
	DuplicateRuntime      = register("duplicate-agent-runtime")
	InvalidRuntime        = register("invalid-agent-runtime")
	EndpointWithoutScheme = register("endpoint-without-scheme")
	TraceProtocolConflict = register("trace-protocol-conflict")
	SettingIgnored        = register("setting-ignored")
	NoAppPort             = register("no-app-port")
	ListenAddressReplaced = register("listen-address-replaced")
	OwnProxySettings      = register("own-proxy-settings")
	OperatorNeedsAccount  = register("operator-needs-account")
)

// InvalidIssuer is for a PlatformConfigMap with which the proxy cannot check tokens. Only the plugin reads that ConfigMap.
const InvalidIssuer Code = "invalid-issuer"

// OwnerUnreadable is the refusal of a Pod for which owner.Follow fails.
const OwnerUnreadable Code = "owner-unreadable"
