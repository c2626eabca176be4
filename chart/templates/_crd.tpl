{{/*
"true" when this release renders the CRD: when it is wanted, and absent or already ours.

Helm deletes whatever an upgrade stops rendering, unless the live object says keep.
Another chart can strip that annotation, so such an upgrade is stopped here.
*/}}
{{- define "kagenti-webhook.rendersCRD" -}}
{{- $name := "agentruntimes.agent.kagenti.dev" }}
{{- $live := dict }}
{{- if or .Values.crds.install .Release.IsUpgrade }}
  {{- $live = lookup "apiextensions.k8s.io/v1" "CustomResourceDefinition" "" $name }}
{{- end }}
{{- if and .Values.crds.install (or (not $live) (include "kagenti-webhook.owns" (list . $live))) }}
  {{- "true" }}
{{- else if and $live .Release.IsUpgrade (ne (dig "metadata" "annotations" "helm.sh/resource-policy" "" $live) "keep") }}
  {{- if include "kagenti-webhook.renderedCRD" . }}
    {{- fail (printf "this upgrade would delete CRD %s and every AgentRuntime: the release no longer renders it, and its keep annotation is gone. Run this, then upgrade again:\n  kubectl annotate crd %s helm.sh/resource-policy=keep --overwrite" $name $name) }}
  {{- end }}
{{- end }}
{{- end }}

{{/* Takes the root and a live object. "true" when the object belongs to this release. */}}
{{- define "kagenti-webhook.owns" -}}
{{- $release := (first .).Release }}
{{- $annotations := (last .).metadata.annotations | default dict }}
{{- if and (eq (get $annotations "meta.helm.sh/release-name") $release.Name) (eq (get $annotations "meta.helm.sh/release-namespace") $release.Namespace) }}true{{ end }}
{{- end }}

{{/*
Not empty when the installed revision rendered the CRD. The record is on two objects,
as the ConfigMap may be moving in this very upgrade and the webhook may be disabled.
*/}}
{{- define "kagenti-webhook.renderedCRD" -}}
{{- $objects := (lookup "admissionregistration.k8s.io/v1" "MutatingWebhookConfiguration" "" "").items | default list }}
{{- with lookup "v1" "ConfigMap" (include "kagenti-webhook.namespace" .) (print (include "kagenti-webhook.fullname" .) "-defaults") }}
  {{- $objects = append $objects . }}
{{- end }}
{{- range $objects }}
  {{- if include "kagenti-webhook.owns" (list $ .) }}{{ get .metadata.annotations "kagenti.io/crd-rendered" }}{{ end }}
{{- end }}
{{- end }}
