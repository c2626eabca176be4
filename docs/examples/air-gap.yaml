# The server's own image is not rewritten: nothing could do that for it.
image: {repository: registry.example/kagenti-webhook}
guard: {enabled: true}
defaults:
  mirror:
    registry: registry.example/mirror
    rules:
      - {from: docker.io, to: registry.example/hub}
    keep: [registry.example/apps]
    scope: pod
    pullSecrets: [mirror]
    namespaces: [team1]
    enforce: true
    git:
      rules:
        - {from: github.com, to: "https://git.example/github"}
      secretName: git-example
