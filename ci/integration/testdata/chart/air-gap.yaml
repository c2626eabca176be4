guard: {enabled: true, action: warn}
defaults:
  mirror:
    registry: registry.example/mirror
    namespaces: [team1]
    enforce: true
    git: {rules: [{from: github.com, to: "https://git.example/github"}]}
