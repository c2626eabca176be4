{{- define "kagenti-webhook.excludedNamespaces" -}}
{{- $always := list "kube-system" "kube-public" "kube-node-lease" (include "kagenti-webhook.namespace" .) }}
{{- concat $always (.Values.webhook.excludeNamespaces | default list) | uniq | toJson }}
{{- end }}

{{- define "kagenti-webhook.namespaceSelector" -}}
matchExpressions:
  - key: kubernetes.io/metadata.name
    operator: NotIn
    values: {{ include "kagenti-webhook.excludedNamespaces" . }}
  {{- if .Values.webhook.requireNamespaceLabel }}
  - key: kagenti-enabled
    operator: In
    values: ["true"]
  {{- end }}
  {{- with (.Values.webhook.namespaceSelector).matchExpressions }}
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

{{- define "kagenti-webhook.objectSelector" -}}
matchExpressions:
  - key: kagenti.io/type
    operator: In
    values: [agent, tool]
  - key: kagenti.io/inject
    operator: NotIn
    values: [disabled]
  {{- with (.Values.webhook.objectSelector).matchExpressions }}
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
