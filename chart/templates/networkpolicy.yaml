{{- if (.Values.networkPolicy).enabled }}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: {{ include "kagenti-webhook.fullname" . }}
  {{- include "kagenti-webhook.metadata" . | nindent 2 }}
spec:
  podSelector:
    matchLabels:
      {{- include "kagenti-webhook.selectorLabels" . | nindent 6 }}
  policyTypes: [Ingress]
  ingress:
    - ports: [{port: webhook, protocol: TCP}]
      {{- with .Values.networkPolicy.webhookFrom }}
      from:
        {{- toYaml . | nindent 8 }}
        # helm test
        - podSelector:
            matchLabels: {app.kubernetes.io/instance: {{ quote $.Release.Name }}, app.kubernetes.io/component: test}
      {{- end }}
    {{- if .Values.metrics.enabled }}
    - ports: [{port: metrics, protocol: TCP}]
      {{- with .Values.networkPolicy.metricsFrom }}
      from:
        {{- toYaml . | nindent 8 }}
      {{- end }}
    {{- end }}
{{- end }}
