{{- if .Values.webhook.enabled }}
{{- $namespace := include "kagenti-webhook.namespace" . }}
{{- $annotations := deepCopy (.Values.webhook.annotations | default dict) }}
{{- with include "kagenti-webhook.caSecret" . }}
  {{- $_ := set $annotations "kagenti.io/ca-from-secret" (print $namespace "/" .) }}
{{- end }}
{{- if .Values.certManager.enabled }}
  {{- $_ := set $annotations "cert-manager.io/inject-ca-from" (print $namespace "/" (include "kagenti-webhook.fullname" .)) }}
{{- end }}
{{- if (.Values.aks).disableEnforcer }}
  {{- $_ := set $annotations "admissions.enforcer/disabled" "true" }}
{{- end }}
{{- with include "kagenti-webhook.rendersCRD" . }}
  {{- $_ := set $annotations "kagenti.io/crd-rendered" . }}
{{- end }}
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  name: {{ include "kagenti-webhook.fullname" . }}
  labels:
    {{- include "kagenti-webhook.labels" . | nindent 4 }}
  {{- with $annotations }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
webhooks:
  - name: inject.kagenti.io
    clientConfig:
      {{- include "kagenti-webhook.clientConfig" (list . "/mutate-workloads-authbridge") | nindent 6 }}
    rules:
      - apiGroups: [""]
        apiVersions: [v1]
        resources: [pods]
        operations: [CREATE]
        scope: Namespaced
    namespaceSelector:
      {{- include "kagenti-webhook.namespaceSelector" . | nindent 6 }}
    objectSelector:
      {{- include "kagenti-webhook.objectSelector" . | nindent 6 }}
    {{- with .Values.webhook.matchConditions }}
    matchConditions:
      {{- toYaml . | nindent 6 }}
    {{- end }}
    admissionReviewVersions: [v1]
    sideEffects: {{ if (.Values.identity).createServiceAccounts }}NoneOnDryRun{{ else }}None{{ end }}
    matchPolicy: Equivalent
    reinvocationPolicy: {{ .Values.webhook.reinvocationPolicy | default "IfNeeded" }}
    failurePolicy: {{ .Values.webhook.failurePolicy }}
    timeoutSeconds: {{ .Values.webhook.timeoutSeconds }}
{{- end }}
