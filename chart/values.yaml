# The number of webhook servers. With `webhook.failurePolicy: Fail`, no agent Pod can start while all of them are down.
replicaCount: 2

image:
  # The image of the webhook's server and of the built-in proxy, so agent Pods pull it too. Build one from a checkout
  # with `make image`, push it, and name it here.
  repository: kagenti-webhook
  # The image's tag. Empty means the chart's `appVersion`.
  tag: ""
  # The image's digest, such as `sha256:...`. If it is set, it is used in place of the tag.
  digest: ""
  # The pull policy of the server's image: Always, IfNotPresent or Never.
  pullPolicy: IfNotPresent

# Secrets for pulling the server's image, as `[{name: ...}]`. Agent Pods use `defaults.images.pullSecrets`.
imagePullSecrets: []

# Replaces `kagenti-webhook` in labels and object names.
nameOverride: ""
# Replaces `kagenti-webhook` in object names only.
fullnameOverride: ""
# The namespace of the chart's objects. Empty means the release's namespace.
namespaceOverride: ""

namespace:
  # Create the webhook's Namespace as part of the release. `helm uninstall` does not delete it.
  create: false

crds:
  # Install and upgrade the AgentRuntime CRD, unless something else already owns it. `helm uninstall` does not delete
  # it.
  install: true

webhook:
  # Create the MutatingWebhookConfiguration. Without it, no Pod is injected.
  enabled: true
  # What happens to a new agent Pod while the server is unreachable. `Fail` refuses it, and `Ignore` lets it start
  # without the proxy.
  failurePolicy: Fail
  # How many seconds the API server waits for the webhook's answer, from 1 to 30.
  timeoutSeconds: 10
  # With `IfNeeded`, the webhook is called again after a later webhook changes the Pod. With `Never`, containers that
  # later webhooks add are not configured, and a mesh that injects after this webhook, as Linkerd does, leaves the Pod
  # broken.
  reinvocationPolicy: IfNeeded
  # Inject only in namespaces labelled `kagenti-enabled: "true"`. Pods that are labelled with `rossoctl.io/type` need
  # the namespace label `rossoctl-enabled: "true"` instead.
  requireNamespaceLabel: false
  # Namespaces in which no Pod is injected. kube-system, kube-public, kube-node-lease and the webhook's own are always
  # excluded.
  excludeNamespaces: []
  namespaceSelector:
    # Extra label expressions that a namespace must match for its Pods to be injected.
    matchExpressions: []
  objectSelector:
    # Extra label expressions that a Pod must match to be injected.
    matchExpressions: []
  # CEL conditions that a request must match to reach the webhook, as `[{name, expression}]`.
  matchConditions: []
  # Annotations for the MutatingWebhookConfiguration.
  annotations: {}
  # The address of a server that runs outside the cluster, as `https://HOST:PORT`. Use it with `replicaCount: 0`.
  url: ""
  # The port that the server listens on.
  port: 9443

# Cluster-wide switches. No label, annotation or AgentRuntime can override them.
featureGates:
  # Set this to false to stop all injection. New agent Pods then start without the proxy.
  globalEnabled: true
  # Inject Pods labelled `kagenti.io/type: tool` as well as agents. If this is false, the webhook does not select tools,
  # and anyone can call them.
  injectTools: true

rossoctl:
  # Rossoctl is the name of the Kagenti platform from v0.7. Set this to also read its `rossoctl.io` labels and
  # annotations, and its AgentRuntimes of `agent.rossoctl.dev`. Turn its operator's own injector off first.
  enabled: false

# The settings of injected Pods. An override, an AgentRuntime, or a Pod's labels and annotations can change some of
# them.
defaults:
  # The proxy to inject: `builtin`, which is in the chart's image, or `proxy-sidecar`, which is upstream's AuthBridge.
  # Empty means `builtin`.
  profile: ""
  # How the proxy checks and exchanges tokens. Each field under an AgentRuntime's `spec.auth.inbound` replaces the value
  # of the same name.
  auth:
    # The issuer of the tokens, exactly as in their `iss` claim, such as `https://keycloak.example/realms/agents`. Empty
    # means the cluster, so callers present a ServiceAccount token from the agent's namespace. With `proxy-sidecar`, or
    # for a Pod with client credentials, empty means the issuer in the namespace's ConfigMap `authbridge-config`.
    issuer: ""
    # The URL of the issuer's signing keys. If it is empty, `builtin` finds it by discovery, and `proxy-sidecar` uses
    # Keycloak's path under the issuer.
    jwksURL: ""
    # The URL at which the proxy exchanges tokens. If it is empty, `builtin` finds it by discovery, and `proxy-sidecar`
    # uses Keycloak's path under the issuer.
    tokenURL: ""
    # The certificates of the issuer's private CA, as PEM of at most 64 KiB. The proxy trusts them beside the public
    # CAs. This needs `builtin`.
    caBundle: ""
    # The audience (`aud` claim) that a token must have. Empty means `NAMESPACE/WORKLOAD`. For a Pod with client
    # credentials, `builtin` also accepts the client ID, and `proxy-sidecar` accepts only that.
    audience: ""
    # More audiences that the proxy accepts, beside that one. An audience in either value is shared by the agents, so a
    # token for one passes the others, and their grade is `partial`.
    audiences: []
    # The rules for callers, as `[{clients, serviceAccounts, subjects, scopes, claims}]`. A caller must match one rule,
    # and every field of that rule. Here and in an override, `[]` means no rules, so every valid token is let in. Only an
    # AgentRuntime's `[]` admits nobody. Rules need `builtin`.
    allow: []
    # The URL at which MCP clients reach the workload, such as `https://tools.example/mcp`. It is an audience, and the
    # resource in the proxy's OAuth metadata. It names one workload, so set it in an override or an AgentRuntime. This
    # needs `builtin`.
    publicURL: ""
    # Give the app the caller's `Host` header, in place of a loopback address. This needs `builtin`.
    preserveHost: false
    # Let a browser's preflight get the app's status and CORS headers without a token. This needs `builtin`.
    corsPreflight: false
    # The paths on which GET and HEAD need no token. `*` matches within one segment, and a final `/**` matches any depth.
    # Write `[]` for none. Only `builtin` can change the list.
    openPaths: [/healthz, /readyz, /livez, /.well-known/**]
    # The hosts for whose calls the proxy gets a token, as `[{host, targetAudience, tokenScopes, tokenURL, action, tls}]`.
    # The proxy tries them after an AgentRuntime's routes and the namespace's. With `tls: true`, which needs `builtin`,
    # the app calls `http://` and the proxy calls `https://`.
    routes: []
    # What the proxy does when a call to a routed host has no token to exchange. `deny` answers 401, `allow` lets the
    # call pass, and `client-credentials` gets a token for the agent itself.
    noTokenPolicy: deny
    # How the proxy logs in to the issuer to exchange a token. `client-secret` uses the Pod's client credentials.
    # `kubernetes` uses its ServiceAccount token, and needs `issuer` and `builtin`. `spiffe` needs SPIRE and
    # `proxy-sidecar`.
    identity: client-secret
    # Mutual TLS with SPIFFE certificates: `disabled`, `permissive` (callers may use it) or `strict` (callers must use
    # it). The last two need SPIRE and `proxy-sidecar`.
    mtls: disabled
    # Mount the Secret with client credentials that the platform's operator creates for each agent's Deployment,
    # StatefulSet or Sandbox. A tool gets such a Secret only if its Pod names it in an annotation.
    operatorCredentials: false
  # The sidecars' images.
  images:
    # The image of the built-in proxy, and of proxy-init in both profiles. Empty means the chart's `image`.
    proxy: ""
    # The image of the proxy in the profile `proxy-sidecar`.
    authbridgeProxy: ghcr.io/rossoctl/cortex/authbridge-lite:v0.6.0
    # The pull policy of the sidecars' images: Always, IfNotPresent or Never.
    pullPolicy: IfNotPresent
    # The names of pull Secrets to add to each injected Pod, for the sidecars' images. They must exist in the Pod's
    # namespace.
    pullSecrets: []
  proxy:
    # How inbound traffic reaches the proxy. `iptables` needs root and NET_ADMIN. It redirects every TCP port that the Pod
    # declares, or one with `proxy-sidecar`, and closes the others. `port` needs no privileges. It gives one of the app's
    # ports to the proxy, and closes none.
    capture: iptables
    # The proxy's port for the app's outbound calls, on loopback.
    port: 15123
    # The port to which `iptables` redirects inbound requests, whichever of the app's ports they are for.
    inboundProxyPort: 15124
    # The port on which the proxy serves its own probes, status and metrics, and relays the app's probes. Only `builtin`
    # can change it.
    healthPort: 15126
    # Inbound ports and port ranges that skip the proxy, over TCP and UDP. Callers need no token on them.
    inboundPortsExclude: []
  # The requests and limits of the containers `authbridge-proxy` and `proxy-init`, in both profiles. Set a request or a
  # limit to null to remove it.
  resources:
    authbridgeProxy:
      requests: {cpu: 10m, memory: 24Mi}
      limits: {cpu: 200m, memory: 384Mi}
    redirectInit:
      requests: {cpu: 10m, memory: 10Mi}
      limits: {cpu: 200m, memory: 32Mi}
  # Inject native sidecars, which start before the app and let Jobs finish. If this is false, the sidecars are ordinary
  # containers, and a Job's Pod is refused.
  nativeSidecars: true
  # Keep a Pod in the Guaranteed QoS class, by raising the requests of the injected containers to their limits.
  keepGuaranteedQoS: true
  # An fsGroup to give to injected Pods that set none. It also changes the group that owns the app's volumes.
  # fsGroup: 0
  # OpenTelemetry settings, which the app's containers get as OTEL_* variables.
  trace:
    # The URL of the OTLP collector, with its scheme, such as `http://`.
    endpoint: ""
    # The collector's protocol: `grpc` or `http`.
    protocol: ""
    # The share of new traces to keep. `{rate: 0.1}` keeps a tenth.
    sampling: {}
  spiffe:
    # The value of the variable SPIFFE_TRUST_DOMAIN in the app's containers.
    trustDomain: ""
  # Different settings for some namespaces, as `[{name: trial, namespaces: [team1], proxy: {capture: port}}]`. An entry
  # may also have a `selector` for Pods. It may set profile, images, resources, proxy, auth, trace and nativeSidecars.
  # If several entries select a Pod, later ones win.
  overrides: []
  # Add-ons: your own containers, volumes and settings, which the webhook adds to the agent and tool Pods that each
  # add-on selects.
  addons: []
  # Rewrites image names so that Pods pull from your internal registry, the mirror.
  mirror:
    # The registry for images that no entry of `rules` matches. Such an image becomes `REGISTRY/ORIGINAL_REGISTRY/PATH`.
    registry: ""
    # Image prefixes to replace, as `[{from: docker.io, to: registry.example/hub}]`. The longest match wins.
    rules: []
    # Image prefixes that are already internal, and are not rewritten.
    keep: []
    # Which images are rewritten. `sidecars` means those of the containers that the webhook adds, and `pod` means every
    # image of an agent or tool Pod.
    scope: sidecars
    # The names of pull Secrets to add to each Pod that pulls from the mirror. They must exist in the Pod's namespace.
    pullSecrets: []
    # Namespaces in which the images of every Pod are rewritten, whether or not it is an agent.
    # With `webhook.failurePolicy: Fail`, no Pod can start there while the webhook is down.
    namespaces: []
    # Have the guard also check that images and Git URLs are in the mirror. This needs `guard.enabled`.
    enforce: false
    git:
      # Rules that rewrite the URLs of Flux GitRepositories in `mirror.namespaces`, as
      # `[{from: github.com, to: "https://git.example/github"}]`.
      rules: []
      # The Secret with which a rewritten GitRepository logs in to the internal Git server.
      secretName: ""

# ValidatingAdmissionPolicies, which the API server applies even while the server is down. They need Kubernetes 1.30.
guard:
  # Deny the changes to a running Pod that would turn its token check off: a new configuration or image for its proxy,
  # or a privileged ephemeral container. This does not depend on `enabled` or `action`. On Kubernetes 1.29 it does nothing.
  lockRunningPods: true
  # The users that may bind a Pod to a node with the proxy's configuration among the Binding's annotations. List any
  # scheduler that copies a Pod's annotations there, as Volcano does.
  trustedSchedulers: ["system:serviceaccount:volcano-system:volcano-scheduler"]
  # Also catch an agent or tool Pod that lacks its proxy, or that got a mesh's sidecar after the webhook's last call.
  enabled: false
  # What happens to a request that fails a check which `enabled` turns on: `warn`, `audit` or `deny`.
  action: deny

identity:
  # Move each Pod that uses SPIRE and the `default` ServiceAccount to an account named after its workload, so that it
  # has its own SPIFFE ID. This gives the server the right to create ServiceAccounts.
  createServiceAccounts: false

# The webhook's own TLS certificate. The server creates and rotates a built-in CA, unless `tls.existingSecret` or
# `certManager.enabled` is set.
tls:
  # The lifetime of the CA, whether it is built in or from cert-manager. The CA is renewed after two thirds of this
  # time.
  caLifetime: 8760h
  # The lifetime of a serving certificate, which is renewed after two thirds of this time. With `certManager.enabled`
  # and `certManager.issuer.create`, it must be under half of `caLifetime`.
  leafLifetime: 168h
  # How long the old built-in CA stays trusted after a new one is created.
  caOverlap: 10m
  # The name of your own Secret, whose `tls.crt` and `tls.key` are valid for `kagenti-webhook.NAMESPACE.svc`.
  existingSecret: ""
  # The CA of `existingSecret`, as PEM or base64. Leave it empty if an annotation in `webhook.annotations` has a CA
  # injector fill in `caBundle`.
  caBundle: ""
  # If this is set, the server answers only callers with a client certificate from this CA. Give it as PEM or base64.
  # Configure the API server to send such a certificate first.
  clientCA: ""
  # The common names that a client certificate may have. Empty means any.
  clientNames: []

certManager:
  # Have cert-manager issue the serving certificate and fill in the webhook's `caBundle`.
  enabled: false
  issuer:
    # Create a self-signed CA and its Issuers. Set this to false to use your own issuer, which must write `ca.crt` into
    # the certificate's Secret.
    create: true
    # The issuer's name. Empty means `kagenti-webhook-selfsigned`.
    name: ""
    # The kind of your own issuer, when `create` is false: Issuer, ClusterIssuer or an external issuer's kind.
    kind: Issuer
    # The API group of an external issuer, such as `awspca.cert-manager.io`. Empty means `cert-manager.io`.
    group: ""

service:
  # The type of the webhook's Service: ClusterIP, NodePort or LoadBalancer.
  type: ClusterIP
  # The Service's port, which the API server calls.
  port: 443
  # Annotations for the Service.
  annotations: {}

metrics:
  # Serve Prometheus metrics.
  enabled: true
  # The port on which the server serves `/metrics`.
  port: 8080
  # Serve the metrics over HTTPS, with the webhook's certificate. The server does not authenticate scrapers.
  secure: false
  serviceMonitor:
    # Create a ServiceMonitor for the Prometheus Operator.
    enabled: false
    # Labels by which your Prometheus selects the ServiceMonitor.
    labels: {}
    # How often Prometheus scrapes the server. Use whole units, such as `1m30s` and not `1.5m`.
    interval: 30s
  podMonitor:
    # Create a PodMonitor for the built-in proxies in all namespaces. It does not depend on `metrics.enabled`.
    enabled: false
    # Labels by which your Prometheus selects the PodMonitor.
    labels: {}
    # How often Prometheus scrapes each proxy, in whole units.
    interval: 30s
  prometheusRule:
    # Create a PrometheusRule with the alerts for the webhook and the proxies.
    enabled: false
    # Labels by which your Prometheus selects the PrometheusRule.
    labels: {}
  dashboard:
    # Create a ConfigMap with the Grafana dashboard.
    enabled: false
    # Labels by which Grafana's dashboard sidecar finds that ConfigMap.
    labels: {grafana_dashboard: "1"}

networkPolicy:
  # Create a NetworkPolicy that allows traffic into the server only on the webhook and metrics ports.
  enabled: false
  # Who may call the webhook, as NetworkPolicy peers. Empty means anyone, because the API server's address is often
  # unknown.
  webhookFrom: []
  # Who may read the metrics, as NetworkPolicy peers. Empty means anyone.
  metricsFrom: []

aks:
  # On AKS, stop the admissions enforcer from rewriting the webhook's namespaceSelector. That rewrite shows as drift,
  # and makes Helm 4 upgrades fail.
  disableEnforcer: false

openshift:
  # On OpenShift, the namespaces of your agents. The chart creates a SecurityContextConstraints that admits injected
  # Pods there.
  agentNamespaces: []

# The port on which the server serves `/healthz` and `/readyz`.
healthPort: 8081
# The server's log level: debug, info, warn or error. At info, it logs one line for each admission.
logLevel: info
# How many seconds a stopping server keeps answering, while Kubernetes removes it from the Service.
shutdownDelaySeconds: 10

rbac:
  # Create the server's roles and their bindings. If this is false, the chart also leaves out `aggregatedRoles` and
  # `doctorRole`.
  create: true
  aggregatedRoles:
    # Let Kubernetes' `view` role read AgentRuntimes, and `edit` and `admin` write them.
    create: true
  doctorRole:
    # Create two ClusterRoles with the rights that `helm kagenti doctor` needs. The chart does not bind them to anyone.
    create: false

serviceAccount:
  # Create the server's ServiceAccount.
  create: true
  # The name of the server's ServiceAccount. Empty means `kagenti-webhook`.
  name: ""
  # Annotations for the server's ServiceAccount.
  annotations: {}

podDisruptionBudget:
  # Create a PodDisruptionBudget, which keeps a server running while nodes are drained.
  enabled: true
  # How many servers may be evicted at once, as a number or a percentage.
  maxUnavailable: 1
  # How many servers must stay available. If it is set, it replaces `maxUnavailable`.
  # minAvailable: 1

# The server's requests and limits. It has no CPU limit, because new agent Pods would wait while it is throttled.
resources:
  requests: {cpu: 50m, memory: 64Mi}
  limits: {memory: 256Mi}

# Annotations for the server's Pods.
podAnnotations: {}
# Labels for the server's Pods.
podLabels: {}
# The security context of the server's Pods. It names no user, so that OpenShift can assign one.
podSecurityContext:
  runAsNonRoot: true
  seccompProfile: {type: RuntimeDefault}
# The security context of the server's container.
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
# The server's liveness probe.
livenessProbe:
  httpGet: {path: /healthz, port: health}
  periodSeconds: 10
  timeoutSeconds: 5
# The server's readiness probe.
readinessProbe:
  httpGet: {path: /readyz, port: health}
  periodSeconds: 2
  timeoutSeconds: 5
# The node selector of the server's Pods.
nodeSelector: {kubernetes.io/os: linux}
# The tolerations of the server's Pods.
tolerations: []
# The affinity of the server's Pods.
affinity: {}
# Topology spread constraints for the server's Pods. Empty spreads them over nodes and zones where possible.
topologySpreadConstraints: []
priorityClass:
  # Create the PriorityClass `kagenti-webhook-server`, so that agents cannot preempt the webhook that they depend on.
  # It has the highest value below Kubernetes' own classes.
  create: true
# A PriorityClass of your own for the server's Pods, such as `system-cluster-critical`. Empty means the chart's, or none
# if `priorityClass.create` is false.
priorityClassName: ""
# Run the server on the node's network. Use this where the API server cannot reach Pod addresses.
hostNetwork: false
