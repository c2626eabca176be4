{{- with .Values.tls.clientCA }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "kagenti-webhook.fullname" $ }}-client-ca
  {{- include "kagenti-webhook.metadata" $ | nindent 2 }}
data:
  ca.crt: {{ include "kagenti-webhook.base64PEM" . | b64dec | quote }}
{{- end }}
