# Chart values for a cluster without the Kagenti platform. Agent namespaces need no ConfigMaps or Secrets.
defaults:
  auth:
    issuer: https://keycloak.example/realms/agents
# The guard denies a new agent or tool Pod that lacks its proxy. It needs Kubernetes 1.30.
guard:
  enabled: true
