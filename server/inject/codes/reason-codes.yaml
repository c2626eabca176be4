# The codes of the webhook and the guard.
# Entry in codes.go explains the fields. Run make generate after a change.

- code: not-an-agent
  # As a reason of a grade, it is given to a workload that requires auth.
  name: NotAnAgent
  section: skips
  reportedBy: [skip]
  severities: [info]
  meaning: The Pod has no type label.
  fix: >-
    Label it `kagenti.io/type: agent`.
  protection:
    grade: none

- code: tools-disabled
  name: ToolsDisabled
  section: skips
  reportedBy: [skip]
  severities: [info]
  meaning: Tools are not injected.
  fix: >-
    Set `featureGates.injectTools: true`.
  protection:
    grade: none

- code: opted-out
  name: OptedOut
  section: skips
  reportedBy: [skip]
  severities: [info]
  meaning: >-
    The Pod is labelled `kagenti.io/inject: disabled`.
  fix: Remove that label.
  protection:
    grade: none

- code: no-proxy
  # The webhook skips the Pod only if no add-on or mirror applies to it. The grade is none either way.
  name: NoProxy
  section: skips
  reportedBy: [skip]
  severities: [warning]
  meaning: The label `kagenti.io/envoy-proxy-inject` turns the proxy off.
  fix: Remove it.
  protection:
    grade: none
    cause: it has no proxy, because a label turns that off
    fix: remove the label kagenti.io/envoy-proxy-inject

- code: static-pod
  name: StaticPod
  section: skips
  reportedBy: [skip]
  severities: [info]
  meaning: No webhook can change a static Pod.
  fix: Use a DaemonSet.
  protection:
    grade: none

- code: not-mirrored
  name: NotMirrored
  section: skips
  reportedBy: [skip]
  severities: [info]
  meaning: The Pod's namespace is not in `defaults.mirror.namespaces`.
  fix: Add it.

- code: not-a-pod-create
  name: NotAPodCreate
  section: skips
  reportedBy: [skip]
  severities: [info]
  meaning: The request does not create a Pod.
  fix: If it recurs, check the webhook's rules.

- code: host-network
  # proxy-init would rewrite the node's firewall. With capture: port, anything on the node could reach the app, and make
  # calls with the app's identity.
  name: HostNetwork
  section: refusals
  reportedBy: [refusal]
  severities: [error]
  meaning: The proxy cannot protect a Pod with `hostNetwork`.
  fix: Remove that, or turn the proxy off.

- code: windows-pod
  name: WindowsPod
  section: refusals
  reportedBy: [refusal]
  severities: [error]
  meaning: The sidecars need Linux.
  fix: >-
    Use Linux, or label the Pod `kagenti.io/inject: disabled`.

- code: knative-pod
  name: KnativePod
  section: refusals
  reportedBy: [refusal]
  severities: [error]
  meaning: Knative calls its Pods without a token.
  fix: Use a Deployment, or turn the proxy off.

- code: mesh-unsupported
  # The guard gives this code for a mesh that injected after the webhook's last call.
  name: MeshUnsupported
  section: refusals
  reportedBy: [refusal, guard]
  severities: [error]
  meaning: The Pod's [mesh](../platforms.md#meshes) could bypass or break the proxy.
  fix: >-
    Change the named setting, or remove its sidecar. If the guard denied it, set `webhook.reinvocationPolicy: IfNeeded`.

- code: port-conflict
  # The name kagenti-health is reserved too. A hostPort is refused only while the proxy is a native sidecar, because the
  # kubelet would ignore it there.
  name: PortConflict
  section: refusals
  reportedBy: [refusal]
  severities: [error]
  meaning: >-
    A port is reserved for the proxy or a mesh. With `capture: port`, the app's port may instead be declared twice or
    have a `hostPort`.
  fix: >-
    Move or rename the port, or declare it once. For a `hostPort`, use `capture: iptables`.

- code: probe-needs-token
  name: ProbeNeedsToken
  section: refusals
  reportedBy: [refusal]
  severities: [error]
  meaning: With `proxy-sidecar`, a probe, a hook or a metrics scrape calls a path that needs a token.
  fix: Use `builtin`, or an open path such as `/healthz`.

- code: probe-port-closed
  name: ProbePortClosed
  section: refusals
  reportedBy: [refusal]
  severities: [error]
  meaning: With `proxy-sidecar`, a probe, hook or scrape uses a closed port.
  fix: Use `builtin`, or the protected port.

- code: probe-unsupported
  # With proxy-sidecar: a TCP, gRPC or HTTP/2 probe of the protected port, or an HTTP postStart hook there while the
  # proxy is an ordinary container. With builtin: only a native sidecar's startup or liveness probe that needs a proxy
  # which, as an ordinary container, would start too late.
  name: ProbeUnsupported
  section: refusals
  reportedBy: [refusal]
  severities: [error]
  meaning: A [probe or hook](../protect.md#probes-and-hooks) cannot work through the proxy.
  fix: Use an exec probe or hook, or `builtin` with native sidecars.

- code: probe-needs-certificate
  name: ProbeNeedsCertificate
  section: refusals
  reportedBy: [refusal]
  severities: [error]
  meaning: Strict mTLS rejects a probe or hook, because the kubelet has no client certificate.
  fix: Use an exec probe or hook, or a separate, excluded port.

- code: spire-required
  name: SPIRERequired
  section: refusals
  reportedBy: [refusal]
  severities: [error]
  meaning: The Pod needs SPIRE, but a label turns it off.
  fix: Remove that label.

- code: pod-resources-too-small
  # If the field has limits and no requests, the API server sets the requests to what the app's containers request.
  name: PodResources
  section: refusals
  reportedBy: [refusal]
  severities: [error]
  meaning: The Pod's `spec.resources` leaves no room for the sidecars.
  fix: Raise it.

- code: container-name-conflict
  name: ContainerNameConflict
  section: refusals
  reportedBy: [refusal]
  severities: [error]
  meaning: A container has a sidecar's name.
  fix: Rename it, or turn off the injector that added it.

- code: retired-sidecars
  name: RetiredSidecars
  section: refusals
  reportedBy: [refusal]
  severities: [error]
  meaning: >-
    The Pod has sidecars of the retired `classic` profile, which leave ways around the token check, or a foreign
    `proxy-init`.
  fix: >-
    Remove them from the template, or turn off their injector. For running Pods, [upgrade and
    restart](../changelog.md#upgrade-from-classic).
  protection:
    grade: unknown
    cause: a Pod runs the sidecars of the retired classic profile, which leave ways around their token check
    fix: upgrade the release if you have not, and run helm kagenti restart

- code: redirect-without-proxy
  name: RedirectWithoutProxy
  section: refusals
  reportedBy: [refusal]
  severities: [error]
  meaning: The Pod has `proxy-init`, but its proxy is off.
  fix: Remove `proxy-init`.

- code: restart-policy-removed
  name: RestartPolicyRemoved
  section: refusals
  reportedBy: [refusal]
  severities: [error]
  meaning: An outdated webhook dropped a native sidecar's `restartPolicy`.
  fix: >-
    Upgrade it, or annotate `kagenti.io/native-sidecars: "false"`.

- code: setting-too-late
  # If another webhook sets it, that webhook must be called before this one.
  name: SettingTooLate
  section: refusals
  reportedBy: [refusal]
  severities: [error]
  meaning: A label or annotation was added after the sidecars.
  fix: Put it in the template, and remove any sidecars there.

- code: setting-unsupported
  # With builtin: a bypass pattern that matches no canonical path, or a memory limit under 24Mi. With the cluster as the
  # issuer: a route with several audiences, or with the API server's. A Pod that arrives with the other profile's proxy
  # is refused if that proxy would ignore a setting.
  name: SettingUnsupported
  section: refusals
  reportedBy: [refusal]
  severities: [error]
  meaning: The Pod's proxy cannot honour a setting, such as `allow` with `proxy-sidecar`.
  fix: Change the setting or the profile.

- code: invalid-auth
  # It also covers spec.identity.allowedAudiences, and a key without a value in the manifest that kubectl apply has
  # recorded. Without that field, the Pod could let in callers that it should keep out.
  name: InvalidAuth
  section: refusals
  reportedBy: [refusal]
  severities: [error]
  meaning: The AgentRuntime's auth has an unknown, empty, misplaced or invalid field.
  fix: Correct it.

- code: auth-missing
  name: AuthMissing
  section: refusals
  reportedBy: [refusal]
  severities: [error]
  meaning: >-
    The Pod [requires auth](../callers.md#require-the-rules), but its proxy is off or no AgentRuntime with `spec.auth`
    matches it.
  fix: >-
    During an install or upgrade, wait for the AgentRuntime. Otherwise check its `targetRef` and
    `kagenti.io/auth-version`, and run `doctor` to see whether the CRD drops `auth`.

- code: auth-ignored
  name: AuthIgnored
  section: refusals
  reportedBy: [refusal]
  severities: [error]
  meaning: >-
    An AgentRuntime with `spec.auth` matches the Pod, but [another one
    applies](../callers.md#which-agentruntime-applies).
  fix: Move `auth` into that one.

- code: over-limit
  name: OverLimit
  section: refusals
  reportedBy: [refusal]
  severities: [error]
  meaning: The Pod exceeds a [limit](limits.md).
  fix: Reduce what the message names.

- code: shared-data-read-only
  # The credentials stay read-only.
  name: SharedDataReadOnly
  section: refusals
  reportedBy: [refusal]
  severities: [error]
  meaning: A read-only `/shared` mount blocks the client credentials.
  fix: Remove `readOnly`.

- code: volume-conflict
  name: VolumeConflict
  section: refusals
  reportedBy: [refusal]
  severities: [error]
  meaning: A volume has the name of a sidecar's volume.
  fix: Rename it.

- code: invalid-annotation
  name: InvalidAnnotation
  section: refusals
  reportedBy: [refusal]
  severities: [error]
  meaning: An [annotation](labels.md) has an invalid value.
  fix: Correct it.

- code: too-many-items
  name: TooManyItems
  section: refusals
  reportedBy: [refusal]
  severities: [error]
  meaning: The object has [too many](limits.md) list and map items.
  fix: Remove some, or use `envFrom`.

- code: annotations-too-large
  name: AnnotationsTooLarge
  section: refusals
  reportedBy: [refusal]
  severities: [error]
  meaning: With those that the webhook adds, the Pod's annotations would exceed 256 KiB.
  fix: Shorten its own.

- code: app-serves-tls
  # The Pod is refused if that leaves it no port for callers. With builtin and capture: iptables, a port named for
  # health or metrics does not count.
  name: AppServesTLS
  section: refusals
  reportedBy: [refusal, warning]
  severities: [error, warning]
  meaning: The app serves TLS on a protected port.
  fix: Serve plain HTTP, or leave a probe-only port undeclared.

- code: port-closed
  # proxy-sidecar protects one port, and any other TCP port of the app refuses the Pod. An add-on's port in that
  # profile, and a UDP or SCTP port in either, draw a warning.
  name: PortClosed
  section: refusals
  reportedBy: [refusal, warning]
  severities: [error, warning]
  meaning: >-
    `capture: iptables` closes a declared [port](../protect.md#ports).
  fix: For TCP, use `builtin`. Only if anyone may call the port, list it in `kagenti.io/inbound-ports-exclude`.

- code: port-unprotected
  # capture: port protects one port, and any other TCP port of the app refuses the Pod, as does a command that listens
  # on 0.0.0.0. A health or metrics port beside a protected one, an add-on's port, and a UDP or SCTP port draw a
  # warning. So does an excluded port that leaves none protected, or that may be the app's real port.
  name: PortUnprotected
  section: refusals
  reportedBy: [refusal, warning]
  severities: [error, warning]
  meaning: >-
    A [port](../protect.md#ports) answers without a token, usually because `capture: port` protects only one.
  fix: >-
    Use `builtin` with `capture: iptables`, which protects every declared TCP port. Exclude the port only if anyone may
    call it.
  protection:
    grade: partial
    cause: the app has a port that the proxy cannot cover
    fix: >-
      stop listening there, or use capture: iptables, which closes other ports

- code: port-in-command
  # The Pod is refused if the number follows --port or 0.0.0.0:, or if an exec probe or hook calls that port on a path
  # that needs a token. Anywhere else the number may mean something else, and draws a warning.
  name: PortInCommand
  section: refusals
  reportedBy: [refusal, warning]
  severities: [error, warning]
  meaning: >-
    A command names the port that `capture: port` gives the proxy.
  fix: Write `$(PORT)` and `$(HOST)`. In exec probes, call port 15125.

- code: no-credentials
  # A route of the AgentRuntime refuses the Pod. One of defaults.auth.routes draws a warning, because the app may never
  # call that host. builtin then refuses the calls that need an exchange, and proxy-sidecar does not see them.
  name: NoCredentials
  section: refusals
  reportedBy: [refusal, warning]
  severities: [error, warning]
  meaning: A route needs a token exchange, but the proxy cannot [log in](../outbound.md#log-in-to-the-issuer).
  fix: Give it credentials.

- code: never-completes
  # Only a Job's Pod is refused, because another controller may stop the sidecars itself.
  name: NeverCompletes
  section: refusals
  reportedBy: [refusal, warning]
  severities: [error, warning]
  meaning: Ordinary sidecars keep the Pod from completing.
  fix: >-
    Annotate it `kagenti.io/native-sidecars: "true"`.

- code: default-service-account
  name: DefaultServiceAccount
  section: warnings
  reportedBy: [warning]
  severities: [warning]
  meaning: Pods on the `default` ServiceAccount share one SPIFFE identity.
  fix: Set `serviceAccountName`.

- code: service-account-taken
  name: ServiceAccountTaken
  section: warnings
  reportedBy: [warning]
  severities: [warning]
  meaning: The ServiceAccount with the workload's name was not made for it.
  fix: Set `serviceAccountName`.

- code: operator-needs-account
  name: OperatorNeedsAccount
  section: warnings
  reportedBy: [warning]
  severities: [warning]
  meaning: >-
    With SPIRE, the platform's operator creates no Secret for the `default` ServiceAccount, so the Pod never starts.
  fix: Set `serviceAccountName`.

- code: unknown-key
  name: UnknownKey
  section: warnings
  reportedBy: [warning]
  severities: [warning]
  meaning: A label or annotation only resembles [one of the webhook's](labels.md), so it has no effect.
  fix: Correct its spelling.

- code: misplaced-key
  name: MisplacedKey
  section: warnings
  reportedBy: [warning]
  severities: [warning]
  meaning: A label is written as an annotation, or the reverse.
  fix: Move it.

- code: unknown-label-value
  name: UnknownLabelValue
  section: warnings
  reportedBy: [warning]
  severities: [warning]
  meaning: A label's value has no effect.
  fix: Use a listed value.

- code: setting-ignored
  # With the cluster as the issuer: a route with scopes or a tokenURL, or rules that all ask for clients, scopes or a
  # user. With Keycloak: rules that all ask for serviceAccounts.
  name: SettingIgnored
  section: warnings
  reportedBy: [warning]
  severities: [warning]
  meaning: A setting has no effect, or no rule fits the issuer's tokens.
  fix: Remove the setting, or add a rule.

- code: no-rules
  name: NoRules
  section: warnings
  reportedBy: [warning]
  severities: [warning]
  meaning: The Pod requires auth but has no `allow`, so no rule limits its callers.
  fix: Add a rule, or `[]` to admit nobody. Helm and Kustomize drop a blank `allow`.

- code: no-app-port
  # With capture: iptables, a Pod that runs to completion draws no warning, because it rarely serves anything.
  name: NoAppPort
  section: warnings
  reportedBy: [warning]
  severities: [warning]
  meaning: >-
    The app declares no TCP port, so its ports are closed or, with `capture: port`, unprotected.
  fix: Declare one.

- code: listen-address-replaced
  name: ListenAddressReplaced
  section: warnings
  reportedBy: [warning]
  severities: [warning]
  meaning: >-
    `capture: port` replaces the app's `PORT` or `HOST`.
  fix: >-
    If the app ignores them, use `capture: iptables`.

- code: own-proxy-settings
  name: OwnProxySettings
  section: warnings
  reportedBy: [warning]
  severities: [warning]
  meaning: With `proxy-sidecar`, a container's own `HTTP_PROXY`, `HTTPS_PROXY` or `NO_PROXY` may misroute calls.
  fix: Remove it, or use `builtin`.

- code: sandbox-lacks-iptables
  # gVisor supports only part of nftables. It is recognised by gvisor or runsc in the RuntimeClass's name.
  name: SandboxLacksIptables
  section: warnings
  reportedBy: [warning]
  severities: [warning]
  meaning: >-
    `proxy-init` will probably fail under gVisor.
  fix: >-
    Use `capture: port`.

- code: qos-lowered
  name: QoSLowered
  section: warnings
  reportedBy: [warning]
  severities: [warning]
  meaning: An injected container makes a Guaranteed Pod Burstable.
  fix: Give it limits, and leave `defaults.keepGuaranteedQoS` on.

- code: volume-override
  name: VolumeOverride
  section: warnings
  reportedBy: [warning]
  severities: [warning]
  meaning: The Pod's own volume replaces a sidecar's.
  fix: Unless intended, remove it.

- code: image-not-mirrored
  name: ImageNotMirrored
  section: warnings
  reportedBy: [warning]
  severities: [warning]
  meaning: An image's name is invalid or too long to mirror.
  fix: Correct it.

- code: owner-not-found
  name: OwnerNotFound
  section: warnings
  reportedBy: [warning]
  severities: [warning]
  meaning: A Pod's owner is missing, so its workload's name is guessed.
  fix: Except in restores and dry runs, correct `ownerReferences`.

- code: owner-runtime-ignored
  name: OwnerRuntimeIgnored
  section: warnings
  reportedBy: [warning]
  severities: [warning]
  meaning: A Pod does not inherit its owning Pod's AgentRuntime.
  fix: >-
    Set `controller: true`, and give the owner a controller or fixed name.

- code: invalid-agent-runtime
  name: InvalidRuntime
  section: warnings
  reportedBy: [warning]
  severities: [warning]
  meaning: An AgentRuntime's trace settings are invalid and ignored.
  fix: Correct them.

- code: trace-protocol-conflict
  name: TraceProtocolConflict
  section: warnings
  reportedBy: [warning]
  severities: [warning]
  meaning: A container's OTLP protocol is not the collector's, so it gets no endpoint.
  fix: Remove that variable.

- code: proxy-missing
  # The webhook was down or not registered, a later webhook removed the proxy, or the Pod was labelled after its
  # creation.
  name: ProxyMissing
  section: denials-by-the-guard
  reportedBy: [guard]
  severities: [error]
  meaning: A Pod lacks the proxy that it should have.
  fix: Put its labels in the template, and run `doctor`.

- code: proxy-config-changed
  # The running proxy of proxy-sidecar would reload its configuration from that annotation. A Binding can set it too.
  name: ProxyConfigChanged
  section: denials-by-the-guard
  reportedBy: [guard]
  severities: [error]
  meaning: A request changes an existing Pod's annotation `kagenti.io/authbridge-config`.
  fix: >-
    Change the values and restart instead. If a scheduler only copies the annotation, list it in
    `guard.trustedSchedulers`.

- code: proxy-image-changed
  name: ProxyImageChanged
  section: denials-by-the-guard
  reportedBy: [guard]
  severities: [error]
  meaning: A request changes an existing Pod's proxy or `proxy-init` image.
  fix: Change `defaults.images` and restart instead.

- code: privileged-debug-container
  # It is privileged, has NET_ADMIN or SYS_ADMIN, or targets authbridge-proxy.
  name: PrivilegedDebugContainer
  section: denials-by-the-guard
  reportedBy: [guard]
  severities: [error]
  meaning: An ephemeral container could disable the proxy.
  fix: Debug with `--profile=general`, and target the app.

- code: owner-unreadable
  # The API server did not answer in time, RBAC forbids the read, or the chain of owners is too long.
  name: OwnerUnreadable
  section: errors
  reportedBy: [error]
  severities: [error]
  meaning: The server could not read the Pod's owners.
  fix: If it persists, run `doctor`.

- code: service-account-failed
  # The account of an earlier workload with that name may also still be being deleted.
  name: AccountFailed
  section: errors
  reportedBy: [error]
  severities: [error]
  meaning: The server could not create the workload's ServiceAccount.
  fix: Check its permissions and the namespace's quota.

- code: agent-runtimes-over-limit
  name: RuntimesOverLimit
  section: errors
  reportedBy: [error]
  severities: [error]
  meaning: The namespace's AgentRuntimes exceed the server's memory [limits](limits.md).
  fix: Delete or shorten some.

- code: agent-runtimes-unknown
  # It is cut off from the API server, RBAC forbids the watch, or the CRD does not serve v1alpha1. It still admits the
  # Pods of controllers that it knows.
  name: RuntimesUnknown
  section: errors
  reportedBy: [error]
  severities: [error]
  meaning: The replica cannot watch AgentRuntimes, so it may not know the Pod's rules.
  fix: Run `doctor`, and search its log for `cannot watch`.

- code: starting
  name: Starting
  section: errors
  reportedBy: [error]
  severities: [error]
  meaning: The replica has not read the AgentRuntimes yet.
  fix: If it persists, run `doctor`.

- code: internal-error
  name: InternalError
  section: errors
  reportedBy: [error]
  severities: [error]
  meaning: The server panicked.
  fix: Report the bug, with the logged stack trace.

- code: overloaded
  name: Overloaded
  section: errors
  reportedBy: [error]
  severities: [error]
  meaning: Too many large Pods arrived at once.
  fix: Retry. If the server answers HTTP 503 instead, `failurePolicy` decides.

- code: unknown-caller
  name: UnknownCaller
  section: errors
  reportedBy: [error]
  severities: [error]
  meaning: >-
    A caller lacked the required [client certificate](../certificates.md#verify-the-api-server), and got HTTP 401.
  fix: If it is the API server, give it one. Meanwhile `failurePolicy` decides.
