metadata:
  annotations:
    kagenti.io/authbridge-config: '{"mode":"proxy-sidecar","listener":{"reverse_proxy_addr":":15124","reverse_proxy_backend":"http://127.0.0.1:8000","forward_proxy_addr":"127.0.0.1:15123","transparent_proxy_addr":"127.0.0.1:0"},"stats":{"address":"127.0.0.1:0"},"session":{"enabled":false},"pipeline":{"inbound":{"plugins":[{"name":"jwt-validation","config":{"issuer":"https://issuer.example/realms/agents","jwks_url":"https://issuer.example/realms/agents/protocol/openid-connect/certs","audience":"team1/weather","bypass_paths":["/.well-known/*","/healthz","/readyz","/livez"]}}]}}}'
    kagenti.io/injection-status: '{"version":1,"profile":"proxy-sidecar","sidecars":["proxy-init","authbridge-proxy"],"workload":"Pod/weather","revision":"589ca1faf6eb"}'
    kubectl.kubernetes.io/default-container: app
  labels:
    kagenti.io/type: agent
  name: weather
spec:
  containers:
  - image: app
    name: app
    ports:
    - containerPort: 8000
      name: http
  initContainers:
  - command:
    - /kagenti-proxy
    - redirect
    env:
    - name: KAGENTI_APP_PORT
      value: "8000"
    - name: INBOUND_PROXY_PORT
      value: "15124"
    - name: OPEN_PORTS
      value: 9091,15008
    - name: HEALTH_PORT
      value: "9091"
    image: kagenti-webhook:0.3.0
    imagePullPolicy: IfNotPresent
    name: proxy-init
    resources:
      limits:
        cpu: 200m
        memory: 32Mi
      requests:
        cpu: 10m
        memory: 10Mi
    securityContext:
      allowPrivilegeEscalation: false
      capabilities:
        add:
        - NET_ADMIN
        drop:
        - ALL
      readOnlyRootFilesystem: true
      runAsGroup: 0
      runAsNonRoot: false
      runAsUser: 0
      seccompProfile:
        type: RuntimeDefault
    terminationMessagePolicy: FallbackToLogsOnError
    volumeMounts:
    - mountPath: /var/run/secrets/kubernetes.io/serviceaccount
      name: kagenti-no-token
      readOnly: true
  - args:
    - --config
    - /etc/authbridge/config.yaml
    command:
    - /usr/local/bin/authbridge-proxy
    image: ghcr.io/rossoctl/cortex/authbridge-lite:v0.6.0
    imagePullPolicy: IfNotPresent
    livenessProbe:
      httpGet:
        path: /healthz
        port: 9091
      timeoutSeconds: 5
    name: authbridge-proxy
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
