{{- if and (include "kagenti-webhook.guardsMirror" .) .Values.defaults.mirror.namespaces (or .Values.defaults.mirror.registry .Values.defaults.mirror.rules) }}
{{ include "kagenti-webhook.boundPolicy" (list . "namespace-images" $.Values.guard.action) }}
spec:
  failurePolicy: Fail
  matchConstraints:
    {{- include "kagenti-webhook.podRules" (list "pods" "pods/ephemeralcontainers") | nindent 4 }}
    namespaceSelector:
      {{- include "kagenti-webhook.mirrorNamespaces" . | nindent 6 }}
  matchConditions:
    {{- include "kagenti-webhook.podConditions" . | nindent 4 }}
  {{- include "kagenti-webhook.imageValidation" . | nindent 2 }}
{{- end }}
