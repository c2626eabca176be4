apiVersion: v1
kind: Namespace
metadata: {name: kagenti-webhook-system}
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: kagenti-webhook, namespace: kagenti-webhook-system}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: kagenti-webhook-defaults, namespace: kagenti-webhook-system}
data: {config.yaml: "{}"}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: kagenti-webhook-feature-gates, namespace: kagenti-webhook-system}
data: {feature-gates.yaml: "{}"}
---
apiVersion: v1
kind: Service
metadata: {name: kagenti-webhook-webhook-service, namespace: kagenti-webhook-system}
spec: {ports: [{port: 443}]}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: kagenti-webhook-controller-manager, namespace: kagenti-webhook-system}
spec:
  selector: {matchLabels: {control-plane: controller-manager}}
  template: {metadata: {labels: {control-plane: controller-manager}}, spec: {containers: [{name: manager, image: earlier}]}}
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata: {name: kagenti-webhook-authbridge-mutating-webhook-configuration}
webhooks:
  - name: inject.kagenti.io
    clientConfig: {service: {name: kagenti-webhook-webhook-service, namespace: kagenti-webhook-system}}
    rules: [{apiGroups: [""], apiVersions: [v1], resources: [pods], operations: [CREATE]}]
    namespaceSelector: {matchLabels: {kagenti-enabled: "true"}}
    admissionReviewVersions: [v1]
    sideEffects: NoneOnDryRun
