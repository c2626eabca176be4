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
{{- $_ := set $config "chartImage" (include "kagenti-webhook.image" .) }}
{{- /* Always written, because the next upgrade takes a file with no profile for one that injects classic. */}}
{{- $_ := set $config "profile" $config.profile }}
{{- range prepend ($config.overrides | default list) $config }}
  {{- if hasKey . "profile" }}{{ $_ := set . "profile" (.profile | default "builtin") }}{{ end }}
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

{{/*
The annotations of the server's Pods, as JSON. They hold a copy of both files, for two reasons.
A change rolls the servers, so helm --wait fails if they reject it. And after such a failure,
a Pod of the old ReplicaSet starts from its own copy in place of the bad ConfigMap.
*/}}
{{- define "kagenti-webhook.podAnnotations" -}}
{{- $annotations := deepCopy (.Values.podAnnotations | default dict) }}
{{- $_ := set $annotations "kagenti.io/fallback-config" (include "kagenti-webhook.config" .) }}
{{- $_ := set $annotations "kagenti.io/fallback-feature-gates" (include "kagenti-webhook.featureGates" .) }}
{{- with .Values.tls.clientCA }}{{ $_ := set $annotations "checksum/client-ca" (sha256sum .) }}{{ end }}
{{- toJson $annotations }}
{{- end }}
