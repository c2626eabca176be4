{{- if and (or .Values.metrics.enabled (.Values.metrics.podMonitor).enabled) (.Values.metrics.dashboard).enabled }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "kagenti-webhook.fullname" . }}-dashboard
  {{- include "kagenti-webhook.metadataWith" (list . .Values.metrics.dashboard.labels) | nindent 2 }}
data:
  kagenti-webhook.json: |
    {{- .Files.Get "dashboard.json" | trim | nindent 4 }}
{{- end }}
