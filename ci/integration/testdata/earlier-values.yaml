# Every key that the kagenti-extensions chart documents, and the classic profile's keys of version 0.2.0.
replicaCount: 1
image: {repository: registry.example/kagenti-webhook, pullPolicy: IfNotPresent, tag: 0.1.0}
imagePullSecrets: []
nameOverride: ""
fullnameOverride: kagenti-webhook
namespaceOverride: kagenti-webhook-system
namespace: {create: true}
podAnnotations: {}
podSecurityContext: {runAsNonRoot: true}
securityContext: {allowPrivilegeEscalation: false}
resources: {limits: {cpu: 500m, memory: 128Mi}, requests: {cpu: 10m, memory: 64Mi}}
livenessProbe: {httpGet: {path: /healthz, port: 8081}, initialDelaySeconds: 15}
readinessProbe: {httpGet: {path: /readyz, port: 8081}, initialDelaySeconds: 5}
nodeSelector: {}
tolerations: []
affinity: {}
rbac: {create: true}
serviceAccount: {create: true, annotations: {}, name: ""}
service: {type: ClusterIP, port: 443, targetPort: 9443}
metrics: {enabled: false, port: 8443, secure: true}
leaderElection: {enabled: false}
certManager: {enabled: true, issuer: {create: true, name: selfsigned-issuer}}
webhook: {enabled: true, enableClientRegistration: true, certPath: /tmp/certs, certName: tls.crt, certKey: tls.key, port: 9443}
featureGates:
  {globalEnabled: true, envoyProxy: true, spiffeHelper: true, clientRegistration: true, injectTools: false, combinedSidecar: false, perWorkloadConfigResolution: false}
defaults:
  profile: classic
  overrides: [{name: old, namespaces: [team1], profile: classic, images: {envoyProxy: "a:1.0.0"}}]
  images: {envoyProxy: "a:1.0.0", proxyInit: "b:1.0.0", spiffeHelper: "c:1.0.0", clientRegistration: "d:1.0.0", authbridge: "e:1.0.0", pullPolicy: IfNotPresent}
  proxy: {port: 15123, uid: 1337, adminPort: 9901, inboundProxyPort: 15124, outboundPortsExclude: []}
  resources: {envoyProxy: {}, proxyInit: {limits: {cpu: 10m}}, spiffeHelper: {}, clientRegistration: {}, authbridge: {}}
  sidecars: {envoyProxy: {enabled: true}, spiffeHelper: {enabled: true}, clientRegistration: {enabled: true}}
  spiffe: {trustDomain: cluster.local, socketPath: "unix:///spiffe-workload-api/spire-agent.sock"}
  tokenExchange: {defaultScopes: [openid]}
  observability: {logLevel: info}
