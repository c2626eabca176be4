metadata:
  annotations:
    kagenti.io/injection-status: '{"version":1,"profile":"builtin","sidecars":["proxy-init","authbridge-proxy"],"workload":"Pod/weather","revision":"fa43ff549201"}'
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
    - name: INBOUND_PROXY_PORT
      value: "15124"
    - name: OPEN_PORTS
      value: 15126,15008
    - name: HEALTH_PORT
      value: "15126"
    - name: KAGENTI_APP_PORT
      value: "8000"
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
  - command:
    - /kagenti-proxy
    env:
    - name: KAGENTI_PROXY_CONFIG
      value: '{"issuer":{"cluster":{"namespace":"team1","tokenFile":"/var/run/secrets/kagenti.io/cluster/token","caFile":"/var/run/secrets/kagenti.io/cluster/ca.crt"}},"audiences":["team1/weather"],"openPaths":["/healthz","/readyz","/livez","/.well-known/**"],"inboundPort":15124,"healthPort":15126}'
    - name: POD_IPS
      valueFrom:
        fieldRef:
          fieldPath: status.podIPs
    - name: CONTAINER_MEMORY_LIMIT
      valueFrom:
        resourceFieldRef:
          divisor: "1"
          resource: limits.memory
    - name: GOMAXPROCS
      valueFrom:
        resourceFieldRef:
          divisor: "1"
          resource: limits.cpu
    - name: KAGENTI_PROXY_APP
      value: '{"ports":[8000]}'
    image: kagenti-webhook:0.3.0
    imagePullPolicy: IfNotPresent
    lifecycle:
      preStop:
        exec:
          command:
          - /kagenti-proxy
          - drain
    name: authbridge-proxy
    ports:
    - containerPort: 15126
      name: kagenti-health
      protocol: TCP
    readinessProbe:
      httpGet:
        path: /readyz
        port: 15126
      periodSeconds: 2
      timeoutSeconds: 5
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
    terminationMessagePolicy: FallbackToLogsOnError
    volumeMounts:
    - mountPath: /var/run/secrets/kubernetes.io/serviceaccount
      name: kagenti-no-token
      readOnly: true
    - mountPath: /var/run/secrets/kagenti.io/cluster
      name: kagenti-cluster-issuer
      readOnly: true
  serviceAccountName: weather
  volumes:
  - emptyDir: {}
    name: kagenti-no-token
  - name: kagenti-cluster-issuer
    projected:
      sources:
      - serviceAccountToken:
          path: token
      - configMap:
          items:
          - key: ca.crt
            path: ca.crt
          name: kube-root-ca.crt
