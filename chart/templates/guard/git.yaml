{{- if and (include "kagenti-webhook.guardsMirror" .) .Values.defaults.mirror.namespaces (.Values.defaults.mirror.git).rules }}
{{- $targets := list }}
{{- range .Values.defaults.mirror.git.rules }}
  {{- $targets = append $targets (include "kagenti-webhook.gitTargetPattern" .to) }}
{{- end }}
{{ include "kagenti-webhook.boundPolicy" (list . "git" $.Values.guard.action) }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups: [source.toolkit.fluxcd.io]
        apiVersions: ["*"]
        resources: [gitrepositories]
        operations: [CREATE, UPDATE]
        scope: Namespaced
    matchPolicy: Equivalent
    namespaceSelector:
      {{- include "kagenti-webhook.mirrorNamespaces" . | nindent 6 }}
  validations:
    - expression: >-
        oldObject != null && oldObject.spec.url == object.spec.url
        || {{ toJson $targets }}.exists(target, object.spec.url.matches(target))
      message: "[outside-mirror] this repository is not on the internal Git server. Fix: add a rule for it to {{ include "kagenti-webhook.valuesPrefix" $ }}defaults.mirror.git.rules"
{{- end }}
