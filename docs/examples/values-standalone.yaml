# For a cluster without the platform. Agent namespaces need nothing.
defaults:
  profile: proxy-sidecar
  auth:
    issuer: https://keycloak.example/realms/agents
# Denies a change to the proxy's configuration on a running Pod. It needs Kubernetes 1.30.
guard:
  enabled: true
