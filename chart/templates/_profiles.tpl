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
proxy-sidecar:
  keys:
  - redirectInit
  - authbridgeProxy
  noRedirectEnv: KAGENTI_PORT_CAPTURE
  proxies:
  - authbridge-proxy
  proxyVolumes:
  - kagenti-authbridge-config
  redirect: proxy-init
{{- end }}
