{{/* config.yaml */}}
{{- define "kagenti-webhook.config" -}}
{{- $config := deepCopy (.Values.defaults | default dict) }}
{{- /* Helm drops a key that is set to null, and the server would then apply its own default. */}}
{{- $resources := $config.resources | default dict }}
{{- range $sidecar := list "authbridgeProxy" "redirectInit" }}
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
{{- if (.Values.rossoctl).enabled }}{{ $_ := set $config "rossoctl" (dict "enabled" true) }}{{ end }}
{{- range prepend ($config.overrides | default list) $config }}
  {{- if hasKey . "profile" }}{{ $_ := set . "profile" (.profile | default "proxy-sidecar") }}{{ end }}
  {{- /* --set reads 0.5 as text. */}}
  {{- $sampling := (.trace).sampling | default dict }}
  {{- if kindIs "string" $sampling.rate }}{{ $_ := set $sampling "rate" (float64 $sampling.rate) }}{{ end }}
{{- end }}
{{- if (.Values.identity).createServiceAccounts }}{{ $_ := set $config "identity" .Values.identity }}{{ end }}
{{- toYaml $config }}
{{- end }}

{{/* feature-gates.yaml */}}
{{- define "kagenti-webhook.featureGates" -}}
{{- toYaml (.Values.featureGates | default dict) }}
{{- end }}
