// Package codes has every code that the webhook, the guard and the plugin report.
package codes

// Code is the stable name of a reason or a finding, the same in messages, logs, metrics and docs.
type Code string

// The codes.
const (
	InjectionDisabled      Code = "injection-disabled"
	NotAnAgent             Code = "not-an-agent"
	ToolsDisabled          Code = "tools-disabled"
	OptedOut               Code = "opted-out"
	NoSidecars             Code = "no-sidecars"
	NotMirrored            Code = "not-mirrored"
	StaticPod              Code = "static-pod"
	RossoctlDisabled       Code = "rossoctl-disabled"
	HostNetwork            Code = "host-network"
	WindowsPod             Code = "windows-pod"
	PortConflict           Code = "port-conflict"
	PodResources           Code = "pod-resources-too-small"
	ContainerNameConflict  Code = "container-name-conflict"
	RetiredSidecars        Code = "retired-sidecars"
	SharedDataReadOnly     Code = "shared-data-read-only"
	VolumeConflict         Code = "volume-conflict"
	InvalidAnnotation      Code = "invalid-annotation"
	AnnotationsTooLarge    Code = "annotations-too-large"
	ProbePortClosed        Code = "probe-port-closed"
	ProbeNeedsToken        Code = "probe-needs-token"
	ProbeUnsupported       Code = "probe-unsupported"
	MeshUnsupported        Code = "mesh-unsupported"
	KnativePod             Code = "knative-pod"
	ProbeNeedsCertificate  Code = "probe-needs-certificate"
	SPIRERequired          Code = "spire-required"
	RedirectWithoutProxy   Code = "redirect-without-proxy"
	RestartPolicyRemoved   Code = "restart-policy-removed"
	SettingTooLate         Code = "setting-too-late"
	SettingUnsupported     Code = "setting-unsupported"
	InvalidAuth            Code = "invalid-auth"
	AuthMissing            Code = "auth-missing"
	AuthIgnored            Code = "auth-ignored"
	OverLimit              Code = "over-limit"
	AppServesTLS           Code = "app-serves-tls"
	PortClosed             Code = "port-closed"
	PortUnprotected        Code = "port-unprotected"
	PortInCommand          Code = "port-in-command"
	NeverCompletes         Code = "never-completes"
	NoCredentials          Code = "no-credentials"
	DefaultServiceAccount  Code = "default-service-account"
	ServiceAccountTaken    Code = "service-account-taken"
	UnknownKey             Code = "unknown-key"
	MisplacedKey           Code = "misplaced-key"
	UnknownLabelValue      Code = "unknown-label-value"
	SandboxLacksIptables   Code = "sandbox-lacks-iptables"
	QoSLowered             Code = "qos-lowered"
	NoRules                Code = "no-rules"
	VolumeOverride         Code = "volume-override"
	ImageNotMirrored       Code = "image-not-mirrored"
	OwnerNotFound          Code = "owner-not-found"
	OwnerRuntimeIgnored    Code = "owner-runtime-ignored"
	DuplicateRuntime       Code = "duplicate-agent-runtime"
	InvalidRuntime         Code = "invalid-agent-runtime"
	EndpointWithoutScheme  Code = "endpoint-without-scheme"
	TraceProtocolConflict  Code = "trace-protocol-conflict"
	SettingIgnored         Code = "setting-ignored"
	NoAppPort              Code = "no-app-port"
	ListenAddressReplaced  Code = "listen-address-replaced"
	OwnProxySettings       Code = "own-proxy-settings"
	OperatorNeedsAccount   Code = "operator-needs-account"
	InvalidIssuer          Code = "invalid-issuer"
	OwnerUnreadable        Code = "owner-unreadable"
	UnreadableInput        Code = "unreadable-input"
	NotChecked             Code = "not-checked"
	UnknownValue           Code = "unknown-value"
	InvalidValue           Code = "invalid-value"
	InvalidConfig          Code = "invalid-config"
	RenderFailed           Code = "render-failed"
	CertificateConflict    Code = "certificate-source-conflict"
	CertificateIncomplete  Code = "certificate-source-incomplete"
	PortClash              Code = "port-clash"
	HostPortClash          Code = "host-port-clash"
	BudgetBlocksDrains     Code = "budget-blocks-drains"
	NoReplicas             Code = "no-replicas"
	FailsOpen              Code = "fails-open"
	FloatingImageTag       Code = "floating-image-tag"
	EarlierImage           Code = "earlier-image"
	ImageOfOtherLine       Code = "image-of-other-line"
	PullSecretsMissing     Code = "pull-secrets-missing"
	IssuerMissing          Code = "issuer-missing"
	IssuerUnlikely         Code = "issuer-unlikely"
	BypassAll              Code = "bypass-all"
	RulesLifted            Code = "rules-lifted"
	NoEffect               Code = "no-effect"
	BundleMissing          Code = "ca-bundle-missing"
	BundleInvalid          Code = "ca-bundle-invalid"
	BundleExpired          Code = "ca-bundle-expired"
	BundleExpiring         Code = "ca-bundle-expiring"
	BundleStale            Code = "ca-bundle-stale"
	ServingNameMismatch    Code = "serving-cert-name-mismatch"
	ServingExpired         Code = "serving-cert-expired"
	ServingExpiring        Code = "serving-cert-expiring"
	ServingUnchecked       Code = "serving-cert-unchecked"
	SelfDeadlock           Code = "self-deadlock"
	MutualDeadlock         Code = "mutual-deadlock"
	InterceptsSystem       Code = "intercepts-system-namespace"
	InterceptsLeases       Code = "intercepts-leases"
	InterceptsNodes        Code = "intercepts-nodes"
	InterceptsTokenReviews Code = "intercepts-token-reviews"
	WildcardRules          Code = "wildcard-rules"
	ServiceMissing         Code = "service-missing"
	ServicePortMismatch    Code = "service-port-mismatch"
	NoReadyEndpoints       Code = "no-ready-endpoints"
	SingleReplica          Code = "single-replica"
	MutatesWorkloads       Code = "mutates-workloads"
	ReinvocationNever      Code = "reinvocation-never"
	OverlappingInjectors   Code = "overlapping-injectors"
	NeverMatches           Code = "never-matches"
	WrongNamespaceExcluded Code = "wrong-namespace-excluded"
	LongTimeout            Code = "long-timeout"
	ReviewVersions         Code = "review-versions"
	RemovedAPI             Code = "removed-api"
	SideEffects            Code = "side-effects"
	InsecureURL            Code = "insecure-url"
	InvalidWebhook         Code = "invalid-webhook"
	SlowChain              Code = "slow-chain"
	SelectorTooWide        Code = "service-selects-other-pods"
	BlockedByPolicy        Code = "network-policy-blocks"
	CallsFailing           Code = "calls-failing"
	APIUnavailable         Code = "api-unavailable"
	NotInstalled           Code = "not-installed"
	NoInjector             Code = "no-injector"
	ReleaseState           Code = "release-state"
	VersionMismatch        Code = "version-mismatch"
	WebhookMissing         Code = "webhook-missing"
	OtherInjector          Code = "other-injector"
	CRDMissing             Code = "crd-missing"
	CRDUnprotected         Code = "crd-unprotected"
	CRDVersionNotServed    Code = "crd-version-not-served"
	CRDDropsAuth           Code = "crd-drops-auth"
	ReplicasDown           Code = "replicas-down"
	RBACMissing            Code = "rbac-missing"
	ClusterTooOld          Code = "cluster-too-old"
	NodeTooOld             Code = "node-too-old"
	DryRunFailed           Code = "canary-failed"
	DryRunNotInjected      Code = "canary-not-injected"
	ConfigNotLive          Code = "config-not-live"
	Unprotected            Code = "unprotected"
	PartlyProtected        Code = "partly-protected"
	BelowRequired          Code = "below-required"
	AnswersWithoutToken    Code = "answers-without-token"
	MovedPortOpen          Code = "moved-port-open"
	NotProved              Code = "not-proved"
	ProtectionReduced      Code = "protection-reduced"
	RestartByHand          Code = "restart-by-hand"
	RolloutFailed          Code = "rollout-failed"
	ConfigMapMissing       Code = "configmap-missing"
	SecretMissing          Code = "secret-missing"
	KeyMissing             Code = "key-missing"
	SidecarFailing         Code = "sidecar-failing"
	AppFailing             Code = "app-failing"
	PodStuck               Code = "pod-stuck"
	CSIDriverMissing       Code = "csi-driver-missing"
	PodSecurity            Code = "pod-security"
	PodsNotInjected        Code = "pods-not-injected"
	PodsRejected           Code = "pods-rejected"
	OutsideMirror          Code = "outside-mirror"
	Mislabelled            Code = "mislabelled"
	MisspeltField          Code = "runtime-misspelt-field"
	PodsOutdated           Code = "pods-outdated"
	AgentExcluded          Code = "agent-excluded"
	NamedPortOnSidecar     Code = "named-port-on-sidecar"
	TargetMissing          Code = "runtime-target-missing"
	TargetUnlabelled       Code = "runtime-target-unlabelled"
	RulesOutdated          Code = "rules-outdated"
	AuthUnenforced         Code = "auth-unenforced"
	AuthNotRequired        Code = "auth-not-required"
	DuplicateKey           Code = "runtime-duplicate-key"
	InvalidRoutes          Code = "invalid-routes"
	RouteAudience          Code = "route-audience-refused"
	NotAPodCreate          Code = "not-a-pod-create"
	AccountFailed          Code = "service-account-failed"
	RuntimesOverLimit      Code = "agent-runtimes-over-limit"
	RuntimesUnknown        Code = "agent-runtimes-unknown"
	UnknownCaller          Code = "unknown-caller"
	Starting               Code = "starting"
	Overloaded             Code = "overloaded"
	TooManyItems           Code = "too-many-items"
	InternalError          Code = "internal-error"
	NoProxy                Code = "no-proxy"
	PortExcluded           Code = "port-excluded"
	PathsOpen              Code = "paths-open"
	MeshUnchecked          Code = "mesh-unchecked"
	PortCaptureUnproved    Code = "port-capture-unproved"
	DottedPathsOpen        Code = "dotted-paths-open"
	KeysNeverRefreshed     Code = "keys-never-refreshed"
	RulesLoosened          Code = "rules-loosened"
	AudienceAdded          Code = "audience-added"
	AuthUnusable           Code = "auth-unusable"
)

// OfEngine lists the codes that the engine can give.
var OfEngine = []Code{
	InjectionDisabled,
	NotAnAgent,
	ToolsDisabled,
	OptedOut,
	NoSidecars,
	NotMirrored,
	StaticPod,
	RossoctlDisabled,
	HostNetwork,
	WindowsPod,
	PortConflict,
	PodResources,
	ContainerNameConflict,
	RetiredSidecars,
	SharedDataReadOnly,
	VolumeConflict,
	InvalidAnnotation,
	AnnotationsTooLarge,
	ProbePortClosed,
	ProbeNeedsToken,
	ProbeUnsupported,
	MeshUnsupported,
	KnativePod,
	ProbeNeedsCertificate,
	SPIRERequired,
	RedirectWithoutProxy,
	RestartPolicyRemoved,
	SettingTooLate,
	SettingUnsupported,
	InvalidAuth,
	AuthMissing,
	AuthIgnored,
	OverLimit,
	AppServesTLS,
	PortClosed,
	PortUnprotected,
	PortInCommand,
	NeverCompletes,
	NoCredentials,
	DefaultServiceAccount,
	ServiceAccountTaken,
	UnknownKey,
	MisplacedKey,
	UnknownLabelValue,
	SandboxLacksIptables,
	QoSLowered,
	NoRules,
	VolumeOverride,
	ImageNotMirrored,
	OwnerNotFound,
	OwnerRuntimeIgnored,
	DuplicateRuntime,
	InvalidRuntime,
	EndpointWithoutScheme,
	TraceProtocolConflict,
	SettingIgnored,
	NoAppPort,
	ListenAddressReplaced,
	OwnProxySettings,
	OperatorNeedsAccount,
}

// OfPlugin lists the codes of the plugin's findings.
var OfPlugin = []Code{
	UnreadableInput,
	NotChecked,
	UnknownValue,
	InvalidValue,
	InvalidConfig,
	RenderFailed,
	CertificateConflict,
	CertificateIncomplete,
	PortClash,
	HostPortClash,
	BudgetBlocksDrains,
	NoReplicas,
	FailsOpen,
	FloatingImageTag,
	EarlierImage,
	ImageOfOtherLine,
	PullSecretsMissing,
	IssuerMissing,
	IssuerUnlikely,
	BypassAll,
	RulesLifted,
	NoEffect,
	BundleMissing,
	BundleInvalid,
	BundleExpired,
	BundleExpiring,
	BundleStale,
	ServingNameMismatch,
	ServingExpired,
	ServingExpiring,
	ServingUnchecked,
	SelfDeadlock,
	MutualDeadlock,
	InterceptsSystem,
	InterceptsLeases,
	InterceptsNodes,
	InterceptsTokenReviews,
	WildcardRules,
	ServiceMissing,
	ServicePortMismatch,
	NoReadyEndpoints,
	SingleReplica,
	MutatesWorkloads,
	ReinvocationNever,
	OverlappingInjectors,
	NeverMatches,
	WrongNamespaceExcluded,
	LongTimeout,
	ReviewVersions,
	RemovedAPI,
	SideEffects,
	InsecureURL,
	InvalidWebhook,
	SlowChain,
	SelectorTooWide,
	BlockedByPolicy,
	CallsFailing,
	APIUnavailable,
	NotInstalled,
	NoInjector,
	ReleaseState,
	VersionMismatch,
	WebhookMissing,
	OtherInjector,
	CRDMissing,
	CRDUnprotected,
	CRDVersionNotServed,
	CRDDropsAuth,
	ReplicasDown,
	RBACMissing,
	ClusterTooOld,
	NodeTooOld,
	DryRunFailed,
	DryRunNotInjected,
	ConfigNotLive,
	Unprotected,
	PartlyProtected,
	BelowRequired,
	AnswersWithoutToken,
	MovedPortOpen,
	NotProved,
	ProtectionReduced,
	RestartByHand,
	RolloutFailed,
	ConfigMapMissing,
	SecretMissing,
	KeyMissing,
	SidecarFailing,
	AppFailing,
	PodStuck,
	CSIDriverMissing,
	PodSecurity,
	PodsNotInjected,
	PodsRejected,
	OutsideMirror,
	Mislabelled,
	MisspeltField,
	PodsOutdated,
	AgentExcluded,
	NamedPortOnSidecar,
	TargetMissing,
	TargetUnlabelled,
	RulesOutdated,
	AuthUnenforced,
	AuthNotRequired,
	DuplicateKey,
	InvalidRoutes,
	RouteAudience,
	EndpointWithoutScheme,
	InjectionDisabled,
	InvalidIssuer,
	RossoctlDisabled,
	DuplicateRuntime,
}
