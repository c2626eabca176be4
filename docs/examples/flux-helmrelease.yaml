# Installs the chart with Flux. See docs/gitops.md.
apiVersion: helm.toolkit.fluxcd.io/v2
kind: HelmRelease
metadata:
  name: kagenti-webhook
  namespace: flux-system
spec:
  interval: 10m
  releaseName: kagenti-webhook
  targetNamespace: kagenti-webhook-system
  storageNamespace: kagenti-webhook-system
  install: {createNamespace: true}
  driftDetection: {mode: enabled}
  chart:
    spec:
      chart: ./chart
      sourceRef: {kind: GitRepository, name: kagenti-webhook}
  values:
    image: {repository: registry.example/kagenti-webhook}
    defaults:
      auth: {issuer: "https://keycloak.example/realms/agents"}
