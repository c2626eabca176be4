# The codes that are only reasons of a protection grade, for docs/protection-reasons.md. Each has the severity of
# the finding that reports it. Entry in codes.go explains the fields. Run make generate after a change.

- code: port-excluded
  name: PortExcluded
  reportedBy: [protection]
  severities: [info]
  meaning: >-
    A port is excluded from the proxy. That counts even if the app does not declare it, since the app may listen there
    all the same.
  protection:
    grade: partial
    cause: a port of the app is excluded from the proxy, and answers without a token
    fix: >-
      remove it from kagenti.io/inbound-ports-exclude, and from proxy.inboundPortsExclude in the defaults or an override

- code: audience-shared
  name: AudienceShared
  reportedBy: [protection]
  severities: [info]
  meaning: >-
    It accepts an audience that is not its own alone: one from the values, such as `defaults.auth.audience` or
    `audiences`, another workload's own, or one that another workload's AgentRuntime names too. Only the workloads that
    the command reads are compared. Whoever gets such a token for one workload can use it at the other.
  protection:
    grade: partial
    cause: it accepts an audience that other workloads accept too, so a token for one of them opens it as well
    fix: leave defaults.auth.audience empty, and give each AgentRuntime audiences of its own

- code: mesh-unchecked
  name: MeshUnchecked
  reportedBy: [protection]
  severities: [warning]
  meaning: >-
    The sidecar of a [mesh](meshes.md) may deliver past the proxy. The Pod has a mesh or a mode that the webhook now
    refuses, or a sidecar that its redirect does not know, because it came after the webhook's last call or under an
    earlier release. A passed probe does not lift this.
  protection:
    grade: partial
    cause: the sidecar of a mesh may deliver requests past the proxy
    fix: >-
      if the Pod is outdated, run helm kagenti restart; otherwise keep that sidecar out of the Pod, or see
      docs/meshes.md for the meshes and modes that work

- code: paths-open
  name: PathsOpen
  reportedBy: [protection]
  severities: [info]
  meaning: >-
    The `openPaths` of the values or of its AgentRuntime, or the annotation `kagenti.io/inbound-bypass-paths`, open a
    path that is not in [the list of those that lower no grade](status.md#grades).
  protection:
    grade: partial
    cause: a path that is not for health, discovery or metrics needs no token
    fix: >-
      unless it is meant to be public, remove it from kagenti.io/inbound-bypass-paths, or from the openPaths of
      defaults.auth or its AgentRuntime

- code: dotted-paths-open
  name: DottedPathsOpen
  reportedBy: [protection]
  severities: [info]
  meaning: With `proxy-sidecar`, a path such as `/mcp/../healthz` reaches the app without a token.
  protection:
    grade: partial
    cause: with the proxy-sidecar profile, a path such as /mcp/../healthz reaches the app without a token
    fix: use the builtin profile, unless the agent needs SPIRE

- code: keys-never-refreshed
  name: KeysNeverRefreshed
  reportedBy: [protection]
  severities: [info]
  meaning: >-
    With `proxy-sidecar`, a withdrawn signing key stays trusted, and a new one is refused, until the Pod restarts.
  protection:
    grade: partial
    cause: >-
      with the proxy-sidecar profile, a key that the issuer has withdrawn stays trusted, and a new one is refused, until
      the Pod restarts
    fix: use the builtin profile, unless the agent needs SPIRE

- code: port-capture-unproved
  name: PortCaptureUnproved
  reportedBy: [protection]
  severities: [info]
  meaning: >-
    Under `capture: port`, only a probe can show that the app listens on loopback alone.
  protection:
    grade: partial
    cause: >-
      with capture: port, callers can bypass the proxy if the app ignores the HOST variable
    fix: >-
      check the app with helm kagenti status --probe, or use capture: iptables

- code: auth-unusable
  name: AuthUnusable
  reportedBy: [protection]
  severities: [error]
  meaning: It has Pods, and a new one would be refused because its AgentRuntime's auth is invalid, ignored or missing.
  protection:
    grade: unknown
    cause: >-
      the auth of its AgentRuntime is invalid, ignored or missing, so its Pods may let in callers who are to be kept out
    fix: see why with helm kagenti explain

- code: rules-loosened
  name: RulesLoosened
  reportedBy: [protection]
  severities: [warning, error]
  severityNote: warning in `preview`, and error in `restart`.
  meaning: >-
    The rules are gone, or a new rule matches a token that no single earlier rule did. So merging two rules into one
    counts too. With the cluster as the issuer, having no rules is the same as allowing the ServiceAccounts of the
    namespace.
  protection:
    grade: full
    cause: its new rules allow a caller whom the earlier ones kept out
    fix: restore the rules, in its AgentRuntime or in defaults.auth.allow

- code: issuer-changed
  name: IssuerChanged
  reportedBy: [protection]
  severities: [warning]
  meaning: The proxy trusts another issuer, or takes its keys from another `jwksURL`. Only `preview` reports this.
  protection:
    grade: full
    cause: it accepts the tokens of another issuer
    fix: restore defaults.auth.issuer and jwksURL, or the namespace's ConfigMap authbridge-config

- code: path-opened
  name: PathOpened
  reportedBy: [protection]
  severities: [warning]
  meaning: >-
    Another path for health, discovery or metrics needs no token, an open path is opened to every method, or CORS
    preflights are let in. Only `preview` reports this.
  protection:
    grade: full
    cause: a request that needed a token no longer does
    fix: remove it from kagenti.io/inbound-bypass-paths, or from defaults.auth or its AgentRuntime

- code: mtls-weakened
  name: MTLSWeakened
  reportedBy: [protection]
  severities: [warning]
  meaning: The proxy no longer demands a client certificate. Only `preview` reports this.
  protection:
    grade: full
    cause: callers no longer need a client certificate
    fix: >-
      keep the proxy-sidecar profile with defaults.auth.mtls: strict

- code: audience-added
  name: AudienceAdded
  reportedBy: [protection]
  severities: [warning, error]
  severityNote: warning in `preview`, and error in `restart`.
  meaning: The proxy accepts another audience or public URL.
  protection:
    grade: full
    cause: it accepts tokens that were issued for another audience
    fix: remove that audience, from its AgentRuntime or from defaults.auth
