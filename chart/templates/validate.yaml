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
{{- /* Helm drops a null. The server would then have no rules, or open its default paths for someone who meant none. */}}
{{- if not .Values.defaults.auth }}
  {{- fail (printf $noValue $prefix "defaults.auth") }}
{{- end }}
{{- if not (hasKey .Values.defaults.auth "openPaths") }}
  {{- fail (print (printf $noValue $prefix "defaults.auth.openPaths") ". To open no path, write []") }}
{{- end }}
{{- if not (hasKey .Values.defaults.auth "allow") }}
  {{- fail (print (printf $noValue $prefix "defaults.auth.allow") ". Give it a rule; to let in every valid token, write []") }}
{{- end }}
{{- $variants := include "kagenti-webhook.variants" .Values.defaults | fromJsonArray }}
{{- range $variants }}
  {{- include "kagenti-webhook.validateProfile" (list $ .) }}
  {{- include "kagenti-webhook.validateAuth" (list $ .) }}
  {{- include "kagenti-webhook.validateBuiltin" (list $ .) }}
  {{- include "kagenti-webhook.validateCABundle" (list $ .) }}
  {{- include "kagenti-webhook.validateProxyImage" (list $ .) }}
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
{{- if .Release.IsUpgrade }}
  {{- include "kagenti-webhook.validateUpgrade" (list . $variants) }}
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
