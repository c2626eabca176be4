# Each namespace has its own issuer. The tests replace $NAME with an address on loopback.
replicaCount: 0
webhook:
  url: https://$WEBHOOK
defaults:
  overrides:
    # The namespace no-issuer has no entry, so its issuer is the cluster.
    - name: keycloak
      namespaces: [team1]
      auth: {issuer: $KEYCLOAK}
    - name: keycloak-without-a-secret
      namespaces: [team1]
      selector: {matchLabels: {app: report-agent}}
      auth: {identity: kubernetes}
    - name: oidc-provider
      namespaces: [oidc-provider]
      auth: {issuer: $OIDC_PROVIDER}
