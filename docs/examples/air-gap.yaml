# Chart values for a cluster that may pull only from an internal registry. See docs/addons.md.

# The webhook cannot rewrite its own image, so name the internal copy here. Agents' proxies run it too.
image: {repository: registry.example/kagenti-webhook}
guard: {enabled: true}
defaults:
  mirror:
    registry: registry.example/mirror
    rules:
      - {from: docker.io, to: registry.example/hub}
    # Without the second entry, agents would look for the chart's image under registry.example/mirror.
    keep: [registry.example/apps, registry.example/kagenti-webhook]
    scope: pod
    pullSecrets: [mirror]
    namespaces: [team1]
    enforce: true
    git:
      rules:
        - {from: github.com, to: "https://git.example/github"}
      secretName: git-example
