metadata:
  annotations:
    kagenti.io/capture: port
    kagenti.io/injection-status: '{"version":1,"profile":"builtin","sidecars":["authbridge-proxy"],"workload":"Pod/weather","revision":"50b1462e7a2e"}'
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
    - name: NO_PROXY
      value: localhost,127.0.0.1,::1,$(KUBERNETES_SERVICE_HOST),kubernetes.default,kubernetes.default.svc,kubernetes.default.svc.cluster.local
    - name: no_proxy
      value: localhost,127.0.0.1,::1,$(KUBERNETES_SERVICE_HOST),kubernetes.default,kubernetes.default.svc,kubernetes.default.svc.cluster.local
    - name: NODE_USE_ENV_PROXY
      value: "1"
    image: app
    name: app
    ports:
    - containerPort: 15125
      protocol: TCP
  initContainers:
  - command:
    - /kagenti-proxy
    env:
    - name: KAGENTI_PORT_CAPTURE
      value: "true"
    - name: ISSUER
      valueFrom:
        configMapKeyRef:
          key: ISSUER
          name: authbridge-config
    - name: KEYCLOAK_URL
      valueFrom:
        configMapKeyRef:
          key: KEYCLOAK_URL
          name: authbridge-config
    - name: KEYCLOAK_REALM
      valueFrom:
        configMapKeyRef:
          key: KEYCLOAK_REALM
          name: authbridge-config
    - name: KAGENTI_PROXY_CONFIG
      value: '{"issuer":{"fromNamespace":true},"audiences":["team1/weather"],"clientIDFile":"/shared/client-id.txt","openPaths":["/healthz","/readyz","/livez","/.well-known/**"],"inboundPort":8000,"healthPort":15126,"outbound":{"port":15123,"namespace":"team1","routesFile":"/etc/authproxy/routes.yaml","noTokenPolicy":"deny","clientSecretFile":"/shared/client-secret.txt"}}'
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
      value: '{"ports":[15125]}'
    image: kagenti-webhook:0.3.0
    imagePullPolicy: IfNotPresent
    lifecycle:
      postStart:
        exec:
          command:
          - /kagenti-proxy
          - await
      preStop:
        exec:
          command:
          - /kagenti-proxy
          - drain
    name: authbridge-proxy
    ports:
    - containerPort: 8000
      name: http
      protocol: TCP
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
    - mountPath: /shared
      name: kagenti-client-credentials
      readOnly: true
    - mountPath: /etc/authproxy
      name: authproxy-routes
      readOnly: true
  serviceAccountName: weather
  volumes:
  - emptyDir: {}
    name: kagenti-no-token
  - configMap:
      name: authproxy-routes
      optional: true
    name: authproxy-routes
  - name: kagenti-client-credentials
    secret:
      secretName: weather.credentials
