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
  {{- range $platform := include "kagenti-webhook.platforms" . | fromJsonArray }}
  - name: {{ if ne $platform "kagenti" }}{{ $platform }}.{{ end }}inject.kagenti.io
    clientConfig:
      {{- include "kagenti-webhook.clientConfig" (list $ "/mutate-workloads-authbridge") | nindent 6 }}
    rules:
      - apiGroups: [""]
        apiVersions: [v1]
        resources: [pods]
        operations: [CREATE]
        scope: Namespaced
    namespaceSelector:
      {{- include "kagenti-webhook.namespaceSelector" (list $ $platform) | nindent 6 }}
    objectSelector:
      {{- include "kagenti-webhook.objectSelector" (list $ $platform) | nindent 6 }}
    {{- with $.Values.webhook.matchConditions }}
    matchConditions:
      {{- toYaml . | nindent 6 }}
    {{- end }}
    sideEffects: {{ if ($.Values.identity).createServiceAccounts }}NoneOnDryRun{{ else }}None{{ end }}
    {{- include "kagenti-webhook.callPolicy" $ | nindent 4 }}
  {{- end }}
  {{- $mirror := (.Values.defaults).mirror | default dict }}
  {{- if and $mirror.namespaces (or $mirror.registry $mirror.rules) }}
  - name: images.mirror.inject.kagenti.io
    clientConfig:
      {{- include "kagenti-webhook.clientConfig" (list . "/mutate-mirror-images") | nindent 6 }}
    rules:
      - apiGroups: [""]
        apiVersions: [v1]
        resources: [pods]
        operations: [CREATE]
        scope: Namespaced
    namespaceSelector:
      {{- include "kagenti-webhook.mirrorNamespaces" . | nindent 6 }}
    sideEffects: None
    {{- include "kagenti-webhook.callPolicy" . | nindent 4 }}
  {{- end }}
  {{- if and $mirror.namespaces ($mirror.git).rules }}
  - name: git.mirror.inject.kagenti.io
    clientConfig:
      {{- include "kagenti-webhook.clientConfig" (list . "/mutate-mirror-git") | nindent 6 }}
    rules:
      - apiGroups: [source.toolkit.fluxcd.io]
        apiVersions: ["*"]
        resources: [gitrepositories]
        operations: [CREATE, UPDATE]
        scope: Namespaced
    namespaceSelector:
      {{- include "kagenti-webhook.mirrorNamespaces" . | nindent 6 }}
    matchConditions:
      - {name: not-being-deleted, expression: "!has(object.metadata.deletionTimestamp)"}
    sideEffects: None
    {{- include "kagenti-webhook.callPolicy" . | nindent 4 }}
  {{- end }}
{{- end }}
