{{- if and .Values.certManager.enabled .Values.certManager.issuer.create }}
{{- $name := print (include "kagenti-webhook.fullname" .) "-root" }}
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  name: {{ $name }}
  {{- include "kagenti-webhook.metadata" . | nindent 2 }}
spec:
  ca:
    secretName: {{ $name }}
{{- end }}
