{{/*
Takes defaults, or a config.yaml. Gives a JSON list of its variants: the settings without overrides, and under each
combination of overrides that a Pod can meet. The server builds the same ones, in server/inject/config/overrides.go.
Only the server can tell whether matchExpressions overlap with another selector, so those combinations are left out.

  key:       the last override's key in the values, such as defaults.overrides[0], or defaults
  overrides: the names of the overrides, in order
  settings:  the profile, the proxy's memoryLimit, and what is under auth, proxy and images, by keys such as auth.issuer
*/}}
{{- define "kagenti-webhook.variants" -}}
{{- $overrides := .overrides | default list }}
{{- $settings := include "kagenti-webhook.overlay" (list dict .) | fromJson }}
{{- $base := dict "key" "defaults" "overrides" list "settings" $settings "labels" dict "hasExpressions" false }}
{{- $variants := list $base }}

{{- /* Namespaces with the same overrides have the same variants. */}}
{{- $indexesByNamespace := dict }}
{{- range $index, $override := $overrides }}
  {{- range uniq $override.namespaces }}
    {{- $_ := set $indexesByNamespace . (append (get $indexesByNamespace . | default list) $index) }}
  {{- end }}
{{- end }}
{{- $chains := dict }}
{{- range $indexesByNamespace }}{{ $_ := set $chains (toString .) . }}{{ end }}

{{- range $chains }}
  {{- $reachable := list $base }}
  {{- range $index := . }}
    {{- $override := index $overrides $index }}
    {{- $labels := ($override.selector).matchLabels | default dict }}
    {{- $hasExpressions := ($override.selector).matchExpressions | empty | not }}
    {{- $hasSelector := or $labels $hasExpressions }}
    {{- $extended := list }}
    {{- range $below := $reachable }}
      {{- if $hasSelector }}{{ $extended = append $extended $below }}{{ end }}
      {{- $overlaps := not (or (and $below.hasExpressions $hasSelector) (and $below.labels $hasExpressions)) }}
      {{- range $key, $value := $labels }}
        {{- if ne (dig $key $value $below.labels) $value }}{{ $overlaps = false }}{{ end }}
      {{- end }}
      {{- /* Their number can double with each override. The server allows 512. */}}
      {{- if and $overlaps (le (len $variants) 512) }}
        {{- $variant := dict "key" (printf "defaults.overrides[%d]" $index) }}
        {{- $_ := set $variant "overrides" (append $below.overrides $override.name) }}
        {{- $_ := set $variant "settings" (include "kagenti-webhook.overlay" (list $below.settings $override) | fromJson) }}
        {{- $_ := set $variant "labels" (merge dict $labels $below.labels) }}
        {{- $_ := set $variant "hasExpressions" (or $hasExpressions $below.hasExpressions) }}
        {{- $extended = append $extended $variant }}
        {{- $variants = append $variants $variant }}
      {{- end }}
    {{- end }}
    {{- $reachable = $extended }}
  {{- end }}
{{- end }}
{{- toJson $variants }}
{{- end }}

{{/* Takes a variant's settings and an override. Gives both as JSON. Unlike merge, it lets an empty value win. */}}
{{- define "kagenti-webhook.overlay" -}}
{{- $settings := deepCopy (first .) }}
{{- $override := last . }}
{{- if hasKey $override "profile" }}{{ $_ := set $settings "profile" $override.profile }}{{ end }}
{{- range $group := list "auth" "proxy" "images" }}
  {{- range $key, $value := get $override $group | default dict }}
    {{- $_ := set $settings (print $group "." $key) $value }}
  {{- end }}
{{- end }}
{{- $resources := ($override.resources).authbridgeProxy | default dict }}
{{- if hasKey $resources "limits" }}
  {{- if or (kindIs "invalid" $resources.limits) (hasKey $resources.limits "memory") }}
    {{- $_ := set $settings "memoryLimit" ($resources.limits).memory }}
  {{- end }}
{{- end }}
{{- toJson $settings }}
{{- end }}
