metadata:
  annotations:
    kagenti.io/authbridge-config: '{"mode":"proxy-sidecar","listener":{"reverse_proxy_addr":":8000","reverse_proxy_backend":"http://127.0.0.1:15125","forward_proxy_addr":"127.0.0.1:15123","transparent_proxy_addr":"127.0.0.1:0"},"stats":{"address":"127.0.0.1:0"},"session":{"enabled":false},"pipeline":{"inbound":{"plugins":[{"name":"jwt-validation","config":{"issuer":"https://issuer.example/realms/agents","jwks_url":"https://issuer.example/realms/agents/protocol/openid-connect/certs","audience_file":"/shared/client-id.txt","bypass_paths":["/.well-known/*","/healthz","/readyz","/livez"]}}]},"outbound":{"plugins":[{"name":"token-exchange","config":{"token_url":"https://issuer.example/realms/agents/protocol/openid-connect/token","no_token_policy":"deny","identity":{"type":"client-secret"}}}]}}}'
    kagenti.io/capture: port
    kagenti.io/injection-status: '{"version":1,"profile":"proxy-sidecar","sidecars":["authbridge-proxy"],"workload":"Pod/weather","revision":"e5b7ad990dca"}'
    kagenti.io/keycloak-client-credentials-secret-name: weather.credentials
    kubectl.kubernetes.io/default-container: app
  labels:
    kagenti.io/type: agent
  name: weather
spec:
  containers:
  - env:
    - name: PORT
      value: "15125"
    - name: HOST
      value: 127.0.0.1
    - name: HTTP_PROXY
      value: http://127.0.0.1:15123
    - name: http_proxy
      value: http://127.0.0.1:15123
    - name: HTTPS_PROXY
      value: http://127.0.0.1:15123
    - name: https_proxy
      value: http://127.0.0.1:15123
    - name: NO_PROXY
      value: localhost,127.0.0.1,::1,$(KUBERNETES_SERVICE_HOST),kubernetes.default,kubernetes.default.svc,kubernetes.default.svc.cluster.local
    - name: no_proxy
      value: localhost,127.0.0.1,::1,$(KUBERNETES_SERVICE_HOST),kubernetes.default,kubernetes.default.svc,kubernetes.default.svc.cluster.local
    image: app
    name: app
    ports:
    - containerPort: 15125
      protocol: TCP
  initContainers:
  - args:
    - --config
    - /etc/authbridge/config.yaml
    command:
    - /usr/local/bin/authbridge-proxy
    env:
    - name: KAGENTI_PORT_CAPTURE
      value: "true"
    image: ghcr.io/rossoctl/cortex/authbridge-lite:v0.6.0
    imagePullPolicy: IfNotPresent
    livenessProbe:
      httpGet:
        path: /healthz
        port: 9091
      timeoutSeconds: 5
    name: authbridge-proxy
    ports:
    - containerPort: 8000
      name: http
      protocol: TCP
    resources:
      limits:
        cpu: 200m
        memory: 384Mi
      requests:
        cpu: 10m
        memory: 24Mi
    restartPolicy: Always
    securityContext:
      allowPrivilegeEscalation: false
      capabilities:
        drop:
        - ALL
      readOnlyRootFilesystem: true
      runAsNonRoot: true
      seccompProfile:
        type: RuntimeDefault
    startupProbe:
      failureThreshold: 300
      httpGet:
        path: /readyz
        port: 9091
      periodSeconds: 1
      timeoutSeconds: 5
    terminationMessagePolicy: FallbackToLogsOnError
    volumeMounts:
    - mountPath: /etc/authbridge
      name: kagenti-authbridge-config
      readOnly: true
    - mountPath: /var/run/secrets/kubernetes.io/serviceaccount
      name: kagenti-no-token
      readOnly: true
    - mountPath: /shared
      name: kagenti-client-credentials
      readOnly: true
    - mountPath: /etc/authproxy
      name: authproxy-routes
      readOnly: true
  serviceAccountName: weather
  volumes:
  - downwardAPI:
      items:
      - fieldRef:
          fieldPath: metadata.annotations['kagenti.io/authbridge-config']
        path: config.yaml
    name: kagenti-authbridge-config
  - emptyDir: {}
    name: kagenti-no-token
  - configMap:
      name: authproxy-routes
      optional: true
    name: authproxy-routes
  - name: kagenti-client-credentials
    secret:
      secretName: weather.credentials
