{{- /* Code generated from server/inject/internal/profile by make generate. DO NOT EDIT. */}}

{{/* What the chart must know of each profile, as YAML. */}}
{{- define "kagenti-webhook.profiles" -}}
classic:
  keys:
  - spiffeHelper
  - clientRegistration
  - proxyInit
  - envoyProxy
  - authbridge
  proxies:
  - envoy-proxy
  - authbridge
  proxyVolumes:
  - envoy-config
  - shared-data
  redirect: proxy-init
{{- end }}
