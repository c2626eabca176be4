{{/* Takes root, pod (a CEL variable) and key. Gives a CEL list of that label's value under each prefix. */}}
{{- define "kagenti-webhook.labelValues" -}}
{{- $values := list }}
{{- range include "kagenti-webhook.platforms" .root | fromJsonArray }}
  {{- $values = append $values (printf "%s.metadata.?labels[?'%s.io/%s'].orValue('')" $.pod . $.key) }}
{{- end -}}
[{{ join ", " $values }}]
{{- end }}

{{/*
Takes root and pod (a CEL variable). Gives CEL for whether the engine gives that Pod the proxy.
As in the engine, an opt-out under either prefix wins, and an agent under either prefix is an agent.
*/}}
{{- define "kagenti-webhook.wantsProxy" -}}
{{- $types := include "kagenti-webhook.labelValues" (dict "root" .root "pod" .pod "key" "type") }}
{{- $injectLabels := include "kagenti-webhook.labelValues" (dict "root" .root "pod" .pod "key" "inject") }}
{{- $proxyLabels := include "kagenti-webhook.labelValues" (dict "root" .root "pod" .pod "key" "envoy-proxy-inject") -}}
{{ .pod }} != null
&& {{ $types }}.exists(value, value in {{ include "kagenti-webhook.injectedTypes" .root }})
&& !('disabled' in {{ $injectLabels }})
&& !('false' in {{ $proxyLabels }})
{{- end }}

{{/* The variable in which the engine writes the configuration of the built-in proxy. */}}
{{- define "kagenti-webhook.proxyConfigVariable" -}}
KAGENTI_PROXY_CONFIG
{{- end }}

{{/* The annotation in which it writes that of proxy-sidecar. */}}
{{- define "kagenti-webhook.proxyConfigAnnotation" -}}
kagenti.io/authbridge-config
{{- end }}
