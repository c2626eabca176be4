# The codes of the plugin's findings, in the order of docs/checks.md.
# Entry in codes.go explains the fields. Run make generate after a change.

- code: unreadable-input
  name: UnreadableInput
  section: any-command
  reportedBy: [plugin]
  severities: [error]
  meaning: >-
    A file, or one document in it, cannot be read. The rest of the input is still checked, and the exit code is 2.
  fix: Correct the file at the line that the finding names.

- code: not-checked
  name: NotChecked
  section: any-command
  reportedBy: [plugin]
  severities: [skipped, warning, error]
  severityNote: >-
    skipped, which is never shown as a pass. It is a warning when `preview` [compares two
    states](gitops.md#compare-with-the-old-state), if it concerns an agent or our values. It is an error in `restart`,
    for a workload whose new Pod could not be tried.
  meaning: >-
    The plugin could not check something, so it does not know whether that is healthy. A read was forbidden or failed,
    no call to a webhook could be tried, the manifests do not show enough, a part of the input is remote, or a field of
    [Flux or Argo CD](gitops.md#flux-and-argo-cd) cannot be applied offline.
  fix: >-
    Run the command as a user with [the rights that it needs](doctor.md#rights), or add the missing objects to the
    input. To fail a pipeline on this code, pass `--fail-on skipped`.
  protection:
    grade: unknown
    cause: something that decides its protection could not be read
    fix: run this as a user who may read it; helm kagenti doctor names what could not be read
    meaning: Something could not be read.

- code: unknown-value
  name: UnknownValue
  section: values
  reportedBy: [plugin]
  severities: [error]
  meaning: >-
    The values have a key that the chart does not have, so the setting would not apply. For a key that the chart has
    removed, the finding links to the [changelog](changelog.md#upgrade-from-classic).
  fix: Correct the key's spelling or indentation. For an umbrella chart's values, pass `--values-key KEY`.

- code: invalid-value
  name: InvalidValue
  section: values
  reportedBy: [plugin]
  severities: [error]
  meaning: >-
    A value has the wrong type, form or range. The code also covers the retired profile `classic`, an image of
    AuthBridge in `defaults.images.proxy`, and an image that is not AuthBridge's proxy in
    `defaults.images.authbridgeProxy`.
  fix: Change the value as the finding says. [Values](values.md) lists every key.

- code: invalid-config
  name: InvalidConfig
  section: values
  reportedBy: [plugin]
  severities: [error]
  meaning: >-
    The webhook server would reject this configuration and fail to start, for example because [the
    profile](profiles.md#choose-a-profile) cannot honour a setting. `doctor` also checks the live ConfigMaps. While one
    of those is invalid, running replicas keep their last good configuration, and a new replica starts only if it was
    rolled out with a valid one. While one is missing, no new replica starts.
  fix: >-
    Correct the value that the finding names, or roll the release back. If someone edited the ConfigMap, [apply the
    chart again](#the-install).

- code: render-failed
  name: RenderFailed
  section: values
  reportedBy: [plugin]
  severities: [error]
  meaning: A template of the chart fails with these values, so Helm cannot install or upgrade the release.
  fix: Correct the value that the error names.

- code: certificate-source-conflict
  name: CertificateConflict
  section: values
  reportedBy: [plugin]
  severities: [error]
  meaning: The values set two sources for the webhook's serving certificate, and the chart can use only one.
  fix: Keep one [certificate source](certificates.md), such as `certManager.enabled` or `tls.existingSecret`.

- code: certificate-source-incomplete
  name: CertificateIncomplete
  section: values
  reportedBy: [plugin]
  severities: [error, warning]
  severityNote: error without an issuer, warning without `caBundle`.
  meaning: >-
    The certificate source lacks a setting. Either no cert-manager issuer is named, or you bring your own Secret and
    nothing fills in `caBundle`, which tells the API server which CA to trust.
  fix: >-
    Set `certManager.issuer.name`. For your own Secret, set `tls.caBundle`, or add your CA injector's annotation to
    `webhook.annotations`.

- code: port-clash
  name: PortClash
  section: values
  reportedBy: [plugin]
  severities: [error]
  meaning: Two of the webhook server's listeners have the same port, so the server cannot start.
  fix: Give `webhook.port`, `metrics.port` and `healthPort` different values.

- code: host-port-clash
  name: HostPortClash
  section: values
  reportedBy: [plugin]
  severities: [error]
  meaning: With `hostNetwork`, the webhook server would listen on a port that the kubelet or kube-proxy already uses.
  fix: Choose a port that is free on the nodes, such as 10260.

- code: budget-blocks-drains
  name: BudgetBlocksDrains
  section: values
  reportedBy: [plugin]
  severities: [error]
  meaning: The PodDisruptionBudget allows no replica to be evicted, so node drains hang.
  fix: >-
    Set only `podDisruptionBudget.maxUnavailable: 1`, or raise `replicaCount`.

- code: no-replicas
  name: NoReplicas
  section: values
  reportedBy: [plugin]
  severities: [error]
  meaning: The webhook is registered with no replicas and no URL, so nothing answers the API server's calls.
  fix: >-
    Set `replicaCount` to 2 or more, set `webhook.url`, or set `webhook.enabled: false`.

- code: fails-open
  name: FailsOpen
  section: values
  reportedBy: [plugin]
  severities: [warning]
  meaning: >-
    With `webhook.failurePolicy: Ignore`, agents start unprotected while the webhook is down, unless the
    [guard](guard.md) denies them.
  fix: >-
    Set `webhook.failurePolicy: Fail`, or `guard.enabled: true`.

- code: floating-image-tag
  name: FloatingImageTag
  section: values
  reportedBy: [plugin]
  severities: [warning]
  meaning: >-
    An image's tag is `latest`, a channel, or a version without its patch number. Such a tag can move, so Pods may run
    different builds.
  fix: Pin a full version or a digest.

- code: earlier-image
  name: EarlierImage
  section: values
  reportedBy: [plugin]
  severities: [warning]
  meaning: >-
    `image.repository` or `defaults.images.proxy` names the image of [the earlier webhook](migration.md), which has
    neither this chart's server nor its proxy.
  fix: Name [an image built from this project](install.md#the-image).

- code: image-of-other-line
  name: ImageOfOtherLine
  section: values
  reportedBy: [plugin]
  severities: [error]
  meaning: >-
    With `proxy-sidecar`, `defaults.images.authbridgeProxy` is from a version of AuthBridge that the chart does not
    support: one before v0.6, or an envoy-sidecar image.
  fix: Use the chart's default image or a copy of it.

- code: pull-secrets-missing
  name: PullSecretsMissing
  section: values
  reportedBy: [plugin]
  severities: [warning]
  meaning: >-
    The server pulls its image with `imagePullSecrets`. Agent Pods pull [the same image](install.md#the-image) for their
    sidecars, and the values name no Secret for them.
  fix: >-
    Copy the pull Secret into each agent namespace, and name it in `defaults.images.pullSecrets`. If the agents or their
    ServiceAccounts have such a Secret already, pass `--ignore pull-secrets-missing`.

- code: issuer-missing
  name: IssuerMissing
  section: values
  reportedBy: [plugin]
  severities: [warning]
  meaning: >-
    `defaults.auth.issuer` is empty, and the values choose `proxy-sidecar` or `operatorCredentials`. Agents then start
    only in namespaces that have the ConfigMap `authbridge-config`. With other values, an empty issuer means [the
    cluster](proxy.md#the-issuer), and is not reported.
  fix: >-
    Set `defaults.auth.issuer` to the `iss` claim of your tokens, unless the platform creates that ConfigMap in each
    agent namespace.

- code: issuer-unlikely
  name: IssuerUnlikely
  section: values
  reportedBy: [plugin]
  severities: [warning]
  severityNote: warning. An issuer that is not a URL at all is [`invalid-value`](#invalid-value).
  meaning: >-
    `defaults.auth.issuer` looks wrong, and the proxy rejects every token whose `iss` claim is not exactly that text.
    The issuer is a Keycloak realm that ends in a slash, has a query, a fragment or a variable, has a path that is
    nearly Keycloak's, or is the URL of a discovery document or an endpoint. While `jwksURL` is empty, the code also
    covers two issuers whose signing keys the proxy would not find: one on loopback, and one other than Keycloak under
    `proxy-sidecar`, which has no discovery.
  fix: >-
    Copy the `iss` claim of a real token. If the keys would not be found, set `defaults.auth.jwksURL` and
    `defaults.auth.tokenURL` to addresses that Pods can reach.

- code: bypass-all
  name: BypassAll
  section: values
  reportedBy: [plugin]
  severities: [warning]
  meaning: >-
    `defaults.auth.openPaths` matches `/`, or every path directly under it, so anyone may send those a GET without a
    token.
  fix: List only the [paths that are public](proxy.md#open-paths).
  protection:
    grade: partial
    cause: an open path matches / or every path directly under it, so those requests need no token
    fix: >-
      list only the public paths in kagenti.io/inbound-bypass-paths and in the openPaths of defaults.auth or its
      AgentRuntime
    meaning: A path that needs no token matches `/`, or every path directly under it, as `/*` does.

- code: rules-lifted
  name: RulesLifted
  section: values
  reportedBy: [plugin]
  severities: [warning]
  meaning: >-
    An override has `auth.allow: []`. In the values that means no rules, so it lifts those of the defaults and of
    earlier overrides, and every valid token gets in.
  fix: >-
    Remove the key to keep those rules. To admit nobody, write `allow: []` in an [AgentRuntime](agentruntime.md#rules).

- code: endpoint-without-scheme
  name: EndpointWithoutScheme
  section: values
  reportedBy: [plugin, warning]
  severities: [warning]
  meaning: >-
    An OTLP endpoint for traces has no scheme, so exporters may reject it. `validate` checks `defaults.trace` and the
    add-ons, and [the webhook](reason-codes.md#endpoint-without-scheme) also checks AgentRuntimes and containers.
  fix: Start the endpoint with `http://` or `https://`.
  also:
    section: warnings
    meaning: >-
      The OTLP endpoint from the values, the AgentRuntime or the container has no scheme, so exporters may reject it.
    fix: Start the endpoint with `http://` or `https://`.

- code: no-effect
  name: NoEffect
  section: values
  reportedBy: [plugin]
  severities: [warning, info, error]
  severityNote: >-
    info or warning. It is an error if a key that is set twice loses any of the `auth` in `defaults` or in an override.
  meaning: >-
    A key is set and changes nothing. It is cancelled by another value, belongs to a profile that the values do not use,
    or is set twice in the file. The code also covers the webhook's labels and annotations on a Namespace, because it
    reads them only from Pods.
  fix: Remove the key, or change the value that cancels it. Merge a key that is set twice.

- code: ca-bundle-missing
  name: BundleMissing
  section: certificates
  reportedBy: [plugin]
  severities: [error, info]
  severityNote: error. It is info if the webhook can never be called.
  meaning: >-
    A webhook behind a Service has no `caBundle`, so the API server cannot trust it. A webhook with a URL may leave the
    field out and rely on the system's root CAs.
  fix: >-
    If a controller writes the field, as cert-manager's cainjector and this chart's server do, get that controller
    running. Otherwise put the server's CA in `caBundle` with the command in the finding.

- code: ca-bundle-invalid
  name: BundleInvalid
  section: certificates
  reportedBy: [plugin]
  severities: [error, warning, info]
  severityNote: error. It is a warning in a manifest, and info if the webhook can never be called.
  meaning: >-
    `caBundle` holds no PEM certificate, so the API server cannot trust the webhook.
  fix: Restore the field as for [`ca-bundle-missing`](#ca-bundle-missing).

- code: ca-bundle-expired
  name: BundleExpired
  section: certificates
  reportedBy: [plugin]
  severities: [error, warning, info]
  severityNote: error. It is a warning in a manifest, and info if the webhook can never be called.
  meaning: >-
    No CA in `caBundle` is valid now, so the API server cannot trust the webhook. An expired CA beside a valid one is
    fine.
  fix: >-
    Issue a new CA and certificate, and put that CA in `caBundle`. If the CA is not valid yet, compare the clocks
    instead.

- code: ca-bundle-expiring
  name: BundleExpiring
  section: certificates
  reportedBy: [plugin]
  severities: [warning, info]
  severityNote: warning. It is info if the webhook can never be called.
  stage: risk
  meaning: >-
    The CA in use expires soon, and `caBundle` holds no newer one. `--warn-within` sets how soon, and is 30 days by
    default.
  fix: Issue a new CA, add it to `caBundle`, and then switch the server to it.

- code: ca-bundle-stale
  name: BundleStale
  section: certificates
  reportedBy: [plugin]
  severities: [error, warning, info]
  severityNote: >-
    error. It is a warning for a URL that has no `caBundle` and no publicly trusted certificate. It is info if the
    webhook can never be called.
  meaning: >-
    `caBundle` does not verify the certificate that a replica serves, so calls to that replica fail.
  fix: >-
    If the other replicas are trusted, delete that replica's Pod. Otherwise restore the field as for
    [`ca-bundle-missing`](#ca-bundle-missing).

- code: serving-cert-name-mismatch
  name: ServingNameMismatch
  section: certificates
  reportedBy: [plugin]
  severities: [error, info]
  severityNote: error. It is info if the webhook can never be called.
  meaning: >-
    The server's certificate is not for the name that the API server calls. That name is `SERVICE.NAMESPACE.svc`, or the
    host of the webhook's URL.
  fix: Issue a certificate with that name among its subject alternative names.

- code: serving-cert-expired
  name: ServingExpired
  section: certificates
  reportedBy: [plugin]
  severities: [error, info]
  severityNote: error. It is info if the webhook can never be called.
  meaning: The server's certificate has expired, or is not valid yet.
  fix: >-
    Renew it, and restart the server if it does not reload certificates. If the certificate is not valid yet, a clock is
    probably wrong: compare those of the issuer, the API server and your machine.

- code: serving-cert-expiring
  name: ServingExpiring
  section: certificates
  reportedBy: [plugin]
  severities: [warning, info]
  severityNote: warning. It is info if the webhook can never be called.
  stage: risk
  meaning: The server's certificate expires soon, and calls will fail from then on.
  fix: Renew it, and restart the server if it does not reload certificates.

- code: serving-cert-unchecked
  name: ServingUnchecked
  section: certificates
  reportedBy: [plugin]
  severities: [skipped]
  meaning: The plugin could not see the server's certificate, either in a TLS handshake or in a Secret.
  fix: >-
    Run the command again while the server is up, as a user who may port-forward to its Pods, or from a machine that can
    reach its URL.

- code: self-deadlock
  name: SelfDeadlock
  section: webhooks
  reportedBy: [plugin]
  severities: [error, warning]
  severityNote: >-
    error. It is a warning when the answer depends on a label, a permission or a setting that the plugin cannot see.
  stage: risk
  meaning: >-
    The webhook fails closed on [a request that its own Pods need](plugin.md#requests-that-the-control-plane-needs), or
    on changes to its own workload. Once all of its Pods are down, no new one takes calls, or nobody can repair the
    workload.
  fix: >-
    Exclude the webhook's own namespace in its `namespaceSelector`. An `objectSelector` is not always enough, because a
    Binding or a token request does not have the Pod's labels. Controllers retry with a growing delay, so the webhook
    can take several minutes to come back.

- code: mutual-deadlock
  name: MutualDeadlock
  section: webhooks
  reportedBy: [plugin]
  severities: [error]
  stage: risk
  meaning: >-
    Two or more webhooks fail closed on requests that each other's Pods need. If they are down at the same time, none of
    them can start again.
  fix: In each webhook's `namespaceSelector`, exclude the namespace of the other.

- code: intercepts-system-namespace
  name: InterceptsSystem
  section: webhooks
  reportedBy: [plugin]
  severities: [error, info, warning]
  severityNote: >-
    error, or info if the webhook fails open. It is a warning if the webhook fails closed and the plugin cannot tell
    whether its selectors or conditions exclude those requests.
  stage: risk
  meaning: >-
    The webhook is called for requests that ordinary Pods or workloads in `kube-system` need. If it fails closed, DNS
    and network Pods cannot start or be changed while it is down.
  fix: Exclude `kube-system` in its `namespaceSelector`.

- code: intercepts-leases
  name: InterceptsLeases
  section: webhooks
  reportedBy: [plugin]
  severities: [error, info, warning]
  severityNote: >-
    error, or info if the webhook fails open in time. It is a warning if the plugin cannot tell whether its selectors or
    conditions exclude those requests, or if several webhooks are too slow only together.
  stage: risk
  meaning: >-
    The webhook is called for Leases, which carry node heartbeats and leader election. If it fails closed, nodes go
    `NotReady` and controllers lose their leader while it is down. The same happens while it hangs if it fails open
    [after the client has given up](plugin.md#requests-that-the-control-plane-needs).
  fix: >-
    Take Leases out of its rules, or exclude `kube-system` and `kube-node-lease` in its `namespaceSelector`.

- code: intercepts-nodes
  name: InterceptsNodes
  section: webhooks
  reportedBy: [plugin]
  severities: [error, info, warning]
  severityNote: >-
    error, or info if the webhook fails open in time. It is a warning if the plugin cannot tell whether its selectors or
    conditions exclude those requests, or if several webhooks are too slow only together.
  stage: risk
  meaning: >-
    The webhook is called when a Node registers, reports its status or loses its `not-ready` taint. If it fails closed,
    nodes cannot join or report while it is down. Nor can they report while it hangs, if it fails open only after 10
    seconds or more.
  fix: >-
    Take Nodes out of its rules, or set `failurePolicy: Ignore` and a `timeoutSeconds` under 10.

- code: intercepts-token-reviews
  name: InterceptsTokenReviews
  section: webhooks
  reportedBy: [plugin]
  severities: [error, info, warning]
  severityNote: >-
    error, or info if the webhook fails open. It is a warning if the webhook fails closed and the plugin cannot tell
    whether its selectors or conditions exclude those requests.
  stage: risk
  meaning: >-
    The webhook is called for token or access reviews, which happens on Kubernetes before 1.37. If it fails closed,
    kubelets and aggregated APIs cannot check their callers while it is down.
  fix: >-
    Take those reviews out of its rules, or set `failurePolicy: Ignore`.

- code: match-condition-fails
  name: ConditionFails
  section: webhooks
  reportedBy: [plugin]
  severities: [error, warning]
  severityNote: >-
    error if the webhook fails closed, and the condition fails for the Pod of a Deployment or for a new object of a
    common kind. It is a warning otherwise, and if objects must opt in with a label.
  meaning: >-
    One of the webhook's `matchConditions` ends in an error for an ordinary object, as when it reads a label that the
    object lacks. The API server then rejects the request with an error that names no webhook, or skips the webhook if
    it fails open. The plugin tries the metadata of any kind and the spec of a Pod, and does not judge a webhook whose
    conditions read other fields.
  fix: >-
    Allow for what is absent, as in `object.metadata.?labels[?"team"].orValue("") != "a"`. For labels and annotations,
    the finding has the rewritten condition.

- code: wildcard-rules
  name: WildcardRules
  section: webhooks
  reportedBy: [plugin]
  severities: [warning, info]
  severityNote: warning, or info if the webhook fails open or objects must opt in to it.
  stage: risk
  meaning: >-
    The webhook's rules cover every core resource, including Events and Secrets, so its outage affects the whole
    cluster.
  fix: List only the resources that the webhook needs.

- code: service-missing
  name: ServiceMissing
  section: webhooks
  reportedBy: [plugin]
  severities: [error, warning, info]
  severityNote: error, or warning if the webhook fails open. It is info if the webhook can never be called.
  stage: server-down
  meaning: >-
    The webhook's Service does not exist, so every call fails. An uninstall that leaves the webhook configuration behind
    has this effect.
  fix: >-
    Install the server again. If it was removed for good, delete the leftover webhook configuration or APIService. Never
    delete a CRD for this, because that deletes its objects.

- code: service-port-mismatch
  name: ServicePortMismatch
  section: webhooks
  reportedBy: [plugin]
  severities: [error, warning, info]
  severityNote: >-
    error. It is a warning if the webhook fails open, or if the server is not this chart's and its Pods do not declare
    the target port. It is info if the webhook can never be called.
  stage: server-down
  meaning: >-
    The Service lacks the port that the webhook names, or its `targetPort` does not lead to the server. Every call fails
    once the API server needs a new connection, so the failures may come and go at first. A Pod need not declare a port
    that the Service names by number. For this chart's server, the target is therefore compared with the flag
    `--webhook-bind-address`. For another server, a port that its Pods do not declare is reported only if no ready Pod
    answers a TLS handshake there.
  fix: >-
    Make `clientConfig.service.port` one of the Service's ports, and `targetPort` the port on which the server listens.
    For this chart, [apply it again](#the-install).

- code: no-ready-endpoints
  name: NoReadyEndpoints
  section: webhooks
  reportedBy: [plugin]
  severities: [error, warning, info]
  severityNote: error, or warning if the webhook fails open. It is info if the webhook can never be called.
  stage: server-down
  meaning: No replica behind the webhook's Service is ready, so every call fails.
  fix: Find out why with `kubectl describe pods -n NAMESPACE -l SELECTOR`, and get the Pods running.

- code: service-selects-other-pods
  name: SelectorTooWide
  section: webhooks
  reportedBy: [plugin]
  severities: [warning, error, info]
  severityNote: >-
    warning. It is an error if the webhook fails closed and the API server has counted failed calls to it, and info if
    it can never be called.
  meaning: >-
    The webhook's Service selects some Pods that declare its target port and some that do not. The latter probably run
    another program, so the calls that reach them fail.
  fix: Add a label that only the webhook's Pods have to the Service's selector.

- code: network-policy-blocks
  name: BlockedByPolicy
  section: webhooks
  reportedBy: [plugin]
  severities: [warning, error, info]
  severityNote: >-
    warning. It is an error if the webhook fails closed and the API server has counted failed calls to it, and info if
    it can never be called.
  meaning: >-
    NetworkPolicies isolate the webhook's Pods, so the API server probably cannot reach them. No policy opens the port
    to everyone, to a range of addresses, or to `kube-system`. The plugin does not read a network plugin's own kinds of
    policy.
  fix: Add a NetworkPolicy that allows the API server to reach that port.

- code: calls-failing
  name: CallsFailing
  section: webhooks
  reportedBy: [plugin]
  severities: [error, warning, info]
  severityNote: error, warning or info, [depending on when the calls failed](doctor.md#what-it-tries).
  stage: symptom
  meaning: >-
    The API server's metrics show failed calls to the webhook, or its URL refuses connections. Only `doctor` reports
    this.
  fix: Find the cause in the log of the webhook's server, or in the API server's log.

- code: api-unavailable
  name: APIUnavailable
  section: webhooks
  reportedBy: [plugin]
  severities: [error]
  stage: symptom
  meaning: >-
    An APIService is not `Available`, or a conversion webhook blocks the deletion of a namespace, and no other finding
    gives the cause.
  fix: >-
    Repair the server, starting from the error that the finding quotes. If an aggregated API was removed for good,
    delete its APIService.

- code: single-replica
  name: SingleReplica
  section: webhooks
  reportedBy: [plugin]
  severities: [warning, info]
  severityNote: warning if the webhook covers Pods, otherwise info.
  stage: risk
  meaning: >-
    The webhook fails closed and has one replica, so requests are rejected whenever that replica restarts. `validate`
    reports this for `replicaCount: 1`.
  fix: Run at least two replicas.

- code: mutates-workloads
  name: MutatesWorkloads
  section: webhooks
  reportedBy: [plugin]
  severities: [warning, info]
  severityNote: warning, or info for a wildcard rule.
  stage: risk
  meaning: >-
    The webhook may change workloads such as Deployments, which then differ from Git. Argo CD and Flux report that as
    drift.
  fix: Have the webhook change Pods instead, or tell Argo CD or Flux to ignore those fields.

- code: mutates-pod-updates
  name: MutatesPodUpdates
  section: webhooks
  reportedBy: [plugin]
  severities: [warning, info]
  severityNote: warning, or info for a wildcard rule and for a webhook that is not called for new Pods.
  stage: risk
  meaning: >-
    A mutating webhook is called when a Pod is updated. If it then changes an immutable field, the API server rejects
    the update, even with `failurePolicy: Ignore`. Finalizers cannot be removed, so Pods stay in `Terminating` and Jobs
    never finish. It usually hits the Pods that are older than the webhook or its settings. The plugin cannot see what
    the webhook changes.
  fix: Drop `UPDATE` of `pods` from its rules, unless it changes only metadata or images on an update.

- code: reinvocation-never
  name: ReinvocationNever
  section: webhooks
  reportedBy: [plugin]
  severities: [warning, info]
  severityNote: warning, or info if a Pod must opt in to each of the webhooks.
  stage: risk
  meaning: >-
    The webhook changes Pods and is called only once, before another webhook that may add containers. It never sees
    those containers.
  fix: >-
    If its changes are safe to repeat, set `reinvocationPolicy: IfNeeded`.

- code: overlapping-injectors
  name: OverlappingInjectors
  section: webhooks
  reportedBy: [plugin]
  severities: [warning, info]
  severityNote: warning, or info if a Pod must opt in to each of the webhooks.
  stage: risk
  meaning: >-
    Two sidecar injectors select the same Pods. The plugin takes a webhook for an injector when its name or path
    contains "inject" or "sidecar".
  fix: If the sidecars are not meant to run together, narrow the selectors of one webhook.

- code: never-matches
  name: NeverMatches
  section: webhooks
  reportedBy: [plugin]
  severities: [warning, info]
  severityNote: warning, or info if the webhook looks switched off on purpose.
  stage: risk
  meaning: No request can match the webhook, for example because a selector contradicts itself.
  fix: Correct the selector, unless the webhook is meant to be off.

- code: wrong-namespace-excluded
  name: WrongNamespaceExcluded
  section: webhooks
  reportedBy: [plugin]
  severities: [error, warning]
  severityNote: error, or warning if only system namespaces are left out.
  meaning: >-
    The `namespaceSelector` of this chart's webhook leaves out another namespace than the one in which its server runs,
    so agents in that namespace start unprotected. It happens when the chart is rendered for one namespace and then
    moved, as by Kustomize's `helmCharts` with only a top-level `namespace`.
  fix: >-
    Set `namespace` in the entry under `helmCharts` too, or set the value `namespaceOverride`. Then restart the agents
    that started unprotected.

- code: long-timeout
  name: LongTimeout
  section: webhooks
  reportedBy: [plugin]
  severities: [warning, info]
  severityNote: warning if the webhook covers Pods, otherwise info.
  stage: risk
  meaning: >-
    The webhook's timeout is over 10 seconds. When it hangs, it uses up much of the 34 seconds that the API server
    allows a request for all webhooks together.
  fix: Set `timeoutSeconds` to 10 or less.

- code: slow-chain
  name: SlowChain
  section: webhooks
  reportedBy: [plugin]
  severities: [warning, info]
  severityNote: warning if the webhooks that fail open reach 34 seconds by themselves, otherwise info.
  stage: risk
  meaning: >-
    The timeouts of the webhooks that one Pod reaches add up to 34 seconds or more. After that time the API server
    rejects the Pod, even if every webhook fails open. Validating webhooks run in parallel, so only the slowest counts.
    A second call to the same webhook is not counted. The finding lists only the webhooks whose timeouts must fall.
  fix: >-
    Lower their `timeoutSeconds`, so that all of a Pod's webhooks come to 30 in total. The printed command leaves up to
    10 seconds to each webhook of this chart.

- code: review-versions
  name: ReviewVersions
  section: webhooks
  reportedBy: [plugin]
  severities: [warning, error]
  severityNote: warning, or error if `v1beta1` is missing too.
  stage: risk
  meaning: >-
    The webhook's `admissionReviewVersions` lacks `v1`. The only other version that the API server can send is the
    deprecated `v1beta1`.
  fix: Once the server supports `v1`, list that first.

- code: removed-api
  name: RemovedAPI
  section: webhooks
  reportedBy: [plugin]
  severities: [error]
  meaning: The webhook configuration uses `admissionregistration.k8s.io/v1beta1`, which Kubernetes 1.22 removed.
  fix: >-
    Use `admissionregistration.k8s.io/v1`. Set `sideEffects` and `admissionReviewVersions`, and also `failurePolicy`,
    whose default differs.

- code: side-effects
  name: SideEffects
  section: webhooks
  reportedBy: [plugin]
  severities: [error, info]
  severityNote: error. It is info if the webhook can never be called.
  stage: risk
  meaning: The webhook's `sideEffects` is missing, or has a value that makes dry runs fail, including `kubectl diff`.
  fix: Set it to `None` or `NoneOnDryRun`, if that is true of the server.

- code: insecure-url
  name: InsecureURL
  section: webhooks
  reportedBy: [plugin]
  severities: [error]
  meaning: The webhook's URL is not HTTPS, which the API server requires.
  fix: Serve the webhook over TLS, and use an `https://` URL.

- code: invalid-webhook
  name: InvalidWebhook
  section: webhooks
  reportedBy: [plugin]
  severities: [error]
  meaning: >-
    The API server would reject the webhook configuration because of a selector, a match condition or another field.
  fix: Correct the field that the finding names.

- code: not-installed
  name: NotInstalled
  section: the-install
  reportedBy: [plugin]
  severities: [info]
  meaning: The chart is not installed, so the doctor runs a pre-install check with the default values.
  fix: >-
    [Install the chart](install.md) once the doctor shows no error.

- code: release-state
  name: ReleaseState
  section: the-install
  reportedBy: [plugin]
  severities: [error, info]
  severityNote: error. It is info when Helm has no record of the install, as when Argo CD or kubectl applied the chart.
  meaning: The latest revision of the Helm release has failed or is still pending.
  fix: >-
    Unless Helm is still running, run `helm rollback RELEASE REVISION -n NAMESPACE` with the last revision that worked.
    The finding gives that number if Helm still records one as deployed, and `helm history` lists them all. If the first
    install failed, uninstall it and install again. If Helm 4 reports a conflict, [run it again with
    `--force-conflicts`](troubleshooting.md#upgrade-failed-conflict).

- code: version-mismatch
  name: VersionMismatch
  section: the-install
  reportedBy: [plugin]
  severities: [error]
  meaning: >-
    The release is of another version than the plugin, and the plugin cannot read its ConfigMaps. That is so for every
    release before 0.3.0. The server may be healthy, but the plugin cannot predict what it injects.
  fix: Use the plugin that came with the release, or upgrade the release as the [changelog](changelog.md) says.

- code: webhook-missing
  name: WebhookMissing
  section: the-install
  reportedBy: [plugin]
  severities: [error]
  stage: server-down
  meaning: >-
    The chart's MutatingWebhookConfiguration does not exist, or lacks the second webhook that `rossoctl.enabled` needs.
    Agent Pods start without the proxy, or the [guard](guard.md) denies them.
  fix: >-
    Set `webhook.enabled: true`, and apply the chart again. If the guard denies agent Pods meanwhile, the finding has
    the command that turns it off.

- code: injection-disabled
  name: InjectionDisabled
  section: the-install
  reportedBy: [plugin, skip]
  severities: [warning]
  meaning: >-
    `featureGates.globalEnabled` is false, so no new Pod gets sidecars.
  fix: Set it to true. Then run `helm kagenti restart -A` to replace the Pods that started without sidecars.
  also:
    section: skips
    meaning: >-
      `featureGates.globalEnabled` is false, so injection is off for the whole cluster.
    fix: Set it to true.
  protection:
    grade: none

- code: other-injector
  name: OtherInjector
  section: the-install
  reportedBy: [plugin]
  severities: [error, warning, info]
  severityNote: >-
    error, or warning before the install. It is info for Rossoctl's operator while `rossoctl.enabled` is off and no
    agent has both type labels.
  meaning: >-
    Another webhook injects AuthBridge into the same Pods. It is the earlier webhook, the injector of the platform's
    operator, or a second release of this chart. The order of the calls then decides whose settings a Pod gets, or
    whether the Pod is refused.
  fix: >-
    [Turn off the operator's injector](doctor.md#the-operators-injector), [upgrade the earlier webhook in
    place](migration.md), or give each release its own namespaces with `webhook.namespaceSelector`.

- code: crd-missing
  name: CRDMissing
  section: the-install
  reportedBy: [plugin]
  severities: [warning]
  meaning: >-
    The cluster has no AgentRuntime CRD, so agents cannot be configured with [AgentRuntimes](agentruntime.md) and get
    the defaults.
  fix: >-
    Install kagenti-operator, or set `crds.install: true` and apply the chart again.

- code: crd-unprotected
  name: CRDUnprotected
  section: the-install
  reportedBy: [plugin]
  severities: [error]
  stage: risk
  meaning: >-
    The AgentRuntime CRD has lost its `helm.sh/resource-policy` annotation, so Helm could [delete
    it](install.md#the-crd) together with every AgentRuntime.
  fix: Run `kubectl annotate crd agentruntimes.agent.kagenti.dev helm.sh/resource-policy=keep --overwrite`.

- code: crd-version-not-served
  name: CRDVersionNotServed
  section: the-install
  reportedBy: [plugin]
  severities: [error]
  meaning: >-
    An AgentRuntime CRD does not serve `v1alpha1`. The webhook server reads only that version, so it cannot tell which
    rules an agent has, and refuses new agents' Pods with
    [`agent-runtimes-unknown`](reason-codes.md#agent-runtimes-unknown).
  fix: >-
    List `v1alpha1` in the CRD's `spec.versions` with `served: true`, or install a version of the operator whose CRD
    does.

- code: crd-drops-auth
  name: CRDDropsAuth
  section: the-install
  reportedBy: [plugin]
  severities: [error, warning, info]
  severityNote: >-
    error if an AgentRuntime has auth, if `kubectl apply` has recorded auth in one, or if an agent has
    `kagenti.io/require-auth`. Otherwise it is a warning, because a dropped field leaves no trace, or info while there
    is no AgentRuntime.
  meaning: >-
    The schema of an AgentRuntime CRD makes the API server drop `spec.auth`, a field under it, or a misspelt or blank
    field that should refuse the Pod. An agent can then start without its rules. The doctor checks the CRD of each API
    group that the server reads.
  fix: >-
    If the CRD is the release's, apply the chart again. If it is someone else's, run the command in the finding, which
    makes the CRD keep all of `spec.auth` and leaves its validation to the webhook. An upgrade by the owner undoes that
    patch. Then apply the AgentRuntimes again.

- code: replicas-down
  name: ReplicasDown
  section: the-install
  reportedBy: [plugin]
  severities: [error, warning]
  severityNote: error if no replica is ready, warning if some are.
  stage: server-down
  meaning: Replicas of the webhook server are not ready. With none ready, no agent Pod can be injected.
  fix: >-
    The finding says why, such as an image that cannot be pulled. For more, run `kubectl describe pod -n NAMESPACE POD`.

- code: rbac-missing
  name: RBACMissing
  section: the-install
  reportedBy: [plugin]
  severities: [error]
  meaning: >-
    The webhook server's ServiceAccount lacks a permission that the server needs. If it may not list and watch
    AgentRuntimes, it refuses new agents' Pods with [`agent-runtimes-unknown`](reason-codes.md#agent-runtimes-unknown).
  fix: >-
    Grant the permission that the finding names. With `rbac.create: true`, apply the chart again.

- code: cluster-too-old
  name: ClusterTooOld
  section: the-install
  reportedBy: [plugin]
  severities: [error]
  meaning: The cluster runs a Kubernetes version before 1.29, which the chart does not support.
  fix: Upgrade the cluster.

- code: node-too-old
  name: NodeTooOld
  section: the-install
  reportedBy: [plugin]
  severities: [error]
  meaning: >-
    A node's kubelet is too old for native sidecars. It waits for them to finish like any init container, so agents
    never start there.
  fix: >-
    Upgrade the node to 1.29 or later, or set `defaults.nativeSidecars: false`.

- code: canary-failed
  name: DryRunFailed
  section: the-install
  reportedBy: [plugin]
  severities: [error]
  stage: symptom
  meaning: >-
    The doctor created a Pod as a server-side dry run, and the request failed. The API server could not use a webhook,
    or ran out of time, so real Pods fail in the same way.
  fix: Follow the finding, which names the webhook and turns the API server's error into a fix.

- code: canary-not-injected
  name: DryRunNotInjected
  section: the-install
  reportedBy: [plugin]
  severities: [error, warning]
  severityNote: error. It is a warning in a namespace that has no agent yet.
  stage: symptom
  meaning: >-
    The doctor created an agent Pod as a server-side dry run, and it came back without its sidecars. Real agents would
    start unprotected. Either the call failed under `failurePolicy: Ignore`, or a later webhook removed the sidecars.
  fix: >-
    Fix any finding about the webhook's server or certificate first. Then read the server's log, and check the later
    webhooks that the finding lists.

- code: config-not-live
  name: ConfigNotLive
  section: the-install
  reportedBy: [plugin]
  severities: [warning]
  meaning: The replica that answered the dry run does not use the configuration that is in the server's ConfigMaps.
  fix: Wait for the rollout to finish. If the finding stays, read the server's log.

- code: configmap-missing
  name: ConfigMapMissing
  section: agents
  reportedBy: [plugin]
  severities: [error, warning]
  severityNote: error. It is a warning in a namespace that has no agent yet.
  meaning: >-
    The sidecars need [a ConfigMap](install.md#agent-namespaces) that does not exist in the agent's namespace, so its
    Pods cannot start.
  fix: >-
    Set `defaults.auth.issuer`, so that the namespace needs no ConfigMap. Or add the namespace to the Kagenti platform's
    chart, or copy the ConfigMap from a namespace that works.

- code: secret-missing
  name: SecretMissing
  section: agents
  reportedBy: [plugin]
  severities: [error, warning]
  severityNote: error, or warning for an image pull Secret. It is a warning in a namespace that has no agent yet.
  meaning: The sidecars need a Secret that does not exist in the agent's namespace, so its Pods cannot start.
  fix: >-
    Create the Secret. If the platform's operator should create it, read the operator's log. The finding lists what
    commonly stops the operator.

- code: key-missing
  name: KeyMissing
  section: agents
  reportedBy: [plugin]
  severities: [error, warning]
  severityNote: error. It is a warning in a namespace that has no agent yet.
  meaning: A ConfigMap or a Secret lacks a key that the sidecars need, so the agent's Pods cannot start.
  fix: Add the key that the finding names.

- code: invalid-issuer
  name: InvalidIssuer
  section: agents
  reportedBy: [plugin]
  severities: [error, warning]
  severityNote: error. It is a warning in a namespace that has no agent yet.
  meaning: >-
    The ConfigMap `authbridge-config` has a malformed `ISSUER`, `KEYCLOAK_URL` or `KEYCLOAK_REALM`, so the proxy cannot
    check tokens. This applies when the values have no issuer, to agents that use `proxy-sidecar` or have client
    credentials.
  fix: Make the first two plain HTTP or HTTPS URLs and the realm a name, and restart the agents.

- code: csi-driver-missing
  name: CSIDriverMissing
  section: agents
  reportedBy: [plugin]
  severities: [error, warning]
  severityNote: error. It is a warning in a namespace that has no agent yet.
  meaning: >-
    The cluster lacks the CSI driver `csi.spiffe.io`, through which the sidecars reach SPIRE, so agents that use SPIRE
    cannot start.
  fix: Install SPIRE with its CSI driver, or turn SPIRE off with the values that the finding names.

- code: pod-security
  name: PodSecurity
  section: agents
  reportedBy: [plugin]
  severities: [error, warning]
  severityNote: error. It is a warning in a namespace that has no agent yet.
  meaning: >-
    The Pod Security level in the namespace's label rejects the agent's Pod once it has its sidecars. A rejection by a
    cluster-wide default level is reported as [`pods-rejected`](#pods-rejected).
  fix: >-
    Set `defaults.proxy.capture=port`, which needs no privileges but [protects less](profiles.md#the-two-captures). Or
    lower the level with `kubectl label namespace NAMESPACE pod-security.kubernetes.io/enforce=privileged --overwrite`.

- code: named-port-on-sidecar
  name: NamedPortOnSidecar
  section: agents
  reportedBy: [plugin]
  severities: [error]
  meaning: >-
    A Service names its `targetPort`, and `capture: port` moves that port to a native sidecar. Kubernetes before 1.33
    does not look for named ports there, so the Service's port has no endpoints.
  fix: >-
    Give `targetPort` as a number, or annotate the Pod template `kagenti.io/native-sidecars: "false"`.

- code: rossoctl-disabled
  name: RossoctlDisabled
  section: agents
  reportedBy: [plugin, skip]
  severities: [warning]
  meaning: >-
    The workload is not injected, because it uses only [the rossoctl names](beside-the-platform.md#the-rossoctl-names)
    and `rossoctl.enabled` is off. It has the label `rossoctl.io/type`, or an AgentRuntime of `agent.rossoctl.dev`.
  fix: >-
    Turn off the injector of Rossoctl's operator if it runs, and then set `rossoctl.enabled: true`.
  also:
    section: skips
    meaning: >-
      The Pod's only type label is `rossoctl.io/type`, which the webhook ignores while `rossoctl.enabled` is false.
    fix: >-
      Set `rossoctl.enabled: true`. See [the rossoctl names](beside-the-platform.md#the-rossoctl-names).
  protection:
    grade: none

- code: pods-not-injected
  name: PodsNotInjected
  section: agents
  reportedBy: [plugin]
  severities: [error]
  stage: symptom
  meaning: >-
    Existing Pods of an agent lack their sidecars, so nothing checks their callers' tokens. A webhook acts only when a
    Pod is created.
  fix: Once injection works, run `helm kagenti restart -n NAMESPACE`.
  protection:
    grade: none
    cause: one of its Pods runs without a working proxy
    fix: run helm kagenti restart
    meaning: A Pod started without its proxy, or has lost it.

- code: no-injector
  name: NoInjector
  section: agents
  reportedBy: [plugin]
  severities: [error, warning]
  severityNote: error if the chart was uninstalled after it injected the agents, warning if no agent was ever injected.
  meaning: The cluster has agents and nothing that injects them, so their next Pods start without the proxy.
  fix: Install the chart, and restart the agents whose Pods lack their sidecars.
  protection:
    grade: none
    cause: the webhook is not registered, so new Pods start without a proxy
    fix: set webhook.enabled to true, and upgrade the release
    meaning: The webhook is not registered.

- code: pods-rejected
  name: PodsRejected
  section: agents
  reportedBy: [plugin]
  severities: [error, warning]
  severityNote: >-
    error. It is a warning when only the extra Pod of a rolling update would exceed a quota, or when a dry run passes
    and the controller has yet to try again. `status` also gives it as a warning.
  stage: symptom
  meaning: >-
    The API server rejects a workload's Pods because of a ResourceQuota, a LimitRange, a policy, another webhook or a
    missing ServiceAccount. Quotas and policies apply to the injected sidecars too.
  fix: >-
    Follow the finding, which names the object that rejects the Pods. To try the Pod again as a dry run, run `helm
    kagenti explain KIND/NAME -n NAMESPACE`.
  protection:
    grade: none
    cause: it has no Pod, and a new one would be refused
    fix: see why with helm kagenti explain
    meaning: It has no Pod, and a new one would be refused.

- code: sidecar-failing
  name: SidecarFailing
  section: agents
  reportedBy: [plugin]
  severities: [error, warning]
  severityNote: error. It is a warning for an hour after the sidecar ran out of memory or ended a Job's Pod.
  stage: symptom
  meaning: A sidecar crashes, cannot pull its image, runs out of memory, or is not ready after 5 minutes.
  fix: >-
    Read its log with `kubectl logs -n NAMESPACE POD -c CONTAINER --previous`. Images and pull Secrets are set under
    `defaults.images`, and memory limits under `defaults.resources`.

- code: app-failing
  name: AppFailing
  section: agents
  reportedBy: [plugin]
  severities: [warning]
  stage: symptom
  meaning: >-
    A container of an agent Pod that is not one of the sidecars crashes, cannot pull its image, runs out of memory, or
    is not ready after 5 minutes.
  fix: Read its log or its events with the command in the finding.

- code: pod-stuck
  name: PodStuck
  section: agents
  reportedBy: [plugin]
  severities: [error, warning]
  severityNote: error. It is a warning during the first 5 minutes in which the Pod fits no node.
  stage: symptom
  meaning: >-
    An agent Pod cannot start, because it waits for a volume or its network, or fits no node. The sidecars' requests
    count towards the room that it needs.
  fix: Read its events with `kubectl describe pod -n NAMESPACE POD`.

- code: outside-mirror
  name: OutsideMirror
  section: agents
  reportedBy: [plugin, guard]
  severities: [error, warning]
  severityNote: error, or warning if the guard only warns or audits.
  meaning: >-
    The [guard](guard.md) would deny a Pod, because one of its images is not in your [registry mirror](mirror.md).
    `preview` reports this.
  fix: >-
    Set `defaults.mirror.scope: pod`, add a mirror rule for the image, or list it in `defaults.mirror.keep`.
  also:
    section: denials-by-the-guard
    meaning: An image or a GitRepository is outside your [mirror](mirror.md).
    fix: >-
      Name the image's copy in the mirror, as `helm kagenti images` lists it, or add the image to
      `defaults.mirror.keep`. For a repository, add a rule to `defaults.mirror.git.rules`.

- code: mislabelled
  name: Mislabelled
  section: agents
  reportedBy: [plugin]
  severities: [warning]
  meaning: >-
    A label or an annotation has no effect as it is written. `kagenti.io/type` or `rossoctl.io/type` is misspelt, is an
    annotation, or is on the workload instead of its Pod template, so the workload is not injected. The code also covers
    the webhook's other labels and annotations when they are only on the workload.
  fix: Correct the key, and put it in the Pod template's `metadata`.

- code: runtime-misspelt-field
  name: MisspeltField
  section: agents
  reportedBy: [plugin]
  severities: [warning, error]
  severityNote: warning, or error if `auth` thereby misses its workload.
  meaning: >-
    An AgentRuntime has a field that looks like a misspelling of a real one, has `auth` in the wrong place, or names
    another namespace in `targetRef`. That field has no effect. `preview` also reports an AgentRuntime whose
    `apiVersion` has the wrong group.
  fix: Rename or move the field as the finding suggests.

- code: pods-outdated
  name: PodsOutdated
  section: agents
  reportedBy: [plugin]
  severities: [warning]
  meaning: >-
    A new Pod would get [other sidecars or settings](status.md#outdated-pods) than the running Pods have, for example
    after a change of image. Pods that run the retired sidecars of the `classic` profile are always outdated.
  fix: See the changes with `helm kagenti status -n NAMESPACE`, and apply them with `helm kagenti restart -n NAMESPACE`.

- code: agent-excluded
  name: AgentExcluded
  section: agents
  reportedBy: [plugin]
  severities: [warning]
  meaning: >-
    A workload is labelled as an agent, but the webhook's selectors leave it out, so its Pods start without the proxy.
  fix: >-
    Label its namespace as the finding says, move the workload, or widen the selectors. If it should have no sidecars,
    label its Pod template `kagenti.io/inject: disabled`.
  protection:
    grade: none
    cause: the webhook's selectors leave it out
    fix: find the selector with helm kagenti explain, and widen it or move the workload
    meaning: The webhook's selectors leave it out, for example because its namespace is excluded.

- code: runtime-target-missing
  name: TargetMissing
  section: agents
  reportedBy: [plugin]
  severities: [warning, error]
  severityNote: warning, or error if the AgentRuntime has `spec.auth`.
  meaning: >-
    An AgentRuntime names a workload that does not exist, so it has no effect. In `preview`, the workload is not in the
    input.
  fix: Correct `apiVersion`, `kind` and `name` in its `targetRef`, or create the workload.

- code: runtime-target-unlabelled
  name: TargetUnlabelled
  section: agents
  reportedBy: [plugin]
  severities: [warning, error]
  severityNote: >-
    warning, or error if the AgentRuntime has `spec.auth`. `preview` assumes that an operator adds the label, and only
    warns about one with `spec.auth`. For a workload that requires auth it assumes only Rossoctl's operator, and
    otherwise reports [`auth-unenforced`](#auth-unenforced).
  meaning: An AgentRuntime names a workload whose Pods have no type label, so they are not injected.
  fix: >-
    Let the platform's operator label the workload, or add `kagenti.io/type` to its Pod template, with the
    AgentRuntime's `type`. Only Rossoctl's operator may add `rossoctl.io/type`.

- code: duplicate-agent-runtime
  name: DuplicateRuntime
  section: agents
  reportedBy: [plugin, warning]
  severities: [warning, error]
  severityNote: warning, or error if the AgentRuntime that is ignored has `spec.auth`.
  meaning: >-
    Several AgentRuntimes name the same workload, and only the oldest applies. `preview` also reports two documents with
    the same name and namespace, and takes the last, as a cluster does.
  fix: Merge their settings into the oldest, and delete the others.
  also:
    section: warnings
    meaning: >-
      Several AgentRuntimes name the same workload, and only the oldest applies. If another of them has `spec.auth`, the
      Pod is refused with [`auth-ignored`](#auth-ignored).
    fix: Delete all but one.

- code: rules-outdated
  name: RulesOutdated
  section: rules-and-routes
  reportedBy: [plugin]
  severities: [error]
  meaning: >-
    A running Pod enforces other [rules](agentruntime.md#rules) than those that apply now, or none, because a Pod keeps
    the rules with which it started. The code also covers a Pod that accepts an audience, or opens a path, that a new
    Pod would not. Audiences and paths are compared only if the plugin can read the server's configuration, and an
    AgentRuntime's rules always are.
  fix: >-
    Run `helm kagenti restart -n NAMESPACE`. If a new Pod would let more callers in, as after its AgentRuntime was
    deleted, restore the rules instead. If that change is meant, add `--allow-less-protection`.
  protection:
    grade: partial
    cause: a Pod started with earlier rules, audiences or open paths, and lets in callers whom a new Pod would keep out
    fix: run helm kagenti restart
    meaning: >-
      A Pod started with earlier rules, audiences or open paths, and lets in callers whom a new Pod would keep out. If a
      restart would let others in, the fix says so.

- code: auth-unenforced
  name: AuthUnenforced
  section: rules-and-routes
  reportedBy: [plugin]
  severities: [error]
  meaning: >-
    An AgentRuntime has `spec.auth` or a workload [requires auth](agentruntime.md#require-the-rules), and nothing
    enforces it. The workload gets no proxy, for example because it has no type label, it opts out or tools are not
    injected. Or the server does not read the AgentRuntime's API group.
  fix: >-
    Remove the cause that the finding names. If the workload is meant to be open, remove `spec.auth` and the annotation.

- code: auth-not-required
  name: AuthNotRequired
  section: rules-and-routes
  reportedBy: [plugin]
  severities: [warning]
  meaning: >-
    An AgentRuntime has rules, and its workload does not [require them](agentruntime.md#require-the-rules). A Pod that
    is created before the AgentRuntime, or after it is deleted, starts without them.
  fix: >-
    Annotate the Pod template `kagenti.io/require-auth: "true"`.

- code: runtime-duplicate-key
  name: DuplicateKey
  section: rules-and-routes
  reportedBy: [plugin]
  severities: [error]
  meaning: >-
    The manifest of an AgentRuntime has a key twice in one mapping of `spec.auth`, or has `spec` or `auth` twice. Only
    the last one reaches the webhook, which therefore cannot refuse it.
  fix: Merge the two. If they are meant as two rules or routes, start the second with a dash.

- code: invalid-routes
  name: InvalidRoutes
  section: rules-and-routes
  reportedBy: [plugin]
  severities: [error]
  meaning: >-
    The built-in proxy cannot read the namespace's ConfigMap `authproxy-routes`, so a new proxy does not start and a
    running one refuses routed calls. Or the ConfigMap has other keys and no `routes.yaml`, so its routes are ignored.
    The doctor uses the proxy's own parser, and checks only namespaces in which such a proxy can exchange tokens.
  fix: >-
    Correct the entry that the finding names. [Outbound calls](outbound.md) has the format. Running proxies read the
    ConfigMap again by themselves.

- code: route-caller-refused
  name: RouteCaller
  section: rules-and-routes
  reportedBy: [plugin]
  severities: [warning]
  meaning: >-
    A route names the Service of another agent, which trusts another issuer or has no rule that could allow this caller.
    A rule on claims, or on what only an issuer decides, is taken to match.
  fix: Add a rule for the caller to the target's AgentRuntime, or give both the same issuer.

- code: issuer-differs
  name: IssuerDiffers
  section: rules-and-routes
  reportedBy: [plugin]
  severities: [warning]
  meaning: >-
    The namespace's ConfigMap `authbridge-config` names one issuer, and agents in that namespace trust another. The
    platform's callers probably send tokens of the former, which those agents refuse.
  fix: >-
    Set `defaults.auth.issuer` to the issuer in the ConfigMap, for that namespace with an
    [override](rollout.md#overrides). If the ConfigMap is left over, delete it.

- code: route-audience-refused
  name: RouteAudience
  section: rules-and-routes
  reportedBy: [plugin]
  severities: [warning]
  meaning: >-
    A route of a built-in proxy names the Service of another agent, and asks for an audience that this agent does not
    accept, so its calls get 401 unless the issuer adds another audience. A route with a wildcard or `hostRegex` is not
    judged, and a target with client credentials only by a probe, which learns its client ID. Only targets in the
    namespaces or files that the command reads are seen.
  fix: >-
    Name one of the target's audiences in the route, or add the route's to `auth.inbound.audiences` in the target's
    AgentRuntime.

- code: route-target-missing
  name: RouteTargetMissing
  section: rules-and-routes
  reportedBy: [plugin]
  severities: [warning]
  meaning: >-
    A route of an AgentRuntime names a Service that its namespace does not have. If the name is misspelt, the calls to
    the real Service match no route, and get no token. Only a host that is one word or has `.svc` is judged, and only in
    a cluster.
  fix: Correct the route's host, or create the Service.

- code: unprotected
  name: Unprotected
  section: protection-and-restarts
  reportedBy: [plugin]
  severities: [info, warning]
  severityNote: info. It is a warning if a label turns only the proxy off, because the agent may still look injected.
  meaning: No proxy checks the tokens of an agent's callers. The message starts with the [reason](protection-reasons.md).
  fix: Run `helm kagenti status -n NAMESPACE`, which gives the fix for each reason.

- code: partly-protected
  name: PartlyProtected
  section: protection-and-restarts
  reportedBy: [plugin]
  severities: [info, warning]
  severityNote: info, or warning for `mesh-unchecked`.
  meaning: >-
    An agent has its proxy, but some requests can avoid a full token check. The message starts with the
    [reason](protection-reasons.md).
  fix: Run `helm kagenti status -n NAMESPACE`, which gives the fix for each reason.

- code: below-required
  name: BelowRequired
  section: protection-and-restarts
  reportedBy: [plugin]
  severities: [error]
  meaning: >-
    The protection of an agent or a tool is below the grade that `status --require` asks for, or the command found none
    at all.
  fix: Fix the reasons that `status` gives for each agent. If it found none, check `-n`, `-A` and `-l`.

- code: answers-without-token
  name: AnswersWithoutToken
  section: protection-and-restarts
  reportedBy: [plugin]
  severities: [error]
  meaning: >-
    `status --probe` sent a request without a token, and it reached the app.
  fix: Run `helm kagenti doctor --agent-namespace NAMESPACE`, and read the logs of the proxy and of proxy-init.
  protection:
    grade: none
    cause: a request without a token reached the app
    fix: run helm kagenti doctor --agent-namespace NAMESPACE, and read the logs of the proxy and of proxy-init
    meaning: A probe reached the app.

- code: moved-port-open
  name: MovedPortOpen
  section: protection-and-restarts
  reportedBy: [plugin]
  severities: [error]
  meaning: >-
    `status --probe` reached the app directly, without going through the proxy. With `capture: port`, the app is moved
    to another port and told through `HOST` to listen only on loopback. This app ignores `HOST`.
  fix: >-
    Make the app listen on `$HOST`, or annotate the Pod template `kagenti.io/capture: iptables`.
  protection:
    grade: partial
    cause: the app ignores the HOST variable, so anyone can call its port behind the proxy without a token
    fix: >-
      make it listen on $HOST, or annotate the Pod kagenti.io/capture: iptables
    meaning: A probe reached the app on its moved port.

- code: not-proved
  name: NotProved
  section: protection-and-restarts
  reportedBy: [plugin]
  severities: [warning]
  meaning: >-
    A probe could not confirm that each Pod keeps strangers out. It could not reach the proxy, the answer may
    be a mesh's or the app's own, a proxy has no signing keys, or there are more Pods or ports than it probes.
  fix: >-
    If the finding has a command, run it to read the cause from the proxy. Otherwise check that the agent has a ready
    Pod, that you may `get` `pods/proxy`, and that the API server can reach Pods. If a mesh keeps the API server out,
    call the port without a token from a Pod in the mesh. See [Prove it](status.md#prove-it).
  protection:
    grade: partial
    cause: the probe did not show that its proxy checks tokens
    fix: check that it has a ready Pod, that you may get pods/proxy, and that the API server can reach Pods
    meaning: A probe got no answer that proves anything, or a proxy has no signing keys.

- code: pod-edited
  name: PodEdited
  section: protection-and-restarts
  reportedBy: [plugin]
  severities: [error]
  meaning: >-
    Someone has changed the proxy's image, or its configuration in the annotation `kagenti.io/authbridge-config`, in a
    running Pod. Its proxy may no longer check tokens.
  fix: Replace the Pod. From Kubernetes 1.30, the chart's [policy for running Pods](guard.md) prevents such edits.
  protection:
    grade: unknown
    cause: someone has changed its proxy in a running Pod
    fix: run helm kagenti restart

- code: no-signing-keys
  name: NoSigningKeys
  section: protection-and-restarts
  reportedBy: [plugin]
  severities: [error]
  meaning: >-
    A built-in proxy has none of the issuer's signing keys, so it answers every caller with 503 and is not ready. The
    finding quotes the proxy's last error, such as a wrong issuer, a mistyped `jwksURL` or a private CA. Without a
    probe, it is reported 30 seconds after the proxy has started.
  fix: Correct the value that the proxy's error names, and run `helm kagenti restart`.

- code: keys-stale
  name: KeysStale
  section: protection-and-restarts
  reportedBy: [plugin]
  severities: [warning]
  meaning: >-
    A built-in proxy cannot refresh the issuer's signing keys. It keeps the last ones [for a limited time](proxy.md),
    and misses a new or a withdrawn key until then.
  fix: Remove the cause in the proxy's error.

- code: tokens-refused
  name: TokensRefused
  section: protection-and-restarts
  reportedBy: [plugin]
  severities: [error]
  meaning: >-
    A workload's proxies have been sent tokens and have accepted none, because of their issuer, signature, audience or
    start time. This is how an issuer shows that exists and is not the callers' own. Tokens from strangers alone have
    the same effect, until a rightful caller comes.
  fix: >-
    Check a caller's token with [`helm kagenti explain --token-file`](status.md#check-a-token), and correct the values
    or the caller.

- code: app-not-answering
  name: AppNotAnswering
  section: protection-and-restarts
  reportedBy: [plugin]
  severities: [error, warning]
  severityNote: error. It is a warning if the app answers on another of its ports.
  meaning: The app accepts no connection on a port that the proxy protects, so callers with a valid token get 502.
  fix: Read the app's log. Make it listen on that port, or declare the port on which it listens.

- code: exchange-failing
  name: ExchangeFailing
  section: protection-and-restarts
  reportedBy: [plugin]
  severities: [error]
  meaning: >-
    A proxy's last attempt to get a token for one of its routes failed, and not because of the caller's own token. The
    cause may be a rotated client secret, an audience that the issuer refuses, or an endpoint that is out of reach.
  fix: Follow the fix in the finding. The finding goes once a call on that route has got a new token.

- code: admits-nobody
  name: AdmitsNobody
  section: protection-and-restarts
  reportedBy: [plugin]
  severities: [info]
  meaning: >-
    The workload's rules are `allow: []`, so every caller gets 403.
  fix: If that is not meant, add a [rule](agentruntime.md#rules).

- code: token-refused
  name: TokenRefused
  section: protection-and-restarts
  reportedBy: [plugin]
  severities: [error]
  meaning: The proxy would refuse the token that was given to `explain --token-file`.
  fix: Follow the fix in the finding, which is for the first check that failed.

- code: protection-reduced
  name: ProtectionReduced
  section: protection-and-restarts
  reportedBy: [plugin]
  severities: [warning, error]
  severityNote: warning in `preview`, and error in `restart`, which leaves the workload alone.
  meaning: >-
    A new Pod of the workload would be less well protected than before, as after a move from `builtin` to
    `proxy-sidecar`. Another open port or path counts even if the grade stays `partial`, and so does [any change that
    lets more callers in](status.md#who-may-call) if it stays `full`. `preview` compares a new agent with one that has no
    settings of its own.
  fix: >-
    Fix the reason in the finding. If the change is intended, pass `--allow-less-protection` to `restart`, or `--ignore
    protection-reduced` to `preview`.

- code: restart-by-hand
  name: RestartByHand
  section: protection-and-restarts
  reportedBy: [plugin]
  severities: [warning]
  meaning: >-
    `restart` cannot replace the Pods of this workload, so they keep their current sidecars. That includes Pods that
    another Pod made, which their owner may not create again.
  fix: Replace the Pods yourself, as the finding says.

- code: rollout-failed
  name: RolloutFailed
  section: protection-and-restarts
  reportedBy: [plugin]
  severities: [error]
  meaning: >-
    A workload does not count as restarted. Its rollout is stuck or was reverted, it was deleted, or a new Pod is
    outdated or cannot serve. If a new Pod fails, as when its proxy gets no signing keys, a second finding says how to
    look into that Pod.
  fix: Follow the fix in the finding, and then run its `restart` command to continue.
