# Chart values for a cluster that runs Kagenti v0.6.
# Turn the injector of the platform's operator off first, as docs/beside-the-platform.md shows.
defaults:
  # This is the platform's own proxy. The default profile, builtin, cannot use SPIRE.
  profile: proxy-sidecar
  auth:
    # No issuer is set, because the platform names it in a ConfigMap in each agent namespace.
    # Mount the client credentials that the operator creates for each agent.
    operatorCredentials: true
webhook:
  # Inject only in the namespaces that the platform has prepared and labelled.
  requireNamespaceLabel: true
crds:
  # The operator installs the AgentRuntime CRD.
  install: false
