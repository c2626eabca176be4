# The number of webhook servers.
replicaCount: 2

image:
  # The image of the server and of the built-in proxy, so agent Pods pull it too.
  repository: kagenti-webhook
  # The image's tag. Empty means the chart's `appVersion`.
  tag: ""
  # A digest, such as `sha256:...`, which replaces the tag.
  digest: ""
  # The server's pull policy: `Always`, `IfNotPresent` or `Never`.
  pullPolicy: IfNotPresent

# The server's pull Secrets, as `[{name}]`. Agent Pods use `defaults.images.pullSecrets`.
imagePullSecrets: []

# Replaces `kagenti-webhook` in labels and object names.
nameOverride: ""
# Replaces `kagenti-webhook` in object names only.
fullnameOverride: ""
# Replaces the release's namespace.
namespaceOverride: ""

namespace:
  # Create the webhook's Namespace. `helm uninstall` keeps it.
  create: false

crds:
  # Install and upgrade the AgentRuntime CRD, unless something else owns it. `helm uninstall` keeps it.
  install: true

webhook:
  # Create the MutatingWebhookConfiguration. Without it, no Pod is injected.
  enabled: true
  # While no server answers, `Fail` refuses new agent Pods, and `Ignore` starts them without the proxy.
  failurePolicy: Fail
  # How long the API server waits, from 1 to 30.
  timeoutSeconds: 10
  # With `Never`, containers from later webhooks are not configured, and a mesh that injects later, as Linkerd does,
  # breaks the Pod.
  reinvocationPolicy: IfNeeded
  # Inject only in namespaces labelled `kagenti-enabled: "true"`, or `rossoctl-enabled: "true"` for Pods with
  # `rossoctl.io/type`.
  requireNamespaceLabel: false
  # Namespaces that are never injected, besides kube-system, kube-public, kube-node-lease and the webhook's own.
  excludeNamespaces: []
  namespaceSelector:
    # Extra expressions that a namespace must match.
    matchExpressions: []
  objectSelector:
    # Extra expressions that a Pod must match.
    matchExpressions: []
  # CEL conditions that a request must match, as `[{name, expression}]`.
  matchConditions: []
  # The MutatingWebhookConfiguration's annotations.
  annotations: {}
  # A server outside the cluster, as `https://HOST:PORT`. Use it with `replicaCount: 0`.
  url: ""
  # The server's port.
  port: 9443

# Cluster-wide switches, which no label, annotation or AgentRuntime overrides.
featureGates:
  # If this is false, all new Pods start without the proxy.
  globalEnabled: true
  # Inject tools as well as agents. Otherwise anyone can call them.
  injectTools: true

rossoctl:
  # Also read `rossoctl.io` labels and annotations, and AgentRuntimes of `agent.rossoctl.dev`. Turn the Rossoctl
  # operator's injector off first.
  enabled: false

defaults:
  # The proxy: `builtin`, or upstream's AuthBridge as `proxy-sidecar`. Empty means `builtin`.
  profile: ""
  # An AgentRuntime's `auth.inbound` replaces the values of the same name. Only `builtin` supports `caBundle`, `allow`,
  # `publicURL`, `preserveHost`, `corsPreflight`, other `openPaths` and a route's `tls`.
  auth:
    # The tokens' exact `iss` claim. Empty means the cluster, so callers present ServiceAccount tokens from the agent's
    # namespace. With `proxy-sidecar` or client credentials, empty means the issuer in the namespace's ConfigMap
    # `authbridge-config`.
    issuer: ""
    # The URL of the signing keys. Empty means discovery, or Keycloak's path with `proxy-sidecar`.
    jwksURL: ""
    # The URL for token exchange. Empty works as for `jwksURL`.
    tokenURL: ""
    # The issuer's private CA, as PEM of at most 64 KiB. Public CAs stay trusted.
    caBundle: ""
    # The `aud` claim that tokens need. Empty means `NAMESPACE/WORKLOAD`. With client credentials, `builtin` also
    # accepts the client ID, and `proxy-sidecar` accepts only that.
    audience: ""
    # More audiences to accept. Agents share an audience set here or in `audience`, so a token for one passes the
    # others.
    audiences: []
    # Rules for callers, as `[{clients, serviceAccounts, subjects, scopes, claims}]`. A caller must match every field of
    # one rule. Here and in overrides, `[]` means no rules. In an AgentRuntime, it admits nobody.
    allow: []
    # The URL that MCP clients call, which is also an audience. It names one workload, so set it in an override or
    # AgentRuntime.
    publicURL: ""
    # Give the app the caller's `Host` header instead of a loopback address.
    preserveHost: false
    # Let a browser's preflight get CORS headers without a token.
    corsPreflight: false
    # Paths where GET and HEAD need no token. `*` matches within one segment, and a final `/**` matches any depth.
    openPaths: [/healthz, /readyz, /livez, /.well-known/**]
    # Hosts for which the proxy gets a token, as `[{host, targetAudience, tokenScopes, tokenURL, action, tls}]`. The
    # AgentRuntime's and the namespace's routes come first.
    routes: []
    # When a routed call has no token, `deny` answers 401, `allow` passes it, and `client-credentials` gets the agent's
    # own token. With the cluster as the issuer, every routed call gets the agent's token.
    noTokenPolicy: deny
    # How the proxy logs in to the issuer: `client-secret`, `kubernetes` (which needs `issuer` and `builtin`) or
    # `spiffe` (which needs SPIRE and `proxy-sidecar`).
    identity: client-secret
    # Callers may use mutual TLS with `permissive`, and must with `strict`. Both need SPIRE and `proxy-sidecar`.
    mtls: disabled
    # Mount the client credentials that the platform's operator creates for each agent. A tool must name its Secret in
    # an annotation.
    operatorCredentials: false
  images:
    # The image of the built-in proxy and of `proxy-init`. Empty means `image`.
    proxy: ""
    # The image of `proxy-sidecar`.
    authbridgeProxy: ghcr.io/rossoctl/cortex/authbridge-lite:v0.6.0
    # The sidecars' pull policy.
    pullPolicy: IfNotPresent
    # The names of the sidecars' pull Secrets, which must exist in each Pod's namespace.
    pullSecrets: []
  proxy:
    # `iptables` needs root and NET_ADMIN. It redirects every declared TCP port (one with `proxy-sidecar`) and closes
    # the others. `port` needs no privileges, protects one port and closes none.
    capture: iptables
    # The loopback port for outbound calls.
    port: 15123
    # The port to which `iptables` redirects requests.
    inboundProxyPort: 15124
    # The port for probes, status and metrics. Only `builtin` can change it.
    healthPort: 15126
    # TCP and UDP ports and ranges that skip the proxy and need no token.
    inboundPortsExclude: []
  # The resources of `authbridge-proxy` and `proxy-init`. Null removes a request or limit.
  resources:
    authbridgeProxy:
      requests: {cpu: 10m, memory: 24Mi}
      limits: {cpu: 200m, memory: 384Mi}
    redirectInit:
      requests: {cpu: 10m, memory: 10Mi}
      limits: {cpu: 200m, memory: 32Mi}
  # Inject native sidecars. Otherwise they are ordinary containers, and a Job's Pod is refused.
  nativeSidecars: true
  # Keep a Guaranteed Pod in its class by raising injected containers' requests to their limits.
  keepGuaranteedQoS: true
  # An fsGroup for injected Pods that set none. It changes the group of the app's volumes.
  # fsGroup: 0
  # The app's OpenTelemetry settings: the collector's URL with its scheme, the protocol `grpc` or `http`, and sampling
  # such as `{rate: 0.1}`.
  trace:
    endpoint: ""
    protocol: ""
    sampling: {}
  spiffe:
    # The app's `SPIFFE_TRUST_DOMAIN`.
    trustDomain: ""
  # Settings for some Pods, as `[{name, namespaces, selector}]` with any of `profile`, `images`, `resources`, `proxy`,
  # `auth`, `trace` and `nativeSidecars`. Later entries win.
  overrides: []
  # Your own containers, volumes and settings to add to agents and tools.
  addons: []
  mirror:
    # The mirror for images that match no rule. They become `REGISTRY/ORIGINAL_REGISTRY/PATH`.
    registry: ""
    # Image prefixes to replace, as `[{from: docker.io, to: registry.example/hub}]`. The longest match wins.
    rules: []
    # Image prefixes that are never rewritten.
    keep: []
    # `sidecars` rewrites the injected containers' images. `pod` rewrites every image of an agent or tool.
    scope: sidecars
    # The names of the mirror's pull Secrets, which must exist in each Pod's namespace.
    pullSecrets: []
    # Namespaces where every Pod's images are rewritten. With `failurePolicy: Fail`, nothing starts there while the
    # webhook is down.
    namespaces: []
    # Have the guard require mirrored images and Git URLs. This needs `guard.enabled`.
    enforce: false
    # Rules for the URLs of Flux GitRepositories in `mirror.namespaces`, as `[{from, to}]`, and the Secret for their
    # login.
    git:
      rules: []
      secretName: ""

# Admission policies that apply even while the server is down. They need Kubernetes 1.30.
guard:
  # Deny changes that would turn off a running Pod's token check, regardless of `enabled` and `action`.
  lockRunningPods: true
  # The usernames of schedulers that may copy the proxy's configuration into a Binding's annotations.
  trustedSchedulers: ["system:serviceaccount:volcano-system:volcano-scheduler"]
  # Catch agents and tools that lack their proxy, or got a mesh's sidecar after injection.
  enabled: false
  # What happens to the requests that `enabled` catches: `warn`, `audit` or `deny`.
  action: deny

identity:
  # Move SPIRE Pods from the `default` ServiceAccount to one per workload. This lets the server create ServiceAccounts.
  createServiceAccounts: false

tls:
  # The lifetime of the webhook's CA. Certificates are renewed after two thirds of their lifetime.
  caLifetime: 8760h
  # The serving certificate's lifetime. With the chart's cert-manager issuer, it must be under half of `caLifetime`.
  leafLifetime: 168h
  # How long a replaced built-in CA stays trusted.
  caOverlap: 10m
  # Your own TLS Secret for `kagenti-webhook.NAMESPACE.svc`, instead of the built-in CA.
  existingSecret: ""
  # That Secret's CA, as PEM or base64. Leave it empty if a CA injector supplies it.
  caBundle: ""
  # Require client certificates from this CA, given as PEM or base64. Configure the API server to send one first.
  clientCA: ""
  # The common names allowed in client certificates. Empty means any.
  clientNames: []

certManager:
  # Have cert-manager issue the serving certificate.
  enabled: false
  # Create a self-signed issuer, or set `create: false` and name your own, which must write `ca.crt`. An empty name
  # means `kagenti-webhook-selfsigned`, and an empty group means `cert-manager.io`.
  issuer:
    create: true
    name: ""
    kind: Issuer
    group: ""

# The webhook's Service. Its type may also be NodePort or LoadBalancer.
service:
  type: ClusterIP
  port: 443
  annotations: {}

metrics:
  # Serve Prometheus metrics.
  enabled: true
  # The port of `/metrics`.
  port: 8080
  # Serve metrics over HTTPS. Scrapers are not authenticated.
  secure: false
  # A ServiceMonitor for the server, with the labels by which your Prometheus selects it. Write intervals in whole
  # units, such as `1m30s`.
  serviceMonitor:
    enabled: false
    labels: {}
    interval: 30s
  # A PodMonitor for all built-in proxies, regardless of `metrics.enabled`.
  podMonitor:
    enabled: false
    labels: {}
    interval: 30s
  # A PrometheusRule with the alerts.
  prometheusRule:
    enabled: false
    labels: {}
  # A ConfigMap with the Grafana dashboard.
  dashboard:
    enabled: false
    labels: {grafana_dashboard: "1"}

# A NetworkPolicy that opens only the server's webhook and metrics ports, to these peers. An empty list means anyone.
networkPolicy:
  enabled: false
  webhookFrom: []
  metricsFrom: []

aks:
  # Stop AKS from rewriting the webhook's namespaceSelector, which makes Helm 4 upgrades fail.
  disableEnforcer: false

openshift:
  # Your agents' namespaces, where the chart's SecurityContextConstraints admits injected Pods.
  agentNamespaces: []

# The port of the server's probes.
healthPort: 8081
# The server's log level: `debug`, `info`, `warn` or `error`.
logLevel: info
# How long a stopping server keeps answering.
shutdownDelaySeconds: 10

rbac:
  # Create the server's roles and bindings. `aggregatedRoles` and `doctorRole` need this.
  create: true
  aggregatedRoles:
    # Let the role `view` read AgentRuntimes, and `edit` and `admin` write them.
    create: true
  doctorRole:
    # Create unbound ClusterRoles for `helm kagenti doctor`.
    create: false

# The server's ServiceAccount. An empty name means `kagenti-webhook`.
serviceAccount:
  create: true
  name: ""
  annotations: {}

# The servers' PodDisruptionBudget. If you set `minAvailable`, it replaces `maxUnavailable`.
podDisruptionBudget:
  enabled: true
  maxUnavailable: 1

# The server's resources. A CPU limit would make new agent Pods wait.
resources:
  requests: {cpu: 50m, memory: 64Mi}
  limits: {memory: 256Mi}

# The server Pods' annotations.
podAnnotations: {}
# The server Pods' labels.
podLabels: {}
# The server Pods' security context. It names no user, so that OpenShift can assign one.
podSecurityContext:
  runAsNonRoot: true
  seccompProfile: {type: RuntimeDefault}
# The server container's security context.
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
# The server's node selector.
nodeSelector: {kubernetes.io/os: linux}
# The server's tolerations.
tolerations: []
# The server's affinity.
affinity: {}
# The server's spread constraints. Empty spreads its Pods over nodes and zones where possible.
topologySpreadConstraints: []
priorityClass:
  # Create a PriorityClass, so that agents cannot preempt the server.
  create: true
# Your own PriorityClass, instead of the chart's.
priorityClassName: ""
# Use the node's network, for an API server that cannot reach Pod addresses.
hostNetwork: false
