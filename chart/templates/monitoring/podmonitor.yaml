{{- if (.Values.metrics.podMonitor).enabled }}
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: {{ include "kagenti-webhook.fullname" . }}-proxies
  {{- include "kagenti-webhook.metadataWith" (list . .Values.metrics.podMonitor.labels) | nindent 2 }}
spec:
  namespaceSelector: {any: true}
  # No one label marks a Pod with a proxy, so the port's name selects it. Prometheus sees the ports of init containers too.
  selector: {}
  # Anyone can give a port this name. A proxy stays below this even if its app uses every status code.
  sampleLimit: 2000
  podMetricsEndpoints:
    - port: kagenti-health
      interval: {{ .Values.metrics.podMonitor.interval | default "30s" | quote }}
{{- end }}
