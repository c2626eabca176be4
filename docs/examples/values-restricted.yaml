# For agent namespaces that enforce Pod Security restricted.
defaults:
  profile: proxy-sidecar
  auth:
    issuer: https://keycloak.example/realms/agents
  proxy:
    # This needs no privileges. Each app must listen where its PORT and HOST variables say.
    capture: port
