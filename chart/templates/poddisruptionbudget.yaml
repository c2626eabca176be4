{{- $budget := .Values.podDisruptionBudget }}
{{- if and $budget.enabled .Values.replicaCount }}
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: {{ include "kagenti-webhook.fullname" . }}
  {{- include "kagenti-webhook.metadata" . | nindent 2 }}
spec:
  {{- if kindIs "invalid" $budget.minAvailable }}
  maxUnavailable: {{ kindIs "invalid" $budget.maxUnavailable | ternary 1 $budget.maxUnavailable }}
  {{- else }}
  minAvailable: {{ $budget.minAvailable }}
  {{- end }}
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      {{- include "kagenti-webhook.selectorLabels" . | nindent 6 }}
{{- end }}
