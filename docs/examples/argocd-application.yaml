# Installs the chart with Argo CD. See docs/gitops.md.
apiVersion: argoproj.io/v1alpha1
kind: Application
metadata:
  name: kagenti-webhook
  namespace: argocd
  annotations:
    # Sync before the agents, which are in wave 0. Argo CD waits for this wave only if you apply argocd-cm-patch.yaml.
    argocd.argoproj.io/sync-wave: "-1"
spec:
  project: default
  destination: {server: https://kubernetes.default.svc, namespace: kagenti-webhook-system}
  source:
    repoURL: https://git.example/kagenti-webhook.git
    targetRevision: main
    path: chart
    helm:
      valuesObject:
        image: {repository: registry.example/kagenti-webhook}
        defaults:
          auth: {issuer: "https://keycloak.example/realms/agents"}
        # This assumes that the platform's operator installs the AgentRuntime CRD. Under Argo CD, the chart
        # cannot detect that. Remove this line if you do not run the operator.
        crds: {install: false}
  syncPolicy:
    automated: {prune: true, selfHeal: true}
    syncOptions: [CreateNamespace=true]
