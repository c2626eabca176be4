# Chart values for a cluster with a token issuer of its own. Agent namespaces need no ConfigMaps or Secrets.
defaults:
  auth:
    # Without this value, callers present the cluster's ServiceAccount tokens.
    issuer: https://keycloak.example/realms/agents
# The guard denies a new agent or tool Pod that lacks its proxy. It needs Kubernetes 1.30.
guard:
  enabled: true
