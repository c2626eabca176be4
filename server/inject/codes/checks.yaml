# The codes of the plugin's findings.
# Entry in codes.go explains the fields. Run make generate after a change.

- code: unreadable-input
  # The rest of the input is still checked, and the exit code is 2.
  name: UnreadableInput
  section: any-command
  reportedBy: [plugin]
  severities: [error]
  meaning: A file or one of its documents cannot be read.
  fix: Correct the line that the finding names.

- code: not-checked
  # The causes: a read was forbidden or failed, no call could be tried, the manifests show too little, a part of the
  # input is remote, or a field of Flux or Argo CD cannot be applied offline. It is a warning when preview compares two
  # states and it concerns an agent or our values, and an error when restart cannot try a workload's new Pod.
  name: NotChecked
  section: any-command
  reportedBy: [plugin]
  severities: [skipped, warning, error]
  meaning: The plugin could not check something, so it does not know whether that is healthy.
  fix: >-
    Get [the rights](../plugin.md#rights), or add the missing objects to the input. `--fail-on skipped` fails a pipeline
    on this code.
  protection:
    grade: unknown
    cause: something that decides its protection could not be read
    fix: run this as a user who may read it; helm kagenti doctor names what could not be read

- code: unknown-value
  name: UnknownValue
  section: values
  reportedBy: [plugin]
  severities: [error]
  meaning: The chart has no such key.
  fix: Correct it, or see [removed values](../changelog.md#removed-values). For an umbrella chart, pass `--values-key`.

- code: invalid-value
  # It also covers the retired profile classic, and a proxy image under the other profile's key.
  name: InvalidValue
  section: values
  reportedBy: [plugin]
  severities: [error]
  meaning: A value has the wrong type, form or range.
  fix: Correct it. [Values](values.md) lists every key.

- code: invalid-config
  # While a live ConfigMap is invalid, running replicas keep their last good configuration, and a new replica starts
  # only if it was rolled out with a valid one. While one is missing, no new replica starts.
  name: InvalidConfig
  section: values
  reportedBy: [plugin]
  severities: [error]
  meaning: The server would reject this configuration and fail to start.
  fix: Correct the named value, or roll back. If someone edited the ConfigMap, [apply the chart again](#the-install).

- code: render-failed
  name: RenderFailed
  section: values
  reportedBy: [plugin]
  severities: [error]
  meaning: The chart does not render.
  fix: Correct the named value.

- code: certificate-source-conflict
  name: CertificateConflict
  section: values
  reportedBy: [plugin]
  severities: [error]
  meaning: The values set two [certificate sources](../certificates.md).
  fix: Keep one.

- code: certificate-source-incomplete
  # A CA injector's annotation in webhook.annotations can stand in for tls.caBundle.
  name: CertificateIncomplete
  section: values
  reportedBy: [plugin]
  severities: [error, warning]
  meaning: The certificate source lacks an issuer or a CA.
  fix: Set `certManager.issuer.name` or `tls.caBundle`.

- code: port-clash
  name: PortClash
  section: values
  reportedBy: [plugin]
  severities: [error]
  meaning: Two of the server's listeners share a port.
  fix: Change `webhook.port`, `metrics.port` or `healthPort`.

- code: host-port-clash
  name: HostPortClash
  section: values
  reportedBy: [plugin]
  severities: [error]
  meaning: With `hostNetwork`, the server would use a port of the kubelet or kube-proxy.
  fix: Choose a free one, such as 10260.

- code: budget-blocks-drains
  name: BudgetBlocksDrains
  section: values
  reportedBy: [plugin]
  severities: [error]
  meaning: The PodDisruptionBudget allows no eviction, so drains hang.
  fix: >-
    Set only `podDisruptionBudget.maxUnavailable: 1`.

- code: no-replicas
  name: NoReplicas
  section: values
  reportedBy: [plugin]
  severities: [error]
  meaning: The webhook has no replicas and no URL.
  fix: Raise `replicaCount`.

- code: fails-open
  name: FailsOpen
  section: values
  reportedBy: [plugin]
  severities: [warning]
  meaning: Agents start unprotected while the webhook is down.
  fix: >-
    Set `webhook.failurePolicy: Fail` or `guard.enabled: true`.

- code: floating-image-tag
  name: FloatingImageTag
  section: values
  reportedBy: [plugin]
  severities: [warning]
  meaning: An image's tag can move.
  fix: Pin a full version or a digest.

- code: earlier-image
  name: EarlierImage
  section: values
  reportedBy: [plugin]
  severities: [warning]
  meaning: The values name the earlier webhook's image.
  fix: Use [this project's](../install.md#the-image).

- code: image-of-other-line
  # Versions before v0.6 and the envoy-sidecar images are unsupported.
  name: ImageOfOtherLine
  section: values
  reportedBy: [plugin]
  severities: [error]
  meaning: >-
    `defaults.images.authbridgeProxy` is an unsupported version of AuthBridge.
  fix: Use the default.

- code: pull-secrets-missing
  # It can be ignored if the agents or their ServiceAccounts have such a Secret already.
  name: PullSecretsMissing
  section: values
  reportedBy: [plugin]
  severities: [warning]
  meaning: The server has a pull Secret, but the sidecars have none.
  fix: Copy it to each agent namespace, and set `defaults.images.pullSecrets`.

- code: issuer-missing
  # With other values an empty issuer means the cluster, and is not reported.
  name: IssuerMissing
  section: values
  reportedBy: [plugin]
  severities: [warning]
  meaning: >-
    The values choose `proxy-sidecar` or `operatorCredentials` but no issuer, so agents start only in namespaces with
    the ConfigMap `authbridge-config`.
  fix: Set `defaults.auth.issuer`, unless the platform creates that ConfigMap.

- code: issuer-unlikely
  # The proxy compares iss with the exact text. It finds no keys for an issuer on loopback, nor for one other than
  # Keycloak under proxy-sidecar, which has no discovery.
  name: IssuerUnlikely
  section: values
  reportedBy: [plugin]
  severities: [warning]
  meaning: >-
    `defaults.auth.issuer` looks wrong, names the cluster, or has keys that would not be found.
  fix: Copy a real token's `iss` claim, or set `jwksURL`. For the cluster, leave it empty.

- code: bypass-all
  name: BypassAll
  section: values
  reportedBy: [plugin]
  severities: [warning]
  meaning: An open path matches `/` or everything directly under it, so those requests need no token.
  fix: List only [public paths](../protect.md#open-paths).
  protection:
    grade: partial
    cause: an open path matches / or every path directly under it, so those requests need no token
    fix: >-
      list only the public paths in kagenti.io/inbound-bypass-paths and in the openPaths of defaults.auth or its
      AgentRuntime

- code: rules-lifted
  name: RulesLifted
  section: values
  reportedBy: [plugin]
  severities: [warning]
  meaning: >-
    An override's `auth.allow: []` lifts the rules and admits every valid token.
  fix: Remove it. Only in an AgentRuntime does `[]` admit nobody.

- code: endpoint-without-scheme
  name: EndpointWithoutScheme
  section: warnings
  reportedBy: [plugin, warning]
  severities: [warning]
  meaning: An OTLP endpoint has no scheme.
  fix: Add `http://` or `https://`.

- code: no-effect
  # It also covers the webhook's labels and annotations on a Namespace, since it reads them only from Pods. It is an
  # error if a key that is set twice loses any of the auth in defaults or in an override.
  name: NoEffect
  section: values
  reportedBy: [plugin]
  severities: [warning, info, error]
  meaning: A key is cancelled, unused or set twice.
  fix: Remove or merge it.

- code: ca-bundle-missing
  # A webhook with a URL may leave the field out and rely on the system's root CAs.
  name: BundleMissing
  section: certificates
  reportedBy: [plugin]
  severities: [error, info]
  meaning: A webhook has no `caBundle`, the list of CAs that the API server trusts for it.
  fix: Repair the controller that writes the field, or run the finding's command.

- code: ca-bundle-invalid
  name: BundleInvalid
  section: certificates
  reportedBy: [plugin]
  severities: [error, warning, info]
  meaning: >-
    `caBundle` holds no PEM certificate.
  fix: Restore the server's CA.

- code: ca-bundle-expired
  name: BundleExpired
  section: certificates
  reportedBy: [plugin]
  severities: [error, warning, info]
  meaning: No CA in `caBundle` is valid now.
  fix: Check the clocks, or issue a new CA.

- code: ca-bundle-expiring
  name: BundleExpiring
  section: certificates
  reportedBy: [plugin]
  severities: [warning, info]
  stage: risk
  meaning: The CA expires soon.
  fix: Add a new one to `caBundle` before switching the server to it.

- code: ca-bundle-stale
  name: BundleStale
  section: certificates
  reportedBy: [plugin]
  severities: [error, warning, info]
  meaning: >-
    `caBundle` does not verify a replica's certificate.
  fix: Delete that Pod if the others work. Otherwise restore `caBundle`.

- code: serving-cert-name-mismatch
  name: ServingNameMismatch
  section: certificates
  reportedBy: [plugin]
  severities: [error, info]
  meaning: The server's certificate lacks the name that the API server calls.
  fix: Reissue it for `SERVICE.NAMESPACE.svc`, or for the URL's host.

- code: serving-cert-expired
  name: ServingExpired
  section: certificates
  reportedBy: [plugin]
  severities: [error, info]
  meaning: The server's certificate is not valid now.
  fix: Check the clocks, or renew it.

- code: serving-cert-expiring
  name: ServingExpiring
  section: certificates
  reportedBy: [plugin]
  severities: [warning, info]
  stage: risk
  meaning: The server's certificate expires soon.
  fix: Renew it, and restart a server that does not reload certificates.

- code: serving-cert-unchecked
  name: ServingUnchecked
  section: certificates
  reportedBy: [plugin]
  severities: [skipped]
  meaning: The plugin could not see the server's certificate.
  fix: Retry with the right to port-forward, or from where its URL is reachable.

- code: self-deadlock
  # An objectSelector is not always enough, because a Binding or a token request lacks the Pod's labels. Controllers
  # retry with a growing delay, so the webhook can take minutes to come back.
  name: SelfDeadlock
  section: webhooks
  reportedBy: [plugin]
  severities: [error, warning]
  stage: risk
  meaning: The webhook fails closed on requests that its own Pods need, so it cannot recover once they are all down.
  fix: Exclude its namespace in `namespaceSelector`. An `objectSelector` is not always enough.

- code: mutual-deadlock
  name: MutualDeadlock
  section: webhooks
  reportedBy: [plugin]
  severities: [error]
  stage: risk
  meaning: Webhooks fail closed on requests that each other's Pods need, so they cannot recover from a shared outage.
  fix: In each, exclude the other's namespace.

- code: intercepts-system-namespace
  name: InterceptsSystem
  section: webhooks
  reportedBy: [plugin]
  severities: [error, info, warning]
  stage: risk
  meaning: The webhook's outage can block Pods in `kube-system`.
  fix: Exclude that namespace.

- code: intercepts-leases
  # Failing open does not help if the webhook times out only after the client has given up.
  name: InterceptsLeases
  section: webhooks
  reportedBy: [plugin]
  severities: [error, info, warning]
  stage: risk
  meaning: The webhook's outage can stop node heartbeats and leader election.
  fix: Drop Leases from its rules.

- code: intercepts-nodes
  # Failing open helps only with a timeout under 10 seconds.
  name: InterceptsNodes
  section: webhooks
  reportedBy: [plugin]
  severities: [error, info, warning]
  stage: risk
  meaning: The webhook's outage can stop nodes from joining or reporting.
  fix: Drop Nodes from its rules.

- code: intercepts-token-reviews
  # Webhooks are called for these reviews on Kubernetes before 1.37.
  name: InterceptsTokenReviews
  section: webhooks
  reportedBy: [plugin]
  severities: [error, info, warning]
  stage: risk
  meaning: The webhook's outage can block token and access reviews.
  fix: Drop them from its rules.

- code: match-condition-fails
  # The API server's error names no webhook. The plugin tries the metadata of any kind and the spec of a Pod, and does
  # not judge a webhook whose conditions read other fields.
  name: ConditionFails
  section: webhooks
  reportedBy: [plugin]
  severities: [error, warning]
  meaning: A match condition fails on ordinary objects, which are then rejected or skipped.
  fix: Allow for absent fields, as in `object.metadata.?labels[?"team"].orValue("")`.

- code: wildcard-rules
  name: WildcardRules
  section: webhooks
  reportedBy: [plugin]
  severities: [warning, info]
  stage: risk
  meaning: The webhook covers every core resource, so its outage affects the whole cluster.
  fix: List only those it needs.

- code: service-missing
  name: ServiceMissing
  section: webhooks
  reportedBy: [plugin]
  severities: [error, warning, info]
  stage: server-down
  meaning: The webhook's Service does not exist.
  fix: >-
    Reinstall the server, or delete the leftover webhook configuration or APIService. Never delete a CRD for this,
    because that deletes its objects.

- code: service-port-mismatch
  # Calls fail once the API server needs a new connection, so failures come and go at first. For our server, the target
  # is compared with --webhook-bind-address. For another, an undeclared port is reported only if no ready Pod answers a
  # TLS handshake there.
  name: ServicePortMismatch
  section: webhooks
  reportedBy: [plugin]
  severities: [error, warning, info]
  stage: server-down
  meaning: The Service's port does not lead to the webhook's server.
  fix: Correct `port` or `targetPort`.

- code: no-ready-endpoints
  name: NoReadyEndpoints
  section: webhooks
  reportedBy: [plugin]
  severities: [error, warning, info]
  stage: server-down
  meaning: No replica of the webhook is ready.
  fix: Read its Pods' events.

- code: service-selects-other-pods
  name: SelectorTooWide
  section: webhooks
  reportedBy: [plugin]
  severities: [warning, error, info]
  meaning: The webhook's Service probably selects another program's Pods too.
  fix: Narrow its selector.

- code: network-policy-blocks
  # A port counts as open if a policy opens it to everyone, to a range of addresses or to kube-system. The plugin does
  # not read a network plugin's own kinds of policy.
  name: BlockedByPolicy
  section: webhooks
  reportedBy: [plugin]
  severities: [warning, error, info]
  meaning: NetworkPolicies probably keep the API server from the webhook.
  fix: Allow its port.

- code: calls-failing
  name: CallsFailing
  section: webhooks
  reportedBy: [plugin]
  severities: [error, warning, info]
  stage: symptom
  meaning: Calls to the webhook have failed.
  fix: Read its log, or the API server's.

- code: api-unavailable
  # It is reported only if no other finding gives the cause.
  name: APIUnavailable
  section: webhooks
  reportedBy: [plugin]
  severities: [error]
  stage: symptom
  meaning: An aggregated API or a conversion webhook is down.
  fix: Repair its server, or delete a leftover APIService.

- code: single-replica
  name: SingleReplica
  section: webhooks
  reportedBy: [plugin]
  severities: [warning, info]
  stage: risk
  meaning: The webhook fails closed and has one replica.
  fix: Run two.

- code: mutates-workloads
  name: MutatesWorkloads
  section: webhooks
  reportedBy: [plugin]
  severities: [warning, info]
  stage: risk
  meaning: The webhook may change workloads, which GitOps tools report as drift.
  fix: Have it change Pods instead.

- code: mutates-pod-updates
  # The API server rejects such an update even with failurePolicy: Ignore, so finalizers stay. The plugin cannot see
  # what the webhook changes, and changes to metadata or images are harmless.
  name: MutatesPodUpdates
  section: webhooks
  reportedBy: [plugin]
  severities: [warning, info]
  stage: risk
  meaning: >-
    The webhook is called when a Pod is updated. If it then changes an immutable field, Pods get stuck in `Terminating`.
  fix: Drop `UPDATE` of `pods` from its rules, unless it changes only metadata or images.

- code: reinvocation-never
  name: ReinvocationNever
  section: webhooks
  reportedBy: [plugin]
  severities: [warning, info]
  stage: risk
  meaning: The webhook misses containers that later webhooks add.
  fix: >-
    If it is idempotent, set `reinvocationPolicy: IfNeeded`.

- code: overlapping-injectors
  # A webhook counts as an injector if its name or path contains "inject" or "sidecar".
  name: OverlappingInjectors
  section: webhooks
  reportedBy: [plugin]
  severities: [warning, info]
  stage: risk
  meaning: Two sidecar injectors select the same Pods.
  fix: Unless intended, narrow one's selectors.

- code: never-matches
  name: NeverMatches
  section: webhooks
  reportedBy: [plugin]
  severities: [warning, info]
  stage: risk
  meaning: No request can match the webhook.
  fix: Correct its selectors, unless it is meant to be off.

- code: wrong-namespace-excluded
  # It happens when the chart is rendered for one namespace and then moved, as by Kustomize's helmCharts with only a
  # top-level namespace.
  name: WrongNamespaceExcluded
  section: webhooks
  reportedBy: [plugin]
  severities: [error, warning]
  meaning: This chart's webhook excludes a namespace other than its own, so agents there start unprotected.
  fix: Set `namespaceOverride`, or `namespace` under Kustomize's `helmCharts`. Then restart those agents.

- code: long-timeout
  name: LongTimeout
  section: webhooks
  reportedBy: [plugin]
  severities: [warning, info]
  stage: risk
  meaning: The webhook's timeout is over 10 seconds.
  fix: Lower `timeoutSeconds`.

- code: slow-chain
  # The Pod is then rejected even if every webhook fails open. A second call to the same webhook is not counted.
  name: SlowChain
  section: webhooks
  reportedBy: [plugin]
  severities: [warning, info]
  stage: risk
  meaning: The timeouts of a Pod's webhooks add up to the API server's limit of 34 seconds or more.
  fix: Lower them to 30 in total.

- code: review-versions
  name: ReviewVersions
  section: webhooks
  reportedBy: [plugin]
  severities: [warning, error]
  stage: risk
  meaning: >-
    `admissionReviewVersions` lacks `v1`.
  fix: Add it once the server supports it.

- code: removed-api
  name: RemovedAPI
  section: webhooks
  reportedBy: [plugin]
  severities: [error]
  meaning: The configuration uses the removed `admissionregistration.k8s.io/v1beta1`.
  fix: Use `v1`, whose default `failurePolicy` differs.

- code: side-effects
  name: SideEffects
  section: webhooks
  reportedBy: [plugin]
  severities: [error, info]
  stage: risk
  meaning: The webhook's `sideEffects` makes dry runs fail.
  fix: Declare `None` or `NoneOnDryRun`, if true.

- code: insecure-url
  name: InsecureURL
  section: webhooks
  reportedBy: [plugin]
  severities: [error]
  meaning: The webhook's URL is not HTTPS.
  fix: Serve it over TLS.

- code: invalid-webhook
  name: InvalidWebhook
  section: webhooks
  reportedBy: [plugin]
  severities: [error]
  meaning: The API server would reject the webhook configuration.
  fix: Correct the named field.

- code: not-installed
  name: NotInstalled
  section: the-install
  reportedBy: [plugin]
  severities: [info]
  meaning: The chart is not installed, so the doctor checks the default values.
  fix: >-
    [Install it](../install.md).

- code: release-state
  name: ReleaseState
  section: the-install
  reportedBy: [plugin]
  severities: [error, info]
  meaning: The release's latest revision failed or is pending.
  fix: >-
    Unless Helm is still running, roll back to the last good revision. If the first install failed, uninstall and
    install again. As info, it only means that Helm has no record of the install.

- code: version-mismatch
  # That is so for every release before 0.3.0. The server may well be healthy.
  name: VersionMismatch
  section: the-install
  reportedBy: [plugin]
  severities: [error]
  meaning: The plugin cannot read this release's configuration.
  fix: Use the plugin of the same version.

- code: webhook-missing
  # It also covers the second webhook that rossoctl.enabled needs.
  name: WebhookMissing
  section: the-install
  reportedBy: [plugin]
  severities: [error]
  stage: server-down
  meaning: The chart's webhook is not registered, so agents start without the proxy or the guard denies them.
  fix: >-
    Apply the chart again with `webhook.enabled: true`.

- code: injection-disabled
  name: InjectionDisabled
  section: skips
  reportedBy: [plugin, skip]
  severities: [warning]
  meaning: >-
    `featureGates.globalEnabled` is false, so no new Pod gets sidecars.
  fix: Set it to true, and restart the agents.
  protection:
    grade: none

- code: other-injector
  # It is the earlier webhook, the platform's operator or a second release of this chart. The order of the calls decides
  # whose settings a Pod gets, or whether it is refused.
  name: OtherInjector
  section: the-install
  reportedBy: [plugin]
  severities: [error, warning, info]
  meaning: Another webhook injects AuthBridge into the same Pods.
  fix: >-
    [Run only one](../beside-the-platform.md#run-only-one-injector).

- code: crd-missing
  name: CRDMissing
  section: the-install
  reportedBy: [plugin]
  severities: [warning]
  meaning: The cluster has no AgentRuntime CRD, so every agent gets the defaults.
  fix: >-
    Set `crds.install: true`, or install the platform's operator.

- code: crd-unprotected
  name: CRDUnprotected
  section: the-install
  reportedBy: [plugin]
  severities: [error]
  stage: risk
  meaning: Helm could delete the CRD and every AgentRuntime.
  fix: Annotate the CRD `helm.sh/resource-policy=keep`.

- code: crd-version-not-served
  name: CRDVersionNotServed
  section: the-install
  reportedBy: [plugin]
  severities: [error]
  meaning: The AgentRuntime CRD does not serve `v1alpha1`, so new agents are refused.
  fix: Serve that version.

- code: crd-drops-auth
  # A dropped field leaves no trace, so this is a warning even if no AgentRuntime shows any auth.
  name: CRDDropsAuth
  section: the-install
  reportedBy: [plugin]
  severities: [error, warning, info]
  meaning: The AgentRuntime CRD's schema drops fields of `spec.auth`, so agents can start without their rules.
  fix: >-
    If the CRD is this release's, apply the chart again. Otherwise run the finding's patch, and repeat it after each
    upgrade by the owner. Then apply the AgentRuntimes again.

- code: replicas-down
  name: ReplicasDown
  section: the-install
  reportedBy: [plugin]
  severities: [error, warning]
  stage: server-down
  meaning: Replicas of this chart's server are not ready. With none ready, no agent is injected.
  fix: Read their Pods' events.

- code: rbac-missing
  name: RBACMissing
  section: the-install
  reportedBy: [plugin]
  severities: [error]
  meaning: The server lacks a permission.
  fix: Grant it, or apply the chart again.

- code: cluster-too-old
  name: ClusterTooOld
  section: the-install
  reportedBy: [plugin]
  severities: [error]
  meaning: Kubernetes is older than 1.29.
  fix: Upgrade it.

- code: node-too-old
  name: NodeTooOld
  section: the-install
  reportedBy: [plugin]
  severities: [error]
  meaning: A kubelet is too old for native sidecars.
  fix: >-
    Upgrade it, or set `defaults.nativeSidecars: false`.

- code: canary-failed
  name: DryRunFailed
  section: the-install
  reportedBy: [plugin]
  severities: [error]
  stage: symptom
  meaning: A Pod's dry run failed at a webhook, as real Pods will.
  fix: Repair the named webhook.

- code: canary-not-injected
  # Either the call failed under failurePolicy: Ignore, or a later webhook removed the sidecars.
  name: DryRunNotInjected
  section: the-install
  reportedBy: [plugin]
  severities: [error, warning]
  stage: symptom
  meaning: An agent's dry run came back without sidecars.
  fix: Check the server's log, and any later webhooks.

- code: config-not-live
  name: ConfigNotLive
  section: the-install
  reportedBy: [plugin]
  severities: [warning]
  meaning: A replica does not use the current configuration.
  fix: Wait for the rollout, then read its log.

- code: configmap-missing
  name: ConfigMapMissing
  section: agents
  reportedBy: [plugin]
  severities: [error, warning]
  meaning: The namespace lacks a ConfigMap that the sidecars need.
  fix: Create it, or set `defaults.auth.issuer`.

- code: secret-missing
  name: SecretMissing
  section: agents
  reportedBy: [plugin]
  severities: [error, warning]
  meaning: The namespace lacks a Secret that the sidecars need.
  fix: Create it. If the platform's operator should do that, read its log.

- code: key-missing
  name: KeyMissing
  section: agents
  reportedBy: [plugin]
  severities: [error, warning]
  meaning: A ConfigMap or Secret lacks a key that the sidecars need.
  fix: Add it.

- code: invalid-issuer
  # It applies when the values have no issuer, to agents that use proxy-sidecar or have client credentials.
  name: InvalidIssuer
  section: agents
  reportedBy: [plugin]
  severities: [error, warning]
  meaning: The ConfigMap `authbridge-config` has a malformed `ISSUER`, `KEYCLOAK_URL` or `KEYCLOAK_REALM`.
  fix: Correct it, and restart the agents.

- code: csi-driver-missing
  name: CSIDriverMissing
  section: agents
  reportedBy: [plugin]
  severities: [error, warning]
  meaning: SPIRE's CSI driver is missing.
  fix: Install it, or turn [SPIRE](../beside-the-platform.md#spire) off.

- code: pod-security
  # Only the namespace's label is read. A rejection by a cluster-wide default level is pods-rejected.
  name: PodSecurity
  section: agents
  reportedBy: [plugin]
  severities: [error, warning]
  meaning: The namespace's Pod Security level rejects the injected Pod.
  fix: >-
    Set `defaults.proxy.capture: port`, which needs no privileges but [protects less](../platforms.md#capture), or lower
    the level.

- code: named-port-on-sidecar
  name: NamedPortOnSidecar
  section: agents
  reportedBy: [plugin]
  severities: [error]
  meaning: >-
    Before Kubernetes 1.33, a Service cannot find a named port that `capture: port` moved.
  fix: Give `targetPort` as a number.

- code: rossoctl-disabled
  name: RossoctlDisabled
  section: skips
  reportedBy: [plugin, skip]
  severities: [warning]
  meaning: The workload uses only [the rossoctl names](../beside-the-platform.md#the-rossoctl-names).
  fix: >-
    Turn off Rossoctl's injector, then set `rossoctl.enabled: true`.
  protection:
    grade: none

- code: pods-not-injected
  name: PodsNotInjected
  section: agents
  reportedBy: [plugin]
  severities: [error]
  stage: symptom
  meaning: Running Pods of an agent lack their proxy.
  fix: Once injection works, restart them.
  protection:
    grade: none
    cause: one of its Pods runs without a working proxy
    fix: run helm kagenti restart

- code: no-injector
  name: NoInjector
  section: agents
  reportedBy: [plugin]
  severities: [error, warning]
  meaning: Nothing injects the cluster's agents.
  fix: >-
    Install the chart with `webhook.enabled: true`, and restart them.
  protection:
    grade: none
    cause: the webhook is not registered, so new Pods start without a proxy
    fix: set webhook.enabled to true, and upgrade the release

- code: pods-rejected
  # The cause is a ResourceQuota, a LimitRange, a policy, another webhook or a missing ServiceAccount. Quotas and
  # policies apply to the sidecars too.
  name: PodsRejected
  section: agents
  reportedBy: [plugin]
  severities: [error, warning]
  stage: symptom
  meaning: The API server rejects a workload's Pods.
  fix: Run `helm kagenti explain` for the cause.
  protection:
    grade: none
    cause: it has no Pod, and a new one would be refused
    fix: see why with helm kagenti explain

- code: sidecar-failing
  name: SidecarFailing
  section: agents
  reportedBy: [plugin]
  severities: [error, warning]
  stage: symptom
  meaning: A sidecar crashes, cannot start or stays unready.
  fix: Read its log and events.

- code: app-failing
  name: AppFailing
  section: agents
  reportedBy: [plugin]
  severities: [warning]
  stage: symptom
  meaning: An app's container crashes, cannot start or stays unready.
  fix: Read its log and events.

- code: pod-stuck
  name: PodStuck
  section: agents
  reportedBy: [plugin]
  severities: [error, warning]
  stage: symptom
  meaning: An agent Pod waits for a volume, its network or a node.
  fix: Read its events.

- code: outside-mirror
  name: OutsideMirror
  section: denials-by-the-guard
  reportedBy: [plugin, guard]
  severities: [error, warning]
  meaning: An image or a GitRepository is outside your [mirror](../addons.md#the-mirror).
  fix: Use the mirror's copy, add a mirror rule, or list the image in `defaults.mirror.keep`.

- code: mislabelled
  name: Mislabelled
  section: agents
  reportedBy: [plugin]
  severities: [warning]
  meaning: A label or annotation is misspelt or misplaced.
  fix: Correct it, and put it in the Pod template.

- code: runtime-misspelt-field
  # It also covers another namespace in targetRef and, in preview, an apiVersion of the wrong group.
  name: MisspeltField
  section: agents
  reportedBy: [plugin]
  severities: [warning, error]
  meaning: An AgentRuntime's field is misspelt or misplaced, so it has no effect.
  fix: Correct it.

- code: pods-outdated
  name: PodsOutdated
  section: agents
  reportedBy: [plugin]
  severities: [warning]
  meaning: New Pods would get other sidecars or settings than the running ones.
  fix: Review the changes with `helm kagenti status`, and restart.

- code: agent-excluded
  name: AgentExcluded
  section: agents
  reportedBy: [plugin]
  severities: [warning]
  meaning: The webhook's selectors leave an agent out, so it starts without the proxy.
  fix: Widen them, or label its namespace as the finding says.
  protection:
    grade: none
    cause: the webhook's selectors leave it out
    fix: find the selector with helm kagenti explain, and widen it or move the workload

- code: runtime-target-missing
  name: TargetMissing
  section: agents
  reportedBy: [plugin]
  severities: [warning, error]
  meaning: An AgentRuntime's workload does not exist.
  fix: Correct `targetRef`.

- code: runtime-target-unlabelled
  # preview assumes that an operator adds the label, and only warns about an AgentRuntime with spec.auth. For a workload
  # that requires auth it assumes only Rossoctl's operator, and otherwise reports auth-unenforced.
  name: TargetUnlabelled
  section: agents
  reportedBy: [plugin]
  severities: [warning, error]
  meaning: An AgentRuntime's workload has no type label, so it is not injected.
  fix: Add `kagenti.io/type`, or let the platform's operator do so.

- code: duplicate-agent-runtime
  # preview also reports two documents with the same name and namespace, and takes the last, as a cluster does.
  name: DuplicateRuntime
  section: warnings
  reportedBy: [plugin, warning]
  severities: [warning, error]
  meaning: Several AgentRuntimes name one workload, and only the oldest applies.
  fix: Merge them into the oldest, and delete the others.

- code: rules-outdated
  # Audiences and paths are compared only if the plugin can read the server's configuration. An AgentRuntime's rules
  # always are.
  name: RulesOutdated
  section: rules-and-routes
  reportedBy: [plugin]
  severities: [error]
  meaning: A running Pod keeps the rules, audiences or open paths with which it started.
  fix: Restart it. If the rules were loosened or deleted by mistake, restore them instead.
  protection:
    grade: partial
    cause: a Pod started with earlier rules, audiences or open paths, and lets in callers whom a new Pod would keep out
    fix: run helm kagenti restart

- code: auth-unenforced
  name: AuthUnenforced
  section: rules-and-routes
  reportedBy: [plugin]
  severities: [error]
  meaning: A workload has or requires auth, and nothing enforces it, usually because it gets no proxy.
  fix: Remove the cause that the finding names.

- code: auth-not-required
  name: AuthNotRequired
  section: rules-and-routes
  reportedBy: [plugin]
  severities: [warning]
  meaning: A Pod created while its AgentRuntime is absent starts without its rules.
  fix: >-
    [Require them](../callers.md#require-the-rules).

- code: runtime-duplicate-key
  # Only the last one reaches the webhook, which therefore cannot refuse it.
  name: DuplicateKey
  section: rules-and-routes
  reportedBy: [plugin]
  severities: [error]
  meaning: An AgentRuntime's manifest repeats a key, and only the last applies.
  fix: Merge the two. If they are separate rules or routes, start the second with a dash.

- code: invalid-routes
  # It also covers a ConfigMap with other keys and no routes.yaml, whose routes are ignored. The doctor uses the proxy's
  # own parser, and checks only namespaces in which a built-in proxy can exchange tokens.
  name: InvalidRoutes
  section: rules-and-routes
  reportedBy: [plugin]
  severities: [error]
  meaning: >-
    The ConfigMap `authproxy-routes` has no valid `routes.yaml`. A mistake in it stops new proxies from starting, and
    running ones from making routed calls.
  fix: Correct [the routes](../outbound.md#the-namespaces-routes).

- code: route-caller-refused
  # A rule on claims, or on what only an issuer decides, is taken to match.
  name: RouteCaller
  section: rules-and-routes
  reportedBy: [plugin]
  severities: [warning]
  meaning: A route's target would refuse this caller.
  fix: Add a [rule](../callers.md#rules) there, or give both one issuer.

- code: issuer-differs
  name: IssuerDiffers
  section: rules-and-routes
  reportedBy: [plugin]
  severities: [warning]
  meaning: Agents trust a different issuer from the one in their namespace's `authbridge-config`.
  fix: Set `defaults.auth.issuer` to match in an [override](../rollout.md#overrides), or delete a leftover ConfigMap.

- code: route-audience-refused
  # A route with a wildcard or hostRegex is not judged, and a target with client credentials only by a probe, which
  # learns its client ID. Only targets in the namespaces or files that the command reads are seen.
  name: RouteAudience
  section: rules-and-routes
  reportedBy: [plugin]
  severities: [warning]
  meaning: A route asks for an audience that its target refuses.
  fix: Name one of the target's [audiences](../callers.md#audiences).

- code: route-target-missing
  # Only a host that is one word or has .svc is judged, and only in a cluster.
  name: RouteTargetMissing
  section: rules-and-routes
  reportedBy: [plugin]
  severities: [warning]
  meaning: A route names a Service that does not exist.
  fix: Correct its host.

- code: unprotected
  name: Unprotected
  section: protection-and-restarts
  reportedBy: [plugin]
  severities: [info, warning]
  meaning: No proxy checks an agent's callers.
  fix: Fix the [reason](#protection-reasons) in the message.

- code: partly-protected
  name: PartlyProtected
  section: protection-and-restarts
  reportedBy: [plugin]
  severities: [info, warning]
  meaning: Some requests can avoid an agent's full token check.
  fix: Fix the [reason](#protection-reasons) in the message.

- code: below-required
  name: BelowRequired
  section: protection-and-restarts
  reportedBy: [plugin]
  severities: [error]
  meaning: A grade is below `status --require`, or no agent was found.
  fix: Fix the reasons, or check `-n` and `-l`.

- code: answers-without-token
  name: AnswersWithoutToken
  section: protection-and-restarts
  reportedBy: [plugin]
  severities: [error]
  meaning: A probe without a token reached the app.
  fix: Run `doctor`, and read the sidecars' logs.
  protection:
    grade: none
    cause: a request without a token reached the app
    fix: run helm kagenti doctor --agent-namespace NAMESPACE, and read the logs of the proxy and of proxy-init

- code: moved-port-open
  name: MovedPortOpen
  section: protection-and-restarts
  reportedBy: [plugin]
  severities: [error]
  meaning: >-
    With `capture: port`, the app ignores `HOST`, so callers can bypass the proxy.
  fix: >-
    Make it listen on `$HOST`, or use `capture: iptables`.
  protection:
    grade: partial
    cause: the app ignores the HOST variable, so anyone can call its port behind the proxy without a token
    fix: >-
      make it listen on $HOST, or annotate the Pod kagenti.io/capture: iptables

- code: not-proved
  # The probe could not reach the proxy, the answer may be a mesh's or the app's own, a proxy has no signing keys, or
  # there are more Pods or ports than it probes. If a mesh keeps the API server out, only a call from a Pod in the mesh
  # can tell.
  name: NotProved
  section: protection-and-restarts
  reportedBy: [plugin]
  severities: [warning]
  meaning: A probe could not confirm that tokens are checked.
  fix: >-
    Check that a Pod is ready and reachable through `pods/proxy`. If a mesh keeps the API server out, try a call from
    inside the mesh.
  protection:
    grade: partial
    cause: the probe did not show that its proxy checks tokens
    fix: check that it has a ready Pod, that you may get pods/proxy, and that the API server can reach Pods

- code: pod-edited
  name: PodEdited
  section: protection-and-restarts
  reportedBy: [plugin]
  severities: [error]
  meaning: Someone changed the proxy in a running Pod.
  fix: Replace the Pod.
  protection:
    grade: unknown
    cause: someone has changed its proxy in a running Pod
    fix: run helm kagenti restart

- code: no-signing-keys
  # Without a probe, it is reported 30 seconds after the proxy has started.
  name: NoSigningKeys
  section: protection-and-restarts
  reportedBy: [plugin]
  severities: [error]
  meaning: A proxy has no [signing keys](../issuer.md#signing-keys), and answers 503.
  fix: Correct what its error names, and restart.

- code: keys-stale
  name: KeysStale
  section: protection-and-restarts
  reportedBy: [plugin]
  severities: [warning]
  meaning: A proxy cannot refresh its signing keys, and misses new or withdrawn ones.
  fix: Fix the quoted error.

- code: tokens-refused
  # This is how an issuer shows that exists but is not the callers' own. Tokens from strangers alone have the same
  # effect, until a rightful caller comes.
  name: TokensRefused
  section: protection-and-restarts
  reportedBy: [plugin]
  severities: [error]
  meaning: A workload's proxies have refused every token so far, so the issuer or audience may be wrong.
  fix: >-
    [Check a caller's token](../plugin.md#check-a-token).

- code: app-not-answering
  name: AppNotAnswering
  section: protection-and-restarts
  reportedBy: [plugin]
  severities: [error, warning]
  meaning: The app accepts no connection on a protected port, so callers get 502.
  fix: Read its log, and check the declared port.

- code: exchange-failing
  # Failures due to the caller's own token do not count. The finding goes once a call on that route has got a new token.
  name: ExchangeFailing
  section: protection-and-restarts
  reportedBy: [plugin]
  severities: [error]
  meaning: A proxy could not get a route's token.
  fix: Check its [credentials](../outbound.md#log-in-to-the-issuer), the audience and the endpoint.

- code: admits-nobody
  name: AdmitsNobody
  section: protection-and-restarts
  reportedBy: [plugin]
  severities: [info]
  meaning: >-
    `allow: []` gives every caller 403.
  fix: Unless intended, add a rule.

- code: token-refused
  name: TokenRefused
  section: protection-and-restarts
  reportedBy: [plugin]
  severities: [error]
  meaning: The proxy would refuse the token in `--token-file`.
  fix: Fix the first failed check.

- code: protection-reduced
  # Another open port or path counts even if the grade stays partial. preview compares a new agent with one that has no
  # settings of its own. It is an error in restart, which leaves the workload alone.
  name: ProtectionReduced
  section: protection-and-restarts
  reportedBy: [plugin]
  severities: [warning, error]
  meaning: A new Pod would be less well protected, or let more callers in.
  fix: >-
    Fix the [reason](#protection-reasons). If the change is intended, pass `--allow-less-protection` to `restart`, or
    `--ignore protection-reduced` to `preview`.

- code: restart-by-hand
  # That includes Pods that another Pod made, which their owner may not create again.
  name: RestartByHand
  section: protection-and-restarts
  reportedBy: [plugin]
  severities: [warning]
  meaning: >-
    `restart` cannot replace this workload's Pods.
  fix: Replace them yourself.

- code: rollout-failed
  name: RolloutFailed
  section: protection-and-restarts
  reportedBy: [plugin]
  severities: [error]
  meaning: A restarted workload's rollout is stuck or was reverted, or a new Pod is outdated or cannot serve.
  fix: Fix the cause, and run `restart` again.
