# The codes of the webhook and the guard, in the order of docs/reason-codes.md.
# Entry in codes.go explains the fields. Run make generate after a change.

- code: not-an-agent
  name: NotAnAgent
  section: skips
  reportedBy: [skip]
  severities: [info]
  meaning: The Pod is not labelled as an agent or a tool.
  fix: >-
    Label it `kagenti.io/type: agent`.
  protection:
    grade: none
    meaning: It requires auth, and its Pods have no type label.

- code: tools-disabled
  name: ToolsDisabled
  section: skips
  reportedBy: [skip]
  severities: [info]
  meaning: The Pod is labelled as a tool, and `featureGates.injectTools` is false. It gets no proxy and no add-ons.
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
  name: NoProxy
  section: skips
  reportedBy: [skip]
  severities: [warning]
  meaning: >-
    The label `kagenti.io/envoy-proxy-inject: "false"` turns the proxy off, and no add-on or mirror applies to the Pod.
  fix: Remove that label.
  protection:
    grade: none
    cause: it has no proxy, because a label turns that off
    fix: remove the label kagenti.io/envoy-proxy-inject
    meaning: >-
      The label `kagenti.io/envoy-proxy-inject: "false"` turns the proxy off. It may still have add-ons.

- code: static-pod
  name: StaticPod
  section: skips
  reportedBy: [skip]
  severities: [info]
  meaning: The Pod is a static Pod. The kubelet runs it from a file on the node, which no webhook can change.
  fix: Run it as a DaemonSet.
  protection:
    grade: none

- code: not-mirrored
  name: NotMirrored
  section: skips
  reportedBy: [skip]
  severities: [info]
  meaning: >-
    The Pod reached the webhook that rewrites images for the [registry mirror](mirror.md), but its namespace is not in
    `defaults.mirror.namespaces`.
  fix: Add the namespace to that list.

- code: not-a-pod-create
  name: NotAPodCreate
  section: skips
  reportedBy: [skip]
  severities: [info]
  meaning: The request is for something other than the creation of a Pod.
  fix: >-
    None is needed. If it keeps happening, check whether someone changed the rules of the MutatingWebhookConfiguration.

- code: host-network
  name: HostNetwork
  section: refusals
  reportedBy: [refusal]
  severities: [error]
  meaning: >-
    The Pod uses `hostNetwork`, so proxy-init would rewrite the node's firewall. With `capture: port`, anything on the
    node could reach the app, and make calls with the app's identity.
  fix: Remove `hostNetwork`, or turn the proxy off.

- code: windows-pod
  name: WindowsPod
  section: refusals
  reportedBy: [refusal]
  severities: [error]
  meaning: The Pod runs on Windows, and the sidecars are Linux images.
  fix: >-
    Run it on Linux, or label it `kagenti.io/inject: disabled`.

- code: knative-pod
  name: KnativePod
  section: refusals
  reportedBy: [refusal]
  severities: [error]
  meaning: >-
    The Pod belongs to Knative Serving, whose activator and autoscaler call it without a token, so it would never get
    traffic.
  fix: Run the agent as a Deployment, or turn the proxy off.

- code: mesh-unsupported
  name: MeshUnsupported
  section: refusals
  reportedBy: [refusal, guard]
  severities: [error]
  meaning: >-
    The Pod has the sidecar of a service mesh that could deliver requests past the token check, or that the proxy cannot
    work beside. Kuma and Consul are refused under both captures, and [Meshes](meshes.md) lists the other cases. The
    [guard](guard.md#new-pods) gives this code too, for a mesh that injected after the webhook's last call.
  fix: >-
    Change what the message names, or keep the mesh's sidecar out of the Pod. After a denial by the guard, set
    `webhook.reinvocationPolicy` to `IfNeeded`.

- code: port-conflict
  name: PortConflict
  section: refusals
  reportedBy: [refusal]
  severities: [error]
  meaning: >-
    A container, a probe or a hook uses a TCP port that is [reserved](labels-and-annotations.md#reserved-ports) for the
    proxy or for a mesh, or a port is named `kagenti-health`. With `capture: port`, the app's port must also be declared
    only once, and cannot have a `hostPort` while the proxy is a native sidecar, because the kubelet would ignore it
    there.
  fix: >-
    Move or rename the port, or declare it only once. For a `hostPort`, annotate the Pod `kagenti.io/capture: iptables`
    or `kagenti.io/native-sidecars: "false"`.

- code: probe-needs-token
  name: ProbeNeedsToken
  section: refusals
  reportedBy: [refusal]
  severities: [error]
  meaning: >-
    With `proxy-sidecar`, an HTTP probe or hook calls a path that needs a token, and the kubelet has none. The same goes
    for the page that Istio's agent scrapes for its merged metrics.
  fix: >-
    Use the `builtin` profile, or an open path such as `/healthz`. If anyone may call the path, add it to
    `kagenti.io/inbound-bypass-paths`.

- code: probe-port-closed
  name: ProbePortClosed
  section: refusals
  reportedBy: [refusal]
  severities: [error]
  meaning: >-
    With `proxy-sidecar`, a probe, a hook or Istio's scrape of the app's metrics uses a port that `capture: iptables`
    closes, so it would always fail.
  fix: >-
    Use the `builtin` profile. If that is the app's port, name it in `kagenti.io/inbound-port`. If anyone may call it
    without a token, add it to `kagenti.io/inbound-ports-exclude`.

- code: probe-unsupported
  name: ProbeUnsupported
  section: refusals
  reportedBy: [refusal]
  severities: [error]
  meaning: >-
    A probe or a hook cannot work through the proxy. With `proxy-sidecar`, that is a TCP, gRPC or HTTP/2 probe of the
    protected port, or an HTTP postStart hook on that port while the proxy is an ordinary container. With `builtin`, it
    is only the startup or liveness probe of a native sidecar, if that probe needs the proxy and the proxy is an
    ordinary container, which would start too late.
  fix: >-
    With `proxy-sidecar`, use the `builtin` profile, or an exec probe or hook. With `builtin`, annotate the Pod
    `kagenti.io/native-sidecars: "true"`.

- code: probe-needs-certificate
  name: ProbeNeedsCertificate
  section: refusals
  reportedBy: [refusal]
  severities: [error]
  meaning: >-
    With the strict mTLS of `proxy-sidecar`, an HTTP or gRPC probe or an HTTP hook uses the protected port. It would
    always fail, because the kubelet has no client certificate.
  fix: Use an exec probe or hook, or serve it on another port and add that to `kagenti.io/inbound-ports-exclude`.

- code: spire-required
  name: SPIRERequired
  section: refusals
  reportedBy: [refusal]
  severities: [error]
  meaning: Strict mTLS or the SPIFFE identity needs SPIRE, but a label turns SPIRE off for the Pod.
  fix: Remove the labels that the message names.

- code: pod-resources-too-small
  name: PodResources
  section: refusals
  reportedBy: [refusal]
  severities: [error]
  meaning: >-
    The Pod-level `spec.resources` leaves no room for the sidecars. This can be a request that you did not write: if the
    field has limits and no requests, the API server sets the requests to what the app's containers request.
  fix: Raise it to the figure in the message.

- code: container-name-conflict
  name: ContainerNameConflict
  section: refusals
  reportedBy: [refusal]
  severities: [error]
  meaning: >-
    A container has the name of a sidecar, but [is not that
    sidecar](labels-and-annotations.md#pods-that-arrive-with-sidecars).
  fix: >-
    Rename the container. If the platform's operator added it, [turn that injector
    off](beside-the-platform.md#run-only-one-injector).

- code: retired-sidecars
  name: RetiredSidecars
  section: refusals
  reportedBy: [refusal]
  severities: [error]
  meaning: >-
    The Pod brings [sidecars of the retired `classic` profile](labels-and-annotations.md#retired-sidecars), or the
    `proxy-init` of another injector or of an earlier release. The proxy cannot protect the app beside them.
  fix: >-
    Remove the containers that the message names from the Pod template. If the platform's operator added them, [turn
    that injector off](beside-the-platform.md#run-only-one-injector).
  protection:
    grade: unknown
    cause: a Pod runs the sidecars of the retired classic profile, which leave ways around their token check
    fix: upgrade the release if you have not, and run helm kagenti restart; see docs/changelog.md#upgrade-from-classic
    meaning: >-
      A Pod runs the proxy of the retired `classic` profile. It may check tokens, but leaves ways around that check.
      [Restart it](changelog.md#upgrade-from-classic).

- code: redirect-without-proxy
  name: RedirectWithoutProxy
  section: refusals
  reportedBy: [refusal]
  severities: [error]
  meaning: >-
    The Pod already has proxy-init while the proxy is turned off, so its traffic would be redirected to a closed port.
  fix: Remove proxy-init, or turn the proxy on.

- code: restart-policy-removed
  name: RestartPolicyRemoved
  section: refusals
  reportedBy: [refusal]
  severities: [error]
  meaning: >-
    A native sidecar has lost `restartPolicy: Always`, so the app would wait for it and never start. Another webhook
    that predates native sidecars drops that field.
  fix: >-
    Upgrade that webhook, or annotate the Pod `kagenti.io/native-sidecars: "false"`.

- code: setting-too-late
  name: SettingTooLate
  section: refusals
  reportedBy: [refusal]
  severities: [error]
  meaning: >-
    A label or an annotation [was added after the sidecars](labels-and-annotations.md#pods-that-arrive-with-sidecars),
    and cannot be applied to them any more.
  fix: >-
    Put it in the Pod template, and remove any sidecars from that template. If another webhook sets it, that webhook
    must be called before this one.

- code: setting-unsupported
  name: SettingUnsupported
  section: refusals
  reportedBy: [refusal]
  severities: [error]
  meaning: >-
    The Pod's proxy cannot honour the setting that the message names. With `proxy-sidecar`, that is a field of the
    AgentRuntime that [needs `builtin`](profiles.md#choose-a-profile), such as `allow`. With `builtin`, it is a bypass
    pattern that matches no [canonical path](proxy.md#open-paths), or a memory limit under 24Mi. With the cluster as the
    issuer, it is also a route that has several audiences, or that of the API server. A Pod that [arrives with the proxy
    of the other profile](labels-and-annotations.md#pods-that-arrive-with-sidecars) is refused if that proxy would
    ignore a setting.
  fix: >-
    Change the setting, or give the workload the profile that honours it in an [override](rollout.md#overrides). Create
    a restored Pod from its manifest without the sidecars.

- code: invalid-auth
  name: InvalidAuth
  section: refusals
  reportedBy: [refusal]
  severities: [error]
  meaning: >-
    The workload's [AgentRuntime](agentruntime.md) has an unknown, empty or invalid field under `spec.auth`, or an
    invalid entry in `spec.identity.allowedAudiences`. The code also covers a key without a value in the manifest that
    `kubectl apply` has recorded, and `inbound`, `outbound` or `allow` directly under `spec`. Without that field, the
    Pod could let in callers that it should keep out.
  fix: Correct the field that the message names. The Pod's controller then tries again.

- code: auth-missing
  name: AuthMissing
  section: refusals
  reportedBy: [refusal]
  severities: [error]
  meaning: >-
    The Pod is annotated `kagenti.io/require-auth: "true"`, and no [AgentRuntime](agentruntime.md) with `spec.auth`
    applies to it, or a label turns its proxy off. Or the Pod has the annotation `kagenti.io/auth-version`, and its
    AgentRuntime does not have the same one.
  fix: >-
    None is needed during `helm install` or `helm upgrade`, since the AgentRuntime follows and the Pod's controller
    tries again. Otherwise create the AgentRuntime, correct its `targetRef` or its annotation, or remove the label. If
    its manifest has `auth`, run `helm kagenti doctor` to see whether the installed CRD drops that field.

- code: auth-ignored
  name: AuthIgnored
  section: refusals
  reportedBy: [refusal]
  severities: [error]
  meaning: >-
    An AgentRuntime with `spec.auth` matches the Pod, but [another one wins](agentruntime.md#matching), so the Pod would
    start without those rules and routes.
  fix: Move `auth` into the AgentRuntime that applies, and delete the other.

- code: over-limit
  name: OverLimit
  section: refusals
  reportedBy: [refusal]
  severities: [error]
  meaning: The Pod exceeds one of the webhook's [limits](limits.md).
  fix: Reduce what the message names.

- code: shared-data-read-only
  name: SharedDataReadOnly
  section: refusals
  reportedBy: [refusal]
  severities: [error]
  meaning: A container mounts `/shared` read-only, so the client credentials cannot be mounted under it.
  fix: Remove `readOnly` from that mount. The credentials stay read-only.

- code: volume-conflict
  name: VolumeConflict
  section: refusals
  reportedBy: [refusal]
  severities: [error]
  meaning: >-
    The Pod has its own volume with the name of a sidecar's volume, so the sidecars would use it in place of theirs.
  fix: Rename your volume.

- code: invalid-annotation
  name: InvalidAnnotation
  section: refusals
  reportedBy: [refusal]
  severities: [error]
  meaning: >-
    One of the webhook's [annotations](labels-and-annotations.md#annotations) has a value that cannot be read. With
    `proxy-sidecar`, the bypass path `/*` is refused too.
  fix: Correct the value as the message says.

- code: too-many-items
  name: TooManyItems
  section: refusals
  reportedBy: [refusal]
  severities: [error]
  meaning: The object's lists and maps have more items than the [limits](limits.md#requests) allow.
  fix: >-
    Give it fewer containers, variables, volumes, mounts, ports, labels or annotations. Variables can move to a
    ConfigMap, with `envFrom`.

- code: annotations-too-large
  name: AnnotationsTooLarge
  section: refusals
  reportedBy: [refusal]
  severities: [error]
  meaning: >-
    With the annotations that the webhook adds, the Pod's annotations would exceed the API server's limit of 256 KiB.
  fix: Shorten the Pod's own annotations.

- code: app-serves-tls
  name: AppServesTLS
  section: refusals-or-warnings
  reportedBy: [refusal, warning]
  severities: [error, warning]
  severityNote: error when it refuses the Pod, otherwise warning.
  meaning: >-
    A probe or a hook uses TLS on a protected port, and the proxy speaks only plain HTTP, so no caller could use that
    port. The Pod is refused if that leaves it no port for callers, and warned otherwise. With `builtin` and `capture:
    iptables`, a port [named for health or metrics](profiles.md#the-apps-ports) does not count.
  fix: >-
    Serve plain HTTP to callers. If only the kubelet uses the port, name it `health`, or do not declare it. If the app
    checks the port's callers itself, add the port to `kagenti.io/inbound-ports-exclude`.

- code: port-closed
  name: PortClosed
  section: refusals-or-warnings
  reportedBy: [refusal, warning]
  severities: [error, warning]
  severityNote: error when it refuses the Pod, otherwise warning.
  meaning: >-
    The Pod declares a port that `capture: iptables` closes to callers. With `proxy-sidecar`, which protects one port,
    any other TCP port of the app refuses the Pod. An add-on's port in that profile, and a UDP or SCTP port in either,
    draw a warning.
  fix: >-
    For a TCP port, use the `builtin` profile, or name the app's port in `kagenti.io/inbound-port`. If anyone may call
    the port without a token, add it to `kagenti.io/inbound-ports-exclude`. If only the Pod's own containers call it, do
    not declare it.

- code: port-unprotected
  name: PortUnprotected
  section: refusals-or-warnings
  reportedBy: [refusal, warning]
  severities: [error, warning]
  severityNote: error when it refuses the Pod, otherwise warning.
  meaning: >-
    A declared port answers callers without a token. With `capture: port`, which protects one port, any other TCP port
    of the app refuses the Pod. It draws a warning if it is [named for health or metrics](profiles.md#the-apps-ports)
    and another port is protected, as do an add-on's port and a UDP or SCTP port. The Pod is also refused if its command
    has `--host 0.0.0.0` or `0.0.0.0:$(PORT)`, which would open the moved port; write `$(HOST)` there.
  fix: >-
    Use the `builtin` profile with `capture: iptables`, which protects every TCP port. If the port is meant to be open,
    add it to `kagenti.io/inbound-ports-exclude`, and name the app's port in `kagenti.io/inbound-port`.
  details: >-
    An excluded port draws this warning in two cases: if it leaves no port protected, or if the webhook had to choose
    the one protected port and the excluded one may be the app's real port.
  protection:
    grade: partial
    cause: the app has a port that the proxy cannot cover
    fix: >-
      stop listening there, or use capture: iptables, which closes other ports
    meaning: >-
      The proxy cannot cover a port, such as a metrics port under `capture: port`.

- code: port-in-command
  name: PortInCommand
  section: refusals-or-warnings
  reportedBy: [refusal, warning]
  severities: [error, warning]
  severityNote: error when it refuses the Pod, otherwise warning.
  meaning: >-
    The app's command names the port that `capture: port` gives to the proxy, so the app cannot listen there. The Pod is
    refused if the number follows `--port` or `0.0.0.0:`. Anywhere else in the command it may mean something else, and
    draws a warning. A Pod is also refused if an exec probe or hook calls that port on loopback, on a path that needs a
    token.
  fix: >-
    Write `$(PORT)` and `$(HOST)` in the app's command, and call port 15125 in a probe or a hook. Or annotate the Pod
    `kagenti.io/capture: iptables`.

- code: no-credentials
  name: NoCredentials
  section: refusals-or-warnings
  reportedBy: [refusal, warning]
  severities: [error, warning]
  severityNote: error when it refuses the Pod, otherwise warning.
  meaning: >-
    A route needs a token exchange, and the proxy cannot log in to the issuer. The Pod is refused if the route is in its
    AgentRuntime. A route of `defaults.auth.routes` draws a warning, because the app may never call that host. `builtin`
    then refuses the calls that need an exchange, and `proxy-sidecar` does not see them.
  fix: >-
    Name a Secret with client credentials in the annotation `kagenti.io/keycloak-client-credentials-secret-name`. With
    `builtin`, you can set `defaults.auth.identity: kubernetes` instead.

- code: never-completes
  name: NeverCompletes
  section: refusals-or-warnings
  reportedBy: [refusal, warning]
  severities: [error, warning]
  severityNote: error when it refuses the Pod, otherwise warning.
  meaning: >-
    The sidecars are ordinary containers, which keep running after the app ends, so the Pod never completes. The Pod of
    a Job or a CronJob is refused. Any other Pod with the `restartPolicy` `Never` or `OnFailure` draws a warning,
    because its controller may stop the sidecars itself.
  fix: >-
    Annotate the Pod `kagenti.io/native-sidecars: "true"`.

- code: default-service-account
  name: DefaultServiceAccount
  section: warnings
  reportedBy: [warning]
  severities: [warning]
  meaning: >-
    The Pod uses SPIRE and the `default` ServiceAccount, so it shares one SPIFFE identity with every other such Pod in
    the namespace.
  fix: Set `serviceAccountName` to an account of its own.

- code: service-account-taken
  name: ServiceAccountTaken
  section: warnings
  reportedBy: [warning]
  severities: [warning]
  meaning: >-
    A ServiceAccount with the workload's name exists but [was not made for it](identity.md), so the webhook does not
    move the Pod to that account.
  fix: Set `serviceAccountName` to an account of its own.

- code: operator-needs-account
  name: OperatorNeedsAccount
  section: warnings
  reportedBy: [warning]
  severities: [warning]
  meaning: >-
    The Pod mounts a Secret that the platform's operator should create, and its template uses the `default`
    ServiceAccount. With SPIRE, the operator never creates that Secret, so the Pod never starts.
  fix: Set `serviceAccountName` in the Pod template to an account of its own.

- code: unknown-key
  name: UnknownKey
  section: warnings
  reportedBy: [warning]
  severities: [warning]
  meaning: >-
    A label or an annotation [looks like one of the webhook's](labels-and-annotations.md#misspelt-keys) but is not, so
    it has no effect.
  fix: Correct its spelling, or remove it.

- code: misplaced-key
  name: MisplacedKey
  section: warnings
  reportedBy: [warning]
  severities: [warning]
  meaning: One of the webhook's labels is written as an annotation, or an annotation as a label, so it has no effect.
  fix: Move it to where the message says.

- code: unknown-label-value
  name: UnknownLabelValue
  section: warnings
  reportedBy: [warning]
  severities: [warning]
  meaning: One of the webhook's labels has a value that has no effect.
  fix: Use one of the values in the message.

- code: setting-ignored
  name: SettingIgnored
  section: warnings
  reportedBy: [warning]
  severities: [warning]
  meaning: >-
    The Pod has a label or an annotation that [has no effect on this
    proxy](labels-and-annotations.md#keys-with-no-effect), or brings its own `kagenti.io/authbridge-config`. With the
    cluster as the issuer, the code also covers a route with scopes or a `tokenURL`, and rules that all ask for
    `clients`, `scopes` or a user, which let nobody in. With Keycloak, it covers rules that all ask for
    `serviceAccounts`.
  fix: Remove the setting that the message names. For rules, add one that fits the issuer's tokens.

- code: no-rules
  name: NoRules
  section: warnings
  reportedBy: [warning]
  severities: [warning]
  meaning: >-
    The Pod has `kagenti.io/require-auth`, and its AgentRuntime has `auth.inbound`, but neither that nor the values have
    `allow`. So no rule limits its callers. Helm and Kustomize drop an `allow` that is left blank.
  fix: Give `allow` a rule, or `[]` to admit nobody. Ignore the warning if any valid token is meant to get in.

- code: no-app-port
  name: NoAppPort
  section: warnings
  reportedBy: [warning]
  severities: [warning]
  meaning: >-
    The app declares no TCP port that the proxy can protect. With `capture: iptables` all of the app's ports are closed,
    and with `capture: port` none is protected. With `capture: iptables`, a Pod that runs to completion draws no
    warning, because it rarely serves anything.
  fix: >-
    If the app listens on a port, declare it on the container, or name it in the annotation `kagenti.io/inbound-port`.

- code: listen-address-replaced
  name: ListenAddressReplaced
  section: warnings
  reportedBy: [warning]
  severities: [warning]
  meaning: >-
    `capture: port` replaces the app's own `PORT` or `HOST` variable, to move the app behind the proxy.
  fix: >-
    None is needed if the app listens where those variables say. Otherwise annotate the Pod `kagenti.io/capture:
    iptables`.

- code: own-proxy-settings
  name: OwnProxySettings
  section: warnings
  reportedBy: [warning]
  severities: [warning]
  meaning: >-
    In a Pod with `proxy-sidecar` and client credentials, a container sets `HTTP_PROXY`, `HTTPS_PROXY` or `NO_PROXY`
    itself, in upper or lower case, and keeps its value. Its calls may then miss the token exchange, or its calls to the
    API server may go through the proxy.
  fix: >-
    Remove the variable, or give it the value in the message. `builtin` needs neither change, because it [applies the
    container's variables itself](outbound.md#the-companys-proxy).

- code: sandbox-lacks-iptables
  name: SandboxLacksIptables
  section: warnings
  reportedBy: [warning]
  severities: [warning]
  meaning: >-
    The name of the Pod's RuntimeClass contains `gvisor` or `runsc`. gVisor supports only part of nftables, so
    proxy-init will probably fail.
  fix: >-
    Annotate the Pod `kagenti.io/capture: port`.

- code: qos-lowered
  name: QoSLowered
  section: warnings
  reportedBy: [warning]
  severities: [warning]
  meaning: >-
    An injected container lowers the Pod's QoS class from Guaranteed to Burstable. The container is an add-on's that has
    no CPU or memory figure, or the Pod or the values turn off the keeping of that class.
  fix: >-
    Give the container limits for CPU and memory. Leave `defaults.keepGuaranteedQoS` and the annotation
    `kagenti.io/keep-guaranteed-qos` true.

- code: volume-override
  name: VolumeOverride
  section: warnings
  reportedBy: [warning]
  severities: [warning]
  meaning: >-
    The Pod has its own volume with the name of a sidecar's volume, and the sidecars use it in place of the standard
    one.
  fix: Remove the volume, unless that is what you want.

- code: image-not-mirrored
  name: ImageNotMirrored
  section: warnings
  reportedBy: [warning]
  severities: [warning]
  meaning: >-
    An image is not rewritten to the [registry mirror](mirror.md). Its name cannot be parsed, is longer than 1,024
    bytes, or would be too long in the mirror.
  fix: Correct the image's name, or the mirror's rules.

- code: owner-not-found
  name: OwnerNotFound
  section: warnings
  reportedBy: [warning]
  severities: [warning]
  meaning: >-
    A ReplicaSet, Job or Pod among the Pod's owners does not exist, so the webhook has to guess the workload's name.
  fix: None is needed during a restore or a dry run. Otherwise correct the Pod's `ownerReferences`.

- code: owner-runtime-ignored
  name: OwnerRuntimeIgnored
  section: warnings
  reportedBy: [warning]
  severities: [warning]
  meaning: >-
    Another Pod owns this one, which does not get that Pod's AgentRuntime. Either the owner reference lacks `controller:
    true`, or the owner has no controller and a generated name, whose prefix an AgentRuntime targets.
  fix: >-
    Set `controller: true`. Run the owner under a controller, or give it a fixed name, and target that.

- code: invalid-agent-runtime
  name: InvalidRuntime
  section: warnings
  reportedBy: [warning]
  severities: [warning]
  meaning: >-
    The trace settings of the workload's AgentRuntime are out of range, so they are ignored. A mistake under `spec.auth`
    refuses the Pod with [`invalid-auth`](#invalid-auth).
  fix: Correct the field that the message names.

- code: trace-protocol-conflict
  name: TraceProtocolConflict
  section: warnings
  reportedBy: [warning]
  severities: [warning]
  meaning: >-
    A container sets another OTLP protocol than the collector's, so the webhook [gives it no
    endpoint](agentruntime.md#tracing).
  fix: Remove the container's protocol variable, or set `OTEL_EXPORTER_OTLP_ENDPOINT` on it too.

- code: proxy-missing
  name: ProxyMissing
  section: denials-by-the-guard
  reportedBy: [guard]
  severities: [error]
  meaning: >-
    A Pod that should have the proxy lacks it. The webhook was down or not registered, a later webhook removed the
    proxy, or the Pod was labelled after its creation.
  fix: Put the labels in the Pod template, and run `helm kagenti doctor` to check that injection works.

- code: proxy-config-changed
  name: ProxyConfigChanged
  section: denials-by-the-guard
  reportedBy: [guard]
  severities: [error]
  meaning: >-
    A request changes or removes the annotation `kagenti.io/authbridge-config` of an existing Pod, or a Binding sets it.
    The running proxy of `proxy-sidecar` would reload its configuration from it.
  fix: >-
    Change `defaults.auth` or the Pod template, and restart the workload. If a scheduler only copies the annotation into
    its Bindings, add its user to `guard.trustedSchedulers`.

- code: proxy-image-changed
  name: ProxyImageChanged
  section: denials-by-the-guard
  reportedBy: [guard]
  severities: [error]
  meaning: >-
    A request changes the image of `authbridge-proxy` or `proxy-init` in an existing Pod. Another image need not check
    tokens.
  fix: Change `defaults.images`, and restart the workload.

- code: privileged-debug-container
  name: PrivilegedDebugContainer
  section: denials-by-the-guard
  reportedBy: [guard]
  severities: [error]
  meaning: >-
    A new ephemeral container is privileged, has NET_ADMIN or SYS_ADMIN, or targets `authbridge-proxy`. It could remove
    the redirect, or stop the proxy.
  fix: Run `kubectl debug` with `--profile=general`, and target one of the app's containers.

- code: owner-unreadable
  name: OwnerUnreadable
  section: errors
  reportedBy: [error]
  severities: [error]
  meaning: >-
    The server could not read a ReplicaSet, Job or Pod among the Pod's owners. The API server did not answer in time,
    RBAC forbids the read, or the [chain of owners](agentruntime.md#matching) is too long.
  fix: >-
    If it keeps happening, run `helm kagenti doctor` to check the server's permissions, and check the network from the
    server to the API server.

- code: service-account-failed
  name: AccountFailed
  section: errors
  reportedBy: [error]
  severities: [error]
  meaning: >-
    The server could not create the workload's ServiceAccount, or the account of an earlier workload with that name is
    still being deleted.
  fix: If it keeps happening, check the server's permissions and the namespace's quota.

- code: agent-runtimes-over-limit
  name: RuntimesOverLimit
  section: errors
  reportedBy: [error]
  severities: [error]
  meaning: >-
    The namespace's AgentRuntimes exceed the server's [memory
    limits](monitoring.md#kagentiwebhookagentruntimesoverlimit).
  fix: Delete the AgentRuntimes that you do not need, or shorten their fields, and try again in a minute.

- code: agent-runtimes-unknown
  name: RuntimesUnknown
  section: errors
  reportedBy: [error]
  severities: [error]
  meaning: >-
    The replica's watch of the AgentRuntimes is down, so it may not know the Pod's rules. It is cut off from the API
    server, RBAC forbids the watch, or the CRD does not serve `v1alpha1`. It [still admits the Pods of controllers that
    it knows](operations.md#lifecycle).
  fix: If it keeps happening, run `helm kagenti doctor`, and look for `cannot watch` in the server's log.

- code: starting
  name: Starting
  section: errors
  reportedBy: [error]
  severities: [error]
  meaning: The replica has just started, and has not read the AgentRuntimes yet.
  fix: If it keeps happening, run `helm kagenti doctor` to check the server's permissions.

- code: internal-error
  name: InternalError
  section: errors
  reportedBy: [error]
  severities: [error]
  meaning: The server panicked on this request, which is a bug.
  fix: Report it, with the stack trace from the server's log.

- code: overloaded
  name: Overloaded
  section: errors
  reportedBy: [error]
  severities: [error]
  meaning: >-
    [Too many large Pods](limits.md#all-requests-together) arrived at once. If the server had no room even to read the
    request, it answers HTTP 503 instead, and `failurePolicy` decides what happens to the Pod.
  fix: Try again. Controllers do so by themselves.

- code: unknown-caller
  name: UnknownCaller
  section: errors
  reportedBy: [error]
  severities: [error]
  meaning: >-
    A caller did not present the [client certificate](certificates.md#verify-the-api-server) that `tls.clientCA`
    requires. It gets HTTP 401 and no decision, and the server's metrics count the request under this code.
  fix: If the caller is the API server, give it a client certificate that the server accepts.
