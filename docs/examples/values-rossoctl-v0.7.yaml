# For Rossoctl v0.7. Turn the operator's injector off first, as docs/beside-the-platform.md shows.
rossoctl:
  enabled: true
defaults:
  profile: proxy-sidecar
  auth:
    # There is no issuer here, because the platform puts it in each agent namespace.
    operatorCredentials: true
webhook:
  # Inject only in the namespaces that the platform has prepared.
  requireNamespaceLabel: true
crds:
  # The operator installs its own AgentRuntime CRD, which has the same plural and short names as ours.
  install: false
