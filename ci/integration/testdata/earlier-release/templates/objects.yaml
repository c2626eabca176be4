apiVersion: v1
kind: ConfigMap
metadata: {name: {{ .Release.Name }}-defaults}
data:
  config.yaml: {{ toYaml .Values.defaults | quote }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata: {name: {{ .Release.Name }}}
webhooks:
  # It has no rules, so it is never called.
  - name: inject.kagenti.io
    clientConfig: {service: {name: {{ .Release.Name }}, namespace: {{ .Release.Namespace }}}}
    admissionReviewVersions: [v1]
    sideEffects: None
