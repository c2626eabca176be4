package finding

import "github.com/kagenti/kagenti-webhook/server/inject"

// Code is the stable name of a kind of finding. The engine's reason codes are findings too.
// docs/checks.md explains those below, and docs/reason-codes.md the engine's.
type Code = inject.Code

// Codes lists them all.
var Codes []Code

func code(name Code) Code {
	Codes = append(Codes, name)
	return name
}

// Any command.
var (
	UnreadableInput = code("unreadable-input")
	NotChecked      = code("not-checked")
)

// Values.
var (
	UnknownValue          = code("unknown-value")
	InvalidValue          = code("invalid-value")
	InvalidConfig         = code("invalid-config")
	RenderFailed          = code("render-failed")
	CertificateConflict   = code("certificate-source-conflict")
	CertificateIncomplete = code("certificate-source-incomplete")
	PortClash             = code("port-clash")
	HostPortClash         = code("host-port-clash")
	BudgetBlocksDrains    = code("budget-blocks-drains")
	NoReplicas            = code("no-replicas")
	FailsOpen             = code("fails-open")
	FloatingImageTag      = code("floating-image-tag")
	EarlierImage          = code("earlier-image")
	NoEffect              = code("no-effect")
)

// Certificates.
var (
	BundleMissing       = code("ca-bundle-missing")
	BundleInvalid       = code("ca-bundle-invalid")
	BundleExpired       = code("ca-bundle-expired")
	BundleExpiring      = code("ca-bundle-expiring")
	BundleStale         = code("ca-bundle-stale")
	ServingNameMismatch = code("serving-cert-name-mismatch")
	ServingExpired      = code("serving-cert-expired")
	ServingExpiring     = code("serving-cert-expiring")
	ServingUnchecked    = code("serving-cert-unchecked")
)

// Webhooks.
var (
	SelfDeadlock           = code("self-deadlock")
	MutualDeadlock         = code("mutual-deadlock")
	InterceptsSystem       = code("intercepts-system-namespace")
	InterceptsLeases       = code("intercepts-leases")
	InterceptsNodes        = code("intercepts-nodes")
	InterceptsTokenReviews = code("intercepts-token-reviews")
	WildcardRules          = code("wildcard-rules")
	ServiceMissing         = code("service-missing")
	ServicePortMismatch    = code("service-port-mismatch")
	NoReadyEndpoints       = code("no-ready-endpoints")
	SingleReplica          = code("single-replica")
	MutatesWorkloads       = code("mutates-workloads")
	ReinvocationNever      = code("reinvocation-never")
	OverlappingInjectors   = code("overlapping-injectors")
	NeverMatches           = code("never-matches")
	LongTimeout            = code("long-timeout")
	ReviewVersions         = code("review-versions")
	RemovedAPI             = code("removed-api")
	SideEffects            = code("side-effects")
	InsecureURL            = code("insecure-url")
	InvalidWebhook         = code("invalid-webhook")
)

// The install.
var (
	NotInstalled      = code("not-installed")
	ReleaseState      = code("release-state")
	WebhookMissing    = code("webhook-missing")
	InjectionDisabled = code("injection-disabled")
	OtherInjector     = code("other-injector")
	CRDMissing        = code("crd-missing")
	CRDUnprotected    = code("crd-unprotected")
	ReplicasDown      = code("replicas-down")
	RBACMissing       = code("rbac-missing")
	ClusterTooOld     = code("cluster-too-old")
	NodeTooOld        = code("node-too-old")
	CanaryFailed      = code("canary-failed")
	CanaryNotInjected = code("canary-not-injected")
	ConfigNotLive     = code("config-not-live")
)

// Agents.
var (
	ConfigMapMissing = code("configmap-missing")
	SecretMissing    = code("secret-missing")
	KeyMissing       = code("key-missing")
	TokenChecksOff   = code("token-checks-off")
	SVIDUnreadable   = code("svid-unreadable")
	CSIDriverMissing = code("csi-driver-missing")
	PodSecurity      = code("pod-security")
	PodsNotInjected  = code("pods-not-injected")
	PodsRejected     = code("pods-rejected")
	OutsideMirror    = code("outside-mirror")
	Mislabelled      = code("mislabelled")
	MisspeltField    = code("runtime-misspelt-field")
	PodsOutdated     = code("pods-outdated")
	AgentExcluded    = code("agent-excluded")
	TargetMissing    = code("runtime-target-missing")
	TargetUnlabelled = code("runtime-target-unlabelled")
	DuplicateRuntime = code("duplicate-agent-runtime")
)
