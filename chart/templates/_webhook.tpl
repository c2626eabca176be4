{{/*
The platforms whose names are read, as a JSON list. A platform's labels are PLATFORM.io/KEY on a Pod and
PLATFORM-enabled on a namespace. A label selector has no "or", so each gets its own webhook entry and policies.
*/}}
{{- define "kagenti-webhook.platforms" -}}
{{- if (.Values.rossoctl).enabled }}["kagenti", "rossoctl"]{{ else }}["kagenti"]{{ end }}
{{- end }}

{{/* The values of the type label that ask for injection, as a JSON list. */}}
{{- define "kagenti-webhook.injectedTypes" -}}
{{- if eq (toString (.Values.featureGates).injectTools) "false" }}["agent"]{{ else }}["agent", "tool"]{{ end }}
{{- end }}

{{/* The namespaces that are never injected, whatever the values say, as a JSON list. */}}
{{- define "kagenti-webhook.alwaysExcludedNamespaces" -}}
{{- list "kube-system" "kube-public" "kube-node-lease" (include "kagenti-webhook.namespace" .) | uniq | toJson }}
{{- end }}

{{- define "kagenti-webhook.excludedNamespaces" -}}
{{- $always := include "kagenti-webhook.alwaysExcludedNamespaces" . | fromJsonArray }}
{{- concat $always (.Values.webhook.excludeNamespaces | default list) | uniq | toJson }}
{{- end }}

{{/* Takes the root and a platform. */}}
{{- define "kagenti-webhook.namespaceSelector" -}}
{{- $root := first . }}
{{- $platform := last . -}}
matchExpressions:
  - key: kubernetes.io/metadata.name
    operator: NotIn
    values: {{ include "kagenti-webhook.excludedNamespaces" $root }}
  {{- if $root.Values.webhook.requireNamespaceLabel }}
  - key: {{ $platform }}-enabled
    operator: In
    values: ["true"]
  {{- end }}
  {{- with ($root.Values.webhook.namespaceSelector).matchExpressions }}
  {{- toYaml . | nindent 2 }}
  {{- end }}
{{- end }}

{{- define "kagenti-webhook.mirrorNamespaces" -}}
matchExpressions:
  - key: kubernetes.io/metadata.name
    operator: NotIn
    values: {{ include "kagenti-webhook.excludedNamespaces" . }}
  - key: kubernetes.io/metadata.name
    operator: In
    values: {{ toJson .Values.defaults.mirror.namespaces }}
{{- end }}

{{- define "kagenti-webhook.callPolicy" -}}
admissionReviewVersions: [v1]
matchPolicy: Equivalent
reinvocationPolicy: {{ .Values.webhook.reinvocationPolicy | default "IfNeeded" }}
failurePolicy: {{ .Values.webhook.failurePolicy }}
timeoutSeconds: {{ .Values.webhook.timeoutSeconds }}
{{- end }}

{{/* Takes the root and a platform. No Pod matches the selectors of both, and an opt-out under either name counts. */}}
{{- define "kagenti-webhook.objectSelector" -}}
{{- $root := first . }}
{{- $platform := last . -}}
matchExpressions:
  - key: {{ $platform }}.io/type
    operator: In
    values: {{ include "kagenti-webhook.injectedTypes" $root }}
  {{- if ne $platform "kagenti" }}
  - key: kagenti.io/type
    operator: NotIn
    values: {{ include "kagenti-webhook.injectedTypes" $root }}
  {{- end }}
  {{- range include "kagenti-webhook.platforms" $root | fromJsonArray }}
  - key: {{ . }}.io/inject
    operator: NotIn
    values: [disabled]
  {{- end }}
  {{- with ($root.Values.webhook.objectSelector).matchExpressions }}
  {{- toYaml . | nindent 2 }}
  {{- end }}
{{- end }}

{{/* Takes the root and a path. caBundle is rendered only when it is yours, so that each field has one writer. */}}
{{- define "kagenti-webhook.clientConfig" -}}
{{- $root := first . }}
{{- with $root.Values.webhook.url -}}
url: {{ print (. | trimSuffix "/" | trimSuffix "/mutate-workloads-authbridge") (last $) | quote }}
{{- else -}}
service:
  name: {{ include "kagenti-webhook.fullname" $root }}
  namespace: {{ include "kagenti-webhook.namespace" $root | quote }}
  port: {{ $root.Values.service.port }}
  path: {{ last . }}
{{- end }}
{{- with $root.Values.tls.caBundle }}
caBundle: {{ include "kagenti-webhook.base64PEM" . }}
{{- end }}
{{- end }}
