{{- /* Contradictions that the schema cannot express. This template renders nothing. */}}
{{- range $key := list "tls" "crds" "webhook" "podDisruptionBudget" "healthPort" "logLevel" }}
  {{- if not (get $.Values $key) }}
    {{- fail (printf "%s has no value. Do not set it to null, and use --reset-then-reuse-values in place of --reuse-values" $key) }}
  {{- end }}
{{- end }}
{{- if and (eq (toString (.Values.defaults).profile) "proxy-sidecar") (not (.Values.defaults.images).authbridgeProxy) }}
  {{- fail "defaults.images.authbridgeProxy has no value. Do not set it to null, and use --reset-then-reuse-values in place of --reuse-values" }}
{{- end }}
{{- if and .Values.certManager.enabled .Values.tls.existingSecret }}
  {{- fail "certManager.enabled and tls.existingSecret are two certificate sources. Choose one" }}
{{- end }}
{{- if and .Values.tls.caBundle (not .Values.tls.existingSecret) }}
  {{- fail "tls.caBundle needs tls.existingSecret: the other certificate sources write caBundle themselves. Set both, or neither" }}
{{- end }}
{{- if and .Values.certManager.enabled (not .Values.certManager.issuer.create) (not .Values.certManager.issuer.name) }}
  {{- fail "certManager.issuer.name is empty while certManager.issuer.create is false. Name your issuer" }}
{{- end }}
{{- if and (.Values.guard).enabled (semverCompare "<1.30.0-0" .Capabilities.KubeVersion.Version) }}
  {{- fail (printf "guard.enabled needs Kubernetes 1.30, and this is %s. Turn it off, or pass --kube-version to helm template" .Capabilities.KubeVersion.Version) }}
{{- end }}
{{- $ports := list (int .Values.webhook.port) (int .Values.healthPort) }}
{{- if .Values.metrics.enabled }}{{ $ports = append $ports (int .Values.metrics.port) }}{{ end }}
{{- if ne (len $ports) (len (uniq $ports)) }}
  {{- fail "webhook.port, metrics.port and healthPort share a port. Give each its own" }}
{{- end }}
{{- /* The earlier chart's release holds its Namespace, which Helm would delete with all that is in it. */}}
{{- if .Release.IsUpgrade }}
  {{- $rendered := (.Values.namespace).create | default false | ternary (include "kagenti-webhook.namespace" .) "" }}
  {{- range list "kagenti-webhook-system" .Release.Namespace (include "kagenti-webhook.namespace" .) | uniq }}
    {{- $live := lookup "v1" "Namespace" "" . }}
    {{- if and $live (ne . $rendered) (include "kagenti-webhook.owns" (list $ $live)) (ne (get $live.metadata.annotations "helm.sh/resource-policy") "keep") }}
      {{- fail (printf "this upgrade would delete Namespace %s and everything in it. Add --set namespace.create=true,namespaceOverride=%s" . .) }}
    {{- end }}
  {{- end }}
{{- end }}
