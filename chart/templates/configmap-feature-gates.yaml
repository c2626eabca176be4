apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "kagenti-webhook.fullname" . }}-feature-gates
  {{- include "kagenti-webhook.metadata" . | nindent 2 }}
data:
  feature-gates.yaml: |
    {{- include "kagenti-webhook.featureGates" . | nindent 4 }}
