{{- if and .Values.certManager.enabled .Values.certManager.issuer.create }}
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  name: {{ include "kagenti-webhook.issuer" . | quote }}
  {{- include "kagenti-webhook.metadata" . | nindent 2 }}
spec:
  selfSigned: {}
{{- end }}
