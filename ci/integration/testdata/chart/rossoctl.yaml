rossoctl: {enabled: true}
guard: {enabled: true}
webhook: {requireNamespaceLabel: true}
defaults:
  profile: proxy-sidecar
  auth: {issuer: "https://issuer.example/realms/agents"}
