{{- if and (include "kagenti-webhook.guardsMirror" .) (or .Values.defaults.mirror.registry .Values.defaults.mirror.rules) }}
{{- range $platform := include "kagenti-webhook.platforms" . | fromJsonArray }}
---
{{ include "kagenti-webhook.boundPolicy" (list $ (include "kagenti-webhook.policySuffix" (list "agent-images" $platform)) $.Values.guard.action) }}
spec:
  failurePolicy: Fail
  matchConstraints:
    {{- include "kagenti-webhook.podRules" (list "pods" "pods/ephemeralcontainers") | nindent 4 }}
    namespaceSelector:
      {{- include "kagenti-webhook.namespaceSelector" (list $ $platform) | nindent 6 }}
        {{- with $.Values.defaults.mirror.namespaces }}
        # These have a policy for all their Pods.
        - key: kubernetes.io/metadata.name
          operator: NotIn
          values: {{ toJson . }}
        {{- end }}
    objectSelector:
      {{- include "kagenti-webhook.objectSelector" (list $ $platform) | nindent 6 }}
  matchConditions:
    {{- include "kagenti-webhook.podConditions" $ | nindent 4 }}
    {{- with $.Values.webhook.matchConditions }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
  {{- include "kagenti-webhook.imageValidation" $ | nindent 2 }}
{{- end }}
{{- end }}
