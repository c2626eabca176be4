# The codes that are only reasons of a protection grade. Each has the severity of the finding that reports it.
# Entry in codes.go explains the fields. Run make generate after a change.

- code: port-excluded
  # It counts even if the app does not declare the port, since the app may listen there all the same.
  name: PortExcluded
  section: protection-reasons
  reportedBy: [protection]
  severities: [info]
  meaning: An excluded port needs no token.
  fix: Remove it from `kagenti.io/inbound-ports-exclude` and `proxy.inboundPortsExclude`.
  protection:
    grade: partial
    cause: a port of the app is excluded from the proxy, and answers without a token
    fix: >-
      remove it from kagenti.io/inbound-ports-exclude, and from proxy.inboundPortsExclude in the defaults or an override

- code: audience-shared
  # Only the workloads that the command reads are compared.
  name: AudienceShared
  section: protection-reasons
  reportedBy: [protection]
  severities: [info]
  meaning: A token for another workload opens this one too.
  fix: Give each its own [audiences](../callers.md#audiences), outside the values.
  protection:
    grade: partial
    cause: it accepts an audience that other workloads accept too, so a token for one of them opens it as well
    fix: leave defaults.auth.audience empty, and give each AgentRuntime audiences of its own

- code: mesh-unchecked
  # The webhook now refuses that mesh or mode, or the sidecar came after its last call or under an earlier release. A
  # passed probe does not lift this.
  name: MeshUnchecked
  section: protection-reasons
  reportedBy: [protection]
  severities: [warning]
  meaning: A mesh's sidecar may deliver requests past the proxy.
  fix: Restart an outdated Pod, or use a [supported mesh](../platforms.md#meshes).
  protection:
    grade: partial
    cause: the sidecar of a mesh may deliver requests past the proxy
    fix: >-
      if the Pod is outdated, run helm kagenti restart; otherwise keep that sidecar out of the Pod, or use a mesh and a
      mode that the proxy supports

- code: paths-open
  name: PathsOpen
  section: protection-reasons
  reportedBy: [protection]
  severities: [info]
  meaning: A path that is not for health, discovery or metrics is [open](../protect.md#open-paths).
  fix: Unless public, remove it.
  protection:
    grade: partial
    cause: a path that is not for health, discovery or metrics needs no token
    fix: >-
      unless it is meant to be public, remove it from kagenti.io/inbound-bypass-paths, or from the openPaths of
      defaults.auth or its AgentRuntime

- code: dotted-paths-open
  name: DottedPathsOpen
  section: protection-reasons
  reportedBy: [protection]
  severities: [info]
  meaning: With `proxy-sidecar`, a path such as `/mcp/../healthz` needs no token.
  fix: Use `builtin`.
  protection:
    grade: partial
    cause: with the proxy-sidecar profile, a path such as /mcp/../healthz reaches the app without a token
    fix: use the builtin profile, unless the agent needs SPIRE

- code: keys-never-refreshed
  name: KeysNeverRefreshed
  section: protection-reasons
  reportedBy: [protection]
  severities: [info]
  meaning: >-
    `proxy-sidecar` trusts withdrawn signing keys, and refuses new ones, until it restarts.
  fix: Use `builtin`.
  protection:
    grade: partial
    cause: >-
      with the proxy-sidecar profile, a key that the issuer has withdrawn stays trusted, and a new one is refused, until
      the Pod restarts
    fix: use the builtin profile, unless the agent needs SPIRE

- code: port-capture-unproved
  name: PortCaptureUnproved
  section: protection-reasons
  reportedBy: [protection]
  severities: [info]
  meaning: >-
    With `capture: port`, callers can bypass the proxy if the app ignores `HOST`.
  fix: Check the app with `helm kagenti status --probe`.
  protection:
    grade: partial
    cause: >-
      with capture: port, callers can bypass the proxy if the app ignores the HOST variable
    fix: >-
      check the app with helm kagenti status --probe, or use capture: iptables

- code: auth-unusable
  name: AuthUnusable
  section: protection-reasons
  reportedBy: [protection]
  severities: [error]
  meaning: The AgentRuntime's auth is invalid, ignored or missing, so running Pods may admit unwanted callers.
  fix: Run `helm kagenti explain` for the cause.
  protection:
    grade: unknown
    cause: >-
      the auth of its AgentRuntime is invalid, ignored or missing, so its Pods may let in callers who are to be kept out
    fix: see why with helm kagenti explain

- code: rules-loosened
  # A new rule counts if it matches a token that no single earlier rule did, so merging two rules counts too. With the
  # cluster as the issuer, having no rules is the same as allowing the namespace's ServiceAccounts.
  name: RulesLoosened
  section: protection-reasons
  reportedBy: [protection]
  severities: [warning, error]
  meaning: The rules are gone, or admit a new caller.
  fix: Restore them.
  protection:
    grade: full
    cause: its new rules allow a caller whom the earlier ones kept out
    fix: restore the rules, in its AgentRuntime or in defaults.auth.allow

- code: issuer-changed
  # Only preview reports this.
  name: IssuerChanged
  section: protection-reasons
  reportedBy: [protection]
  severities: [warning]
  meaning: The proxy trusts another issuer or `jwksURL`.
  fix: Restore the earlier one.
  protection:
    grade: full
    cause: it accepts the tokens of another issuer
    fix: restore defaults.auth.issuer and jwksURL, or the namespace's ConfigMap authbridge-config

- code: path-opened
  # Only preview reports this.
  name: PathOpened
  section: protection-reasons
  reportedBy: [protection]
  severities: [warning]
  meaning: A request that needed a token no longer does, such as a health check or a CORS preflight.
  fix: Close the path again.
  protection:
    grade: full
    cause: a request that needed a token no longer does
    fix: remove it from kagenti.io/inbound-bypass-paths, or from defaults.auth or its AgentRuntime

- code: mtls-weakened
  # Only preview reports this.
  name: MTLSWeakened
  section: protection-reasons
  reportedBy: [protection]
  severities: [warning]
  meaning: Callers no longer need a client certificate.
  fix: >-
    Keep `defaults.auth.mtls: strict`.
  protection:
    grade: full
    cause: callers no longer need a client certificate
    fix: >-
      keep the proxy-sidecar profile with defaults.auth.mtls: strict

- code: audience-added
  name: AudienceAdded
  section: protection-reasons
  reportedBy: [protection]
  severities: [warning, error]
  meaning: The proxy accepts another audience or public URL.
  fix: Remove it.
  protection:
    grade: full
    cause: it accepts tokens that were issued for another audience
    fix: remove that audience, from its AgentRuntime or from defaults.auth
