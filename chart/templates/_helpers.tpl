{{/* Names leave out the release's, since a cluster has one injector and the docs can then name its objects. */}}
{{- define "kagenti-webhook.name" -}}
{{ .Values.nameOverride | default "kagenti-webhook" }}
{{- end }}

{{- define "kagenti-webhook.fullname" -}}
{{ .Values.fullnameOverride | default (include "kagenti-webhook.name" .) }}
{{- end }}

{{- define "kagenti-webhook.namespace" -}}
{{ .Values.namespaceOverride | default .Release.Namespace }}
{{- end }}

{{- define "kagenti-webhook.serviceAccount" -}}
{{ .Values.serviceAccount.name | default (include "kagenti-webhook.fullname" .) }}
{{- end }}

{{/* The server's version, as a tag or a label may hold it. The chart's own version can carry Flux's Git revision. */}}
{{- define "kagenti-webhook.version" -}}
{{ .Chart.AppVersion | replace "+" "_" }}
{{- end }}

{{- define "kagenti-webhook.image" -}}
{{- $image := .Values.image }}
{{- if $image.digest }}
{{- $image.repository }}@{{ $image.digest }}
{{- else }}
{{- /* toJson, as an all-digit tag is a float that would print as 2.0260101e+07. */}}
{{- $image.repository }}:{{ $image.tag | default (include "kagenti-webhook.version" .) | toJson | trimAll "\"" }}
{{- end }}
{{- end }}

{{- define "kagenti-webhook.selectorLabels" -}}
app.kubernetes.io/name: {{ include "kagenti-webhook.name" . | quote }}
app.kubernetes.io/instance: {{ .Release.Name | quote }}
app.kubernetes.io/component: injector
{{- end }}

{{- define "kagenti-webhook.labels" -}}
{{ include "kagenti-webhook.selectorLabels" . }}
app.kubernetes.io/part-of: kagenti
app.kubernetes.io/version: {{ include "kagenti-webhook.version" . | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end }}

{{/* The namespace and labels of a namespaced object. */}}
{{- define "kagenti-webhook.metadata" -}}
namespace: {{ include "kagenti-webhook.namespace" . | quote }}
labels:
  {{- include "kagenti-webhook.labels" . | nindent 2 }}
{{- end }}

{{/* The annotations that stop Helm, Argo CD and Flux from deleting an object. */}}
{{- define "kagenti-webhook.keepAnnotations" -}}
helm.sh/resource-policy: keep
argocd.argoproj.io/sync-options: Prune=false,Delete=false
kustomize.toolkit.fluxcd.io/prune: disabled
{{- end }}

{{/*
What comes before this chart's keys in the user's values: nothing, or "NAME." for each level of subchart.
Put it before every key in a message. A template's path is PARENT/charts/NAME/templates, where NAME is the alias, if any.
*/}}
{{- define "kagenti-webhook.valuesPrefix" -}}
{{- range .Template.BasePath | trimSuffix "/templates" | splitList "/charts/" | rest }}{{ . }}.{{ end }}
{{- end }}

{{/* Takes a duration such as 1h30m, and returns its nanoseconds. Helm parses a duration only to add it to a date. */}}
{{- define "kagenti-webhook.nanoseconds" -}}
{{- $epoch := mustToDate "2006-01-02T15:04:05Z07:00" "1970-01-01T00:00:00Z" }}
{{- (mustDateModify . $epoch).UnixNano }}
{{- end }}

{{/* The Secret that the server mounts its certificate from. Empty for the built-in CA. */}}
{{- define "kagenti-webhook.tlsSecret" -}}
{{- if .Values.certManager.enabled }}{{ include "kagenti-webhook.fullname" . }}-tls
{{- else if .Values.tls.existingSecret }}{{ .Values.tls.existingSecret }}
{{- end }}
{{- end }}

{{/* The Secret of the built-in CA. Empty for the other sources. */}}
{{- define "kagenti-webhook.caSecret" -}}
{{- if not (include "kagenti-webhook.tlsSecret" .) }}{{ include "kagenti-webhook.fullname" . }}-ca{{ end }}
{{- end }}

{{/* The chart's own PriorityClass. Empty if it creates none. */}}
{{- define "kagenti-webhook.priorityClass" -}}
{{- if (.Values.priorityClass).create }}{{ include "kagenti-webhook.fullname" . }}-server{{ end }}
{{- end }}

{{- define "kagenti-webhook.issuer" -}}
{{ .Values.certManager.issuer.name | default (print (include "kagenti-webhook.fullname" .) "-selfsigned") }}
{{- end }}

{{/* Takes PEM, or base64 of PEM, and returns base64. */}}
{{- define "kagenti-webhook.base64PEM" -}}
{{ contains "-----BEGIN" . | ternary (b64enc .) (nospace .) }}
{{- end }}

{{/* Takes the root and more labels. Like metadata, for objects that others find by label. */}}
{{- define "kagenti-webhook.metadataWith" -}}
namespace: {{ include "kagenti-webhook.namespace" (first .) | quote }}
labels:
  {{- merge (include "kagenti-webhook.labels" (first .) | fromYaml) (last . | default dict) | toYaml | nindent 2 }}
{{- end }}

{{/* Where, and as whom, the server's image runs. */}}
{{- define "kagenti-webhook.podPlacement" -}}
{{- range $field, $value := dict "imagePullSecrets" .Values.imagePullSecrets "securityContext" .Values.podSecurityContext "nodeSelector" .Values.nodeSelector "tolerations" .Values.tolerations }}
{{- with $value }}
{{ $field }}:
  {{- toYaml . | nindent 2 }}
{{- end }}
{{- end }}
{{- end }}

{{/* The address of docs/ in this version. The chart's own version will not do, since Flux may add a revision to it. */}}
{{- define "kagenti-webhook.manual" -}}
{{ .Chart.Home }}/blob/v{{ .Chart.AppVersion }}/docs
{{- end }}
