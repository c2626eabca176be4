rossoctl: {enabled: true}
guard: {enabled: true}
webhook: {requireNamespaceLabel: true}
openshift: {agentNamespaces: [team1]}
defaults:
  profile: proxy-sidecar
  auth: {issuer: "https://issuer.example/realms/agents"}
