addons: []
images:
  authbridge: ghcr.io/kagenti/kagenti-extensions/authbridge:v0.4.0-alpha.13
  clientRegistration: ghcr.io/kagenti/kagenti-extensions/client-registration:v0.4.0-alpha.13
  envoyProxy: ghcr.io/kagenti/kagenti-extensions/envoy-with-processor:v0.4.0-alpha.13
  proxyInit: ghcr.io/kagenti/kagenti-extensions/proxy-init:v0.4.0-alpha.13
  pullPolicy: IfNotPresent
  spiffeHelper: ghcr.io/kagenti/kagenti-extensions/spiffe-helper:v0.4.0-alpha.13
mirror:
  enforce: false
  git:
    rules: []
    secretName: ""
  keep: []
  namespaces: []
  pullSecrets: []
  registry: ""
  rules: []
  scope: sidecars
nativeSidecars: true
proxy:
  adminPort: 9901
  inboundPortsExclude: []
  inboundProxyPort: 15124
  iptablesCmd: ""
  outboundPortsExclude: []
  port: 15123
  uid: 1337
resources:
  authbridge:
    limits:
      cpu: 300m
      memory: 384Mi
    requests:
      cpu: 100m
      memory: 128Mi
  clientRegistration:
    limits:
      cpu: 100m
      memory: 128Mi
    requests:
      cpu: 50m
      memory: 64Mi
  envoyProxy:
    limits:
      cpu: 200m
      memory: 256Mi
    requests:
      cpu: 50m
      memory: 64Mi
  proxyInit:
    limits:
      cpu: 200m
      memory: 32Mi
    requests:
      cpu: 10m
      memory: 10Mi
  spiffeHelper:
    limits:
      cpu: 100m
      memory: 128Mi
    requests:
      cpu: 50m
      memory: 64Mi
sidecars:
  envoyProxy:
    enabled: true
  spiffeHelper:
    enabled: true
spiffe:
  trustDomain: ""
trace:
  endpoint: ""
  protocol: ""
  sampling: {}
