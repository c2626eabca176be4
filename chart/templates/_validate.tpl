{{/*
The longer checks of validate.yaml. Those that take the root and a variant repeat what the server would refuse, because
without --wait Helm would report success for a server that cannot start.
*/}}

{{/* Refuses what the variant's proxy cannot honour, as server/inject/config/profiles.go does. */}}
{{- define "kagenti-webhook.validateProfile" -}}
{{- $variant := last . }}
{{- $key := print (include "kagenti-webhook.valuesPrefix" (first .)) $variant.key }}
{{- $identity := get $variant.settings "auth.identity" }}
{{- $otherProfile := "proxy-sidecar" }}
{{- $fixedSettings := list (list "auth.mtls" "disabled" "builtin does not use SPIRE") }}
{{- if eq (get $variant.settings "profile") "proxy-sidecar" }}
  {{- $otherProfile = "builtin" }}
  {{- $fixedSettings = list
    (list "auth.allow" list "proxy-sidecar has no rules for callers")
    (list "auth.publicURL" "" "proxy-sidecar serves no OAuth metadata")
    (list "auth.preserveHost" false "proxy-sidecar always rewrites the Host header")
    (list "auth.corsPreflight" false "proxy-sidecar lets no preflight through")
    (list "auth.caBundle" "" "proxy-sidecar trusts only the CAs of its image")
    (list "auth.openPaths" (list "/healthz" "/readyz" "/livez" "/.well-known/**") "proxy-sidecar has a fixed list of open paths")
    (list "proxy.healthPort" 15126 "proxy-sidecar always has the health port 9091") }}
  {{- if eq $identity "kubernetes" }}
    {{- $fixedSettings = append $fixedSettings (list "auth.identity" "client-secret" "proxy-sidecar cannot log in with a ServiceAccount token") }}
  {{- end }}
  {{- range $route := get $variant.settings "auth.routes" | default list }}
    {{- if $route.tls }}
      {{- fail (printf "%[1]s.auth.routes has tls for %[2]s, which needs the profile builtin, because proxy-sidecar cannot add TLS to a call. Set %[1]s.profile to builtin, or remove tls" $key $route.host) }}
    {{- end }}
  {{- end }}
{{- else if eq $identity "spiffe" }}
  {{- $fixedSettings = append $fixedSettings (list "auth.identity" "client-secret" "builtin does not use SPIRE") }}
{{- end }}
{{- range $fixedSettings }}
  {{- $setting := index . 0 }}
  {{- $allowed := index . 1 }}
  {{- $value := dig $setting $allowed $variant.settings }}
  {{- /* The order of a list does not matter. */}}
  {{- if ne (sortAlpha $value | uniq | toJson) (deepCopy $allowed | sortAlpha | toJson) }}
    {{- $message := printf "%[1]s.%[2]s needs the profile %[3]s, because %[4]s. Set %[1]s.profile to %[3]s, or set %[1]s.%[2]s to %[5]s" $key $setting $otherProfile (index . 2) (toJson $allowed) }}
    {{- if gt (len $variant.overrides) 1 }}
      {{- $message = printf "%s (on top of override %s)" $message (initial $variant.overrides | join " and ") }}
    {{- end }}
    {{- fail $message }}
  {{- end }}
{{- end }}
{{- end }}

{{/* Refuses the values under auth that lack another, as server/inject/config/auth.go does. */}}
{{- define "kagenti-webhook.validateAuth" -}}
{{- $key := print (include "kagenti-webhook.valuesPrefix" (first .)) (last .).key ".auth" }}
{{- $settings := (last .).settings }}
{{- if and (eq (get $settings "auth.identity") "kubernetes") (not (get $settings "auth.issuer")) }}
  {{- fail (printf "%[1]s.identity is kubernetes, which needs the issuer's URL as the audience of its token. Set %[1]s.issuer, or set %[1]s.identity to client-secret" $key) }}
{{- end }}
{{- range $index, $route := get $settings "auth.routes" | default list }}
  {{- if and (not $route.targetAudience) (ne (get $route "action") "passthrough") }}
    {{- fail (printf "%s.routes[%d].targetAudience is missing. Name the audience that %s expects, or set action to passthrough" $key $index $route.host) }}
  {{- end }}
{{- end }}
{{- end }}

{{/* Refuses the values with which the built-in proxy would not start, or would not do as they say. */}}
{{- define "kagenti-webhook.validateBuiltin" -}}
{{- $key := print (include "kagenti-webhook.valuesPrefix" (first .)) (last .).key }}
{{- $settings := (last .).settings }}
{{- if ne (get $settings "profile") "proxy-sidecar" }}
  {{- range $index, $pattern := get $settings "auth.openPaths" | default list }}
    {{- $example := regexReplaceAll `\[[^]]*]|[*?]` $pattern "x" }}
    {{- if regexMatch `[^a-zA-Z0-9/._~:@=,-]|//|[.](/|$)` $example }}
      {{- fail (printf "%s.auth.openPaths[%d] would open nothing, because the proxy opens only paths of letters, digits and /-._~:@=, with no doubled slash and no dot at the end of a segment. Remove %q" $key $index $pattern) }}
    {{- end }}
  {{- end }}

  {{- /* Helm cannot parse a quantity. With any other unit, it reads as 0, which is no limit. */}}
  {{- $limit := toString $settings.memoryLimit }}
  {{- $unit := regexFind "[a-zA-Z]*$" $limit }}
  {{- $bytesPerUnit := get (dict "" 1 "k" 1000 "Ki" 1024 "M" 1000000 "Mi" 1048576 "G" 1000000000 "Gi" 1073741824) $unit | default 0 }}
  {{- $bytes := mulf (trimSuffix $unit $limit | float64) $bytesPerUnit }}
  {{- if and (gt $bytes 0.0) (lt $bytes (mulf 24 1048576)) }}
    {{- fail (printf "%s.resources.authbridgeProxy.limits.memory is %s, and the profile builtin needs at least 24Mi. Raise it" $key $limit) }}
  {{- end }}
{{- end }}
{{- end }}

{{/* The schema could say this too, but Helm would then print the value, which may be a private key. */}}
{{- define "kagenti-webhook.validateCABundle" -}}
{{- $key := print (include "kagenti-webhook.valuesPrefix" (first .)) (last .).key ".auth.caBundle" }}
{{- with get (last .).settings "auth.caBundle" }}
  {{- if gt (len .) (mul 64 1024) }}
    {{- fail (printf "%s has %d bytes, and its limit is 64 KiB. Give only the issuer's CA, since the public ones are built in" $key (len .)) }}
  {{- end }}
  {{- if ne (regexFindAll "-----BEGIN[^-]*" . -1 | uniq | join "") "-----BEGIN CERTIFICATE" }}
    {{- fail (printf "%[1]s must be PEM certificates and nothing else, since every agent Pod shows it. Set it with --set-file %[1]s=ca.crt, from a file in UTF-8" $key) }}
  {{- end }}
{{- end }}
{{- end }}

{{/* Agents run our own image, so the guard would deny them all if the mirror's rules left it out. */}}
{{- define "kagenti-webhook.validateProxyImage" -}}
{{- $root := first . }}
{{- $settings := (last .).settings }}
{{- $mirror := $root.Values.defaults.mirror }}
{{- $denies := and (include "kagenti-webhook.guardsMirror" $root) (eq ($root.Values.guard.action | default "deny") "deny") }}
{{- $runsOurImage := or (ne (get $settings "profile") "proxy-sidecar") (ne (get $settings "proxy.capture") "port") }}
{{- if and $denies $runsOurImage $mirror.rules (not $mirror.registry) }}
  {{- $image := get $settings "images.proxy" | default (include "kagenti-webhook.image" $root) }}
  {{- $repository := regexReplaceAll "(:[^/@]*)?(@.*)?$" $image "" }}
  {{- /* A name without a registry is one on Docker Hub, and a name there without a user is one under library/. */}}
  {{- if not (regexMatch "^([^/]*[.:A-Z][^/]*|localhost)/" $repository) }}{{ $repository = print "docker.io/" $repository }}{{ end }}
  {{- $repository = regexReplaceAll "^index[.]docker[.]io/" $repository "docker.io/" }}
  {{- $repository = regexReplaceAll "^docker[.]io/([^/]*)$" $repository "docker.io/library/${1}" }}
  {{- $prefixes := $mirror.keep | default list }}
  {{- range $mirror.rules }}{{ $prefixes = concat $prefixes (list .from .to) }}{{ end }}
  {{- $isCovered := false }}
  {{- range $prefixes }}{{ $isCovered = or $isCovered (hasPrefix (print . "/") (print $repository "/")) }}{{ end }}
  {{- if not $isCovered }}
    {{- fail (printf "%[1]sdefaults.mirror does not cover %[2]s, which agent Pods run, so the guard would deny them. Add it to %[1]sdefaults.mirror.keep, or add a rule for it" (include "kagenti-webhook.valuesPrefix" $root) $repository) }}
  {{- end }}
{{- end }}
{{- end }}

{{/*
Takes the root and all variants. With no profile and no issuer, agents accept the cluster's ServiceAccount tokens.
That must not replace another issuer unasked, as it would with an earlier chart's values, or with forgotten ones.
*/}}
{{- define "kagenti-webhook.validateUpgrade" -}}
{{- $root := first . }}
{{- $prefix := include "kagenti-webhook.valuesPrefix" $root }}
{{- $keysWithoutChoice := dict }}
{{- range last . }}
  {{- if not (or .settings.profile (get .settings "auth.issuer")) }}
    {{- $_ := set $keysWithoutChoice (toString .overrides) (print $prefix .key) }}
  {{- end }}
{{- end }}
{{- $installed := include "kagenti-webhook.installedVariants" $root | fromJsonArray }}

{{- $defaults := $root.Values.defaults }}
{{- range $installed }}
  {{- if and (not $defaults.profile) (eq (.settings.profile | default "classic") "classic") }}
    {{- $classic := "this release injects the classic sidecars, which this chart no longer has. New Pods would get another proxy, which checks the audience of each token and %s. Follow %s/changelog.md#upgrade-from-classic, then %s" }}
    {{- $manual := include "kagenti-webhook.manual" $root }}
    {{- $issuer := ($defaults.auth).issuer }}
    {{- if not $issuer }}
      {{- fail (printf $classic "accepts only the cluster's ServiceAccounts" $manual (printf "set %[1]sdefaults.auth.issuer or %[1]sdefaults.profile" $prefix)) }}
    {{- end }}
    {{- /* classic ignored this value, so only a new one is a choice for its agents. */}}
    {{- if eq $issuer (get .settings "auth.issuer") }}
      {{- fail (printf $classic (print "accepts only the issuer " $issuer) $manual (printf "set %sdefaults.profile" $prefix)) }}
    {{- end }}
  {{- end }}
{{- end }}

{{- range $installed }}
  {{- $key := get $keysWithoutChoice (toString .overrides) }}
  {{- $issuer := get .settings "auth.issuer" }}
  {{- $change := "this upgrade would change whose tokens agents accept: from %[2]s to the cluster's ServiceAccounts. To keep your issuer, %[3]s. To accept the change, set %[1]s.profile to builtin" }}
  {{- if and $key $issuer }}
    {{- fail (printf $change $key (print "the issuer " $issuer) (printf "set %s.auth.issuer to it" $key)) }}
  {{- else if and $key (ne .settings.profile "builtin") }}
    {{- fail (printf $change $key "the issuer in each namespace's ConfigMap authbridge-config" (printf "set %[1]s.auth.issuer to it, or set %[1]s.profile to proxy-sidecar" $key)) }}
  {{- end }}
{{- end }}
{{- end }}

{{/* Gives the variants of the installed revision as JSON. One with no config.yaml has a variant with no settings. */}}
{{- define "kagenti-webhook.installedVariants" -}}
{{- $namespace := include "kagenti-webhook.namespace" . }}
{{- $configMaps := lookup "v1" "ConfigMap" $namespace (print (include "kagenti-webhook.fullname" .) "-defaults") | list | compact }}
{{- /* This upgrade may rename or move the ConfigMap. The release's webhook then shows where it is now. */}}
{{- if not $configMaps }}
  {{- range (lookup "admissionregistration.k8s.io/v1" "MutatingWebhookConfiguration" "" "").items }}
    {{- $webhook := .webhooks | default (list dict) | first }}
    {{- if and (include "kagenti-webhook.owns" (list $ .)) (eq (get $webhook "name") "inject.kagenti.io") }}
      {{- $serviceNamespace := dig "clientConfig" "service" "namespace" $namespace $webhook }}
      {{- $found := lookup "v1" "ConfigMap" $serviceNamespace (print .metadata.name "-defaults") }}
      {{- $configMaps = append $configMaps ($found | default (dict "metadata" (dict "namespace" $serviceNamespace "name" .metadata.name))) }}
    {{- end }}
  {{- end }}
{{- end }}
{{- $variants := list }}
{{- range $configMaps }}
  {{- /* The Deployment's copy comes first, because this upgrade may be there to undo an edit of the ConfigMap. */}}
  {{- $deployment := lookup "apps/v1" "Deployment" .metadata.namespace (trimSuffix "-defaults" .metadata.name) }}
  {{- $copy := dig "spec" "template" "metadata" "annotations" "kagenti.io/fallback-config" "" $deployment }}
  {{- $config := $copy | default (dig "data" "config.yaml" "" .) | fromYaml }}
  {{- $variants = concat $variants (include "kagenti-webhook.variants" $config | fromJsonArray) }}
{{- end }}
{{- toJson $variants }}
{{- end }}
