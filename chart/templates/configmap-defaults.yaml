apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "kagenti-webhook.fullname" . }}-defaults
  {{- include "kagenti-webhook.metadata" . | nindent 2 }}
  {{- with include "kagenti-webhook.rendersCRD" . }}
  annotations:
    kagenti.io/crd-rendered: {{ quote . }}
  {{- end }}
data:
  config.yaml: |
    {{- include "kagenti-webhook.config" . | nindent 4 }}
