{{/* What the chart must know of the profile in use, as YAML. */}}
{{- define "kagenti-webhook.profile" -}}
{{- (include "kagenti-webhook.profiles" . | fromYaml).classic | toYaml }}
{{- end }}

{{/* config.yaml */}}
{{- define "kagenti-webhook.config" -}}
{{- $config := deepCopy (.Values.defaults | default dict) }}
{{- /* Helm drops a key that is set to null, and the server would then apply its own default. */}}
{{- $resources := $config.resources | default dict }}
{{- range $sidecar := (include "kagenti-webhook.profile" . | fromYaml).keys }}
  {{- $sides := get $resources $sidecar | default dict }}
  {{- range $side := list "requests" "limits" }}
    {{- $quantities := get $sides $side | default dict }}
    {{- range $name := list "cpu" "memory" }}
      {{- if not (hasKey $quantities $name) }}{{ $_ := set $quantities $name nil }}{{ end }}
    {{- end }}
    {{- $_ := set $sides $side $quantities }}
  {{- end }}
  {{- $_ := set $resources $sidecar $sides }}
{{- end }}
{{- $_ := set $config "resources" $resources }}
{{- /* --set reads 0.5 as text. */}}
{{- $sampling := dig "trace" "sampling" dict $config }}
{{- if kindIs "string" $sampling.rate }}{{ $_ := set $sampling "rate" (float64 $sampling.rate) }}{{ end }}
{{- if (.Values.identity).createServiceAccounts }}{{ $_ := set $config "identity" .Values.identity }}{{ end }}
{{- toYaml $config }}
{{- end }}

{{/* feature-gates.yaml */}}
{{- define "kagenti-webhook.featureGates" -}}
{{- $gates := deepCopy (.Values.featureGates | default dict) }}
{{- if eq (toString .Values.webhook.enableClientRegistration) "false" }}{{ $_ := set $gates "clientRegistration" false }}{{ end }}
{{- toYaml $gates }}
{{- end }}
