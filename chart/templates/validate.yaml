{{- /* Contradictions that the schema cannot express. This template renders nothing. */}}
{{- $prefix := include "kagenti-webhook.valuesPrefix" . }}
{{- $noValue := "%s%s has no value. Do not set it to null, and use --reset-then-reuse-values in place of --reuse-values" }}
{{- range $key := list "tls" "crds" "podDisruptionBudget" "healthPort" "logLevel" }}
  {{- if not (get $.Values $key) }}
    {{- fail (printf $noValue $prefix $key) }}
  {{- end }}
{{- end }}
{{- if not ((.Values.defaults).images).authbridgeProxy }}
  {{- fail (printf $noValue $prefix "defaults.images.authbridgeProxy") }}
{{- end }}
{{- /* Helm drops a null, and the server would then open its default paths for someone who meant none. */}}
{{- if and .Values.defaults.auth (not (hasKey .Values.defaults.auth "openPaths")) }}
  {{- fail (print (printf $noValue $prefix "defaults.auth.openPaths") ". To open no path, write []") }}
{{- end }}
{{- /* The likely mistakes with a profile. The server refuses these and more, but only helm --wait would show that. */}}
{{- $inherited := .Values.defaults.profile | default "builtin" }}
{{- range $index, $settings := prepend (.Values.defaults.overrides | default list) .Values.defaults }}
  {{- $at := print $prefix "defaults" (eq $index 0 | ternary "" (printf ".overrides[%d]" (sub $index 1))) }}
  {{- $profile := hasKey $settings "profile" | ternary ($settings.profile | default "builtin") $inherited }}
  {{- /* A later override may or may not apply on top of this one, so its profile is no longer known. */}}
  {{- if ne $profile $inherited }}{{ $inherited = "" }}{{ end }}
  {{- range $key, $allowed := dict "routes" "[]" "noTokenPolicy" "deny" "identity" "client-secret" "mtls" "disabled" }}
    {{- $value := get ($settings.auth | default dict) $key | default $allowed | toString }}
    {{- if and (eq $profile "builtin") (ne $value $allowed) }}
      {{- fail (printf "%[1]s.auth.%[2]s needs the profile proxy-sidecar, because builtin exchanges no tokens and does not use SPIRE. Set %[1]s.profile to proxy-sidecar, or set this to %[3]s" $at $key $allowed) }}
    {{- end }}
  {{- end }}
  {{- if and (eq $profile "proxy-sidecar") ($settings.auth).caBundle }}
    {{- fail (printf "%[1]s.auth.caBundle needs the profile builtin, because proxy-sidecar trusts only the CAs of its image. Set %[1]s.profile to builtin, or remove the bundle" $at) }}
  {{- end }}
{{- end }}
{{- if and .Values.certManager.enabled .Values.tls.existingSecret }}
  {{- fail (printf "%[1]scertManager.enabled and %[1]stls.existingSecret are two certificate sources. Choose one" $prefix) }}
{{- end }}
{{- if and .Values.tls.caBundle (not .Values.tls.existingSecret) }}
  {{- fail (printf "%[1]stls.caBundle needs %[1]stls.existingSecret: the other certificate sources write caBundle themselves. Set both, or neither" $prefix) }}
{{- end }}
{{- if and .Values.certManager.enabled (not .Values.certManager.issuer.create) (not .Values.certManager.issuer.name) }}
  {{- fail (printf "%[1]scertManager.issuer.name is empty while %[1]scertManager.issuer.create is false. Name your issuer" $prefix) }}
{{- end }}
{{- /*
cert-manager renews each certificate after two thirds of its lifetime, and caBundle gets the renewed CA only with the
next serving certificate. Two thirds of that one's lifetime must therefore fit into the last third of the CA's.
*/}}
{{- if and .Values.certManager.enabled .Values.certManager.issuer.create }}
  {{- $ca := include "kagenti-webhook.nanoseconds" .Values.tls.caLifetime | int64 }}
  {{- $leaf := include "kagenti-webhook.nanoseconds" .Values.tls.leafLifetime | int64 }}
  {{- if ge $leaf (sub $ca $leaf) }}
    {{- fail (printf "%[1]stls.leafLifetime (%[2]s) is not under half of %[1]stls.caLifetime (%[3]s), so the CA in caBundle could expire before cert-manager replaces it. Shorten the first, or lengthen the second" $prefix .Values.tls.leafLifetime .Values.tls.caLifetime) }}
  {{- end }}
{{- end }}
{{- if and (.Values.guard).enabled (not (include "kagenti-webhook.hasPolicies" .)) }}
  {{- fail (printf "%sguard.enabled needs Kubernetes 1.30, and this is %s. Turn it off, or pass --kube-version to helm template" $prefix .Capabilities.KubeVersion.Version) }}
{{- end }}
{{- $ports := list (int .Values.webhook.port) (int .Values.healthPort) }}
{{- if .Values.metrics.enabled }}{{ $ports = append $ports (int .Values.metrics.port) }}{{ end }}
{{- if ne (len $ports) (len (uniq $ports)) }}
  {{- fail (printf "%[1]swebhook.port, %[1]smetrics.port and %[1]shealthPort must all differ, and two of them share a port. Give each its own port" $prefix) }}
{{- end }}
{{- /* Kubernetes allows a Pod 256 KiB of annotations. The rest is left for those that the cluster adds. */}}
{{- $annotationBytes := 0 }}
{{- range $key, $value := include "kagenti-webhook.podAnnotations" . | fromJson }}
  {{- $annotationBytes = add $annotationBytes (len $key) (len $value) }}
{{- end }}
{{- if gt $annotationBytes (mul 240 1024) }}
  {{- fail (printf "%[1]sdefaults and %[1]spodAnnotations take %[2]d bytes, and must fit in 240 KiB, because the server's Pods carry both as annotations. Shorten them, for example by moving an add-on's large text into a ConfigMap" $prefix $annotationBytes) }}
{{- end }}
{{- if and .Release.IsUpgrade (not .Values.defaults.profile) (not (.Values.defaults.auth).issuer) }}
  {{- $obstacle := include "kagenti-webhook.upgradeObstacle" . }}
  {{- if contains "classic" $obstacle }}
    {{- fail (printf "this release injects the classic sidecars, which this chart no longer has. New Pods would get another proxy, which checks the audience of each token and, with no issuer set, accepts only the cluster's ServiceAccount tokens. Follow %[2]s/blob/main/docs/changelog.md#upgrade-from-classic, then upgrade with %[1]sdefaults.auth.issuer or %[1]sdefaults.profile set" $prefix .Chart.Home) }}
  {{- else if $obstacle }}
    {{- fail (printf "this upgrade would change whose tokens agents accept: from the issuer in each namespace's ConfigMap authbridge-config to the cluster's ServiceAccounts. To keep your issuer, set %[1]sdefaults.auth.issuer to it, or set %[1]sdefaults.profile to proxy-sidecar. To accept the change, set %[1]sdefaults.profile to builtin" $prefix) }}
  {{- end }}
{{- end }}
{{- /* The earlier chart's release holds its Namespace, which Helm would delete with all that is in it. */}}
{{- if .Release.IsUpgrade }}
  {{- $rendered := (.Values.namespace).create | default false | ternary (include "kagenti-webhook.namespace" .) "" }}
  {{- range list "kagenti-webhook-system" .Release.Namespace (include "kagenti-webhook.namespace" .) | uniq }}
    {{- $live := lookup "v1" "Namespace" "" . }}
    {{- if and $live (ne . $rendered) (include "kagenti-webhook.owns" (list $ $live)) (ne (get $live.metadata.annotations "helm.sh/resource-policy") "keep") }}
      {{- $message := printf "this upgrade would delete Namespace %[2]s and everything in it. Add --set %[1]snamespace.create=true,%[1]snamespaceOverride=%[2]s" $prefix . }}
      {{- /* A subchart cannot see what the other charts of its release render. */}}
      {{- if $prefix }}
        {{- $message = printf "%s\nIf another chart of this release renders that Namespace, run this instead:\n  kubectl annotate namespace %s helm.sh/resource-policy=keep --overwrite" $message . }}
      {{- end }}
      {{- fail $message }}
    {{- end }}
  {{- end }}
{{- end }}
