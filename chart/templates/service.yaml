apiVersion: v1
kind: Service
metadata:
  name: {{ include "kagenti-webhook.fullname" . }}
  {{- include "kagenti-webhook.metadata" . | nindent 2 }}
  {{- with .Values.service.annotations }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  type: {{ .Values.service.type }}
  selector:
    {{- include "kagenti-webhook.selectorLabels" . | nindent 4 }}
  ports:
    - {name: webhook, port: {{ .Values.service.port }}, targetPort: webhook, protocol: TCP}
