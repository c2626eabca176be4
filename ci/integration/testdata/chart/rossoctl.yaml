rossoctl: {enabled: true}
guard: {enabled: true}
webhook: {requireNamespaceLabel: true}
defaults:
  auth: {issuer: "https://issuer.example/realms/agents"}
