package finding

import "github.com/kagenti/kagenti-webhook/server/inject/names"

// Code is the stable name of a kind of finding. The engine's reason codes are findings too.
// docs/checks.md explains those below, and docs/reason-codes.md the engine's.
type Code = names.Code

// Codes lists every code that this package declares.
var Codes []Code

// register adds a code to Codes, so that the list cannot miss one.
func register(name Code) Code {
	Codes = append(Codes, name)
	return name
}

// Codes that any command can report.
var (
	UnreadableInput = register("unreadable-input")
	NotChecked      = register("not-checked")
)

// Codes about Helm values.
var (
	UnknownValue          = register("unknown-value")
	InvalidValue          = register("invalid-value")
	InvalidConfig         = register("invalid-config")
	RenderFailed          = register("render-failed")
	CertificateConflict   = register("certificate-source-conflict")
	CertificateIncomplete = register("certificate-source-incomplete")
	PortClash             = register("port-clash")
	HostPortClash         = register("host-port-clash")
	BudgetBlocksDrains    = register("budget-blocks-drains")
	NoReplicas            = register("no-replicas")
	FailsOpen             = register("fails-open")
	FloatingImageTag      = register("floating-image-tag")
	EarlierImage          = register("earlier-image")
	ImageOfOtherLine      = register("image-of-other-line")
	PullSecretsMissing    = register("pull-secrets-missing")
	IssuerMissing         = register("issuer-missing")
	IssuerUnlikely        = register("issuer-unlikely")
	BypassAll             = register("bypass-all")
	RulesLifted           = register("rules-lifted")
	EndpointWithoutScheme = register(names.EndpointWithoutScheme)
	NoEffect              = register("no-effect")
)

// Codes about certificates.
var (
	BundleMissing       = register("ca-bundle-missing")
	BundleInvalid       = register("ca-bundle-invalid")
	BundleExpired       = register("ca-bundle-expired")
	BundleExpiring      = register("ca-bundle-expiring")
	BundleStale         = register("ca-bundle-stale")
	ServingNameMismatch = register("serving-cert-name-mismatch")
	ServingExpired      = register("serving-cert-expired")
	ServingExpiring     = register("serving-cert-expiring")
	ServingUnchecked    = register("serving-cert-unchecked")
)

// Codes about webhook configurations.
var (
	SelfDeadlock           = register("self-deadlock")
	MutualDeadlock         = register("mutual-deadlock")
	InterceptsSystem       = register("intercepts-system-namespace")
	InterceptsLeases       = register("intercepts-leases")
	InterceptsNodes        = register("intercepts-nodes")
	InterceptsTokenReviews = register("intercepts-token-reviews")
	WildcardRules          = register("wildcard-rules")
	ServiceMissing         = register("service-missing")
	ServicePortMismatch    = register("service-port-mismatch")
	NoReadyEndpoints       = register("no-ready-endpoints")
	SingleReplica          = register("single-replica")
	MutatesWorkloads       = register("mutates-workloads")
	ReinvocationNever      = register("reinvocation-never")
	OverlappingInjectors   = register("overlapping-injectors")
	NeverMatches           = register("never-matches")
	WrongNamespaceExcluded = register("wrong-namespace-excluded")
	LongTimeout            = register("long-timeout")
	ReviewVersions         = register("review-versions")
	RemovedAPI             = register("removed-api")
	SideEffects            = register("side-effects")
	InsecureURL            = register("insecure-url")
	InvalidWebhook         = register("invalid-webhook")
	SlowChain              = register("slow-chain")
	SelectorTooWide        = register("service-selects-other-pods")
	BlockedByPolicy        = register("network-policy-blocks")
	CallsFailing           = register("calls-failing")
	APIUnavailable         = register("api-unavailable")
)

// Codes about the installed release.
var (
	NotInstalled        = register("not-installed")
	NoInjector          = register("no-injector")
	ReleaseState        = register("release-state")
	VersionMismatch     = register("version-mismatch")
	WebhookMissing      = register("webhook-missing")
	InjectionDisabled   = register(names.InjectionDisabled)
	OtherInjector       = register("other-injector")
	CRDMissing          = register("crd-missing")
	CRDUnprotected      = register("crd-unprotected")
	CRDVersionNotServed = register("crd-version-not-served")
	CRDDropsAuth        = register("crd-drops-auth")
	ReplicasDown        = register("replicas-down")
	RBACMissing         = register("rbac-missing")
	ClusterTooOld       = register("cluster-too-old")
	NodeTooOld          = register("node-too-old")
	DryRunFailed        = register("canary-failed")
	DryRunNotInjected   = register("canary-not-injected")
	ConfigNotLive       = register("config-not-live")
)

// Codes about the protection of agents, and about restarting them.
var (
	Unprotected         = register("unprotected")
	PartlyProtected     = register("partly-protected")
	BelowRequired       = register("below-required")
	AnswersWithoutToken = register("answers-without-token")
	MovedPortOpen       = register("moved-port-open")
	NotProved           = register("not-proved")
	ProtectionReduced   = register("protection-reduced")
	RestartByHand       = register("restart-by-hand")
	RolloutFailed       = register("rollout-failed")
)

// Codes about agents and their namespaces.
var (
	ConfigMapMissing   = register("configmap-missing")
	SecretMissing      = register("secret-missing")
	KeyMissing         = register("key-missing")
	InvalidIssuer      = register(names.InvalidIssuer)
	SidecarFailing     = register("sidecar-failing")
	AppFailing         = register("app-failing")
	PodStuck           = register("pod-stuck")
	CSIDriverMissing   = register("csi-driver-missing")
	PodSecurity        = register("pod-security")
	PodsNotInjected    = register("pods-not-injected")
	PodsRejected       = register("pods-rejected")
	OutsideMirror      = register("outside-mirror")
	Mislabelled        = register("mislabelled")
	MisspeltField      = register("runtime-misspelt-field")
	PodsOutdated       = register("pods-outdated")
	AgentExcluded      = register("agent-excluded")
	RossoctlDisabled   = register(names.RossoctlDisabled)
	NamedPortOnSidecar = register("named-port-on-sidecar")
	TargetMissing      = register("runtime-target-missing")
	TargetUnlabelled   = register("runtime-target-unlabelled")
	DuplicateRuntime   = register(names.DuplicateRuntime)
)

// Codes about rules and routes.
var (
	RulesOutdated   = register("rules-outdated")
	AuthUnenforced  = register("auth-unenforced")
	AuthNotRequired = register("auth-not-required")
	DuplicateKey    = register("runtime-duplicate-key")
	InvalidRoutes   = register("invalid-routes")
	RouteAudience   = register("route-audience-refused")
)
