# Istio's default: its init container, and its proxy as a native sidecar.
# It has moved an HTTP, a TCP and a gRPC probe and an HTTP hook to its agent, and merges the app's metrics with its own.
apiVersion: v1
kind: Pod
metadata:
  name: istio-native
  labels:
    app: weather
    kagenti.io/type: agent
    security.istio.io/tlsMode: istio
    service.istio.io/canonical-name: weather
    service.istio.io/canonical-revision: latest
  annotations:
    istio.io/rev: default
    kubectl.kubernetes.io/default-container: app
    kubectl.kubernetes.io/default-logs-container: app
    prometheus.io/scrape: "true"
    prometheus.io/port: "15020"
    prometheus.io/path: /stats/prometheus
    sidecar.istio.io/status: >-
      {"initContainers":["istio-init","istio-proxy"],"containers":null,"imagePullSecrets":null,"revision":"default",
      "volumes":["workload-socket","credential-socket","workload-certs","istio-envoy","istio-data",
      "istio-podinfo","istio-token","istiod-ca-cert","istio-ca-crl"]}
spec:
  initContainers:
    - name: istio-init
      image: registry.example/istio/proxyv2:1
      args: [istio-iptables, -p, "15001", -z, "15006", -u, "1337", -m, REDIRECT, -i, "*", -x, "", -b, "*", -d, "15090,15021,15020",
        "--log_output_level=default:info"]
      resources:
        requests: {cpu: 100m, memory: 128Mi}
        limits: {cpu: "2", memory: 1Gi}
      securityContext:
        allowPrivilegeEscalation: false
        capabilities: {add: [NET_ADMIN, NET_RAW], drop: [ALL]}
        privileged: false
        readOnlyRootFilesystem: false
        runAsNonRoot: false
        runAsUser: 0
        runAsGroup: 0
    - name: istio-proxy
      image: registry.example/istio/proxyv2:1
      restartPolicy: Always
      args: [proxy, sidecar, --domain, $(POD_NAMESPACE).svc.cluster.local, --proxyLogLevel=warning, "--log_output_level=default:info"]
      ports:
        - {name: http-envoy-prom, containerPort: 15090, protocol: TCP}
      env:
        - {name: PILOT_CERT_PROVIDER, value: istiod}
        - {name: CA_ADDR, value: "istiod.istio-system.svc:15012"}
        - {name: POD_NAME, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
        - {name: POD_NAMESPACE, valueFrom: {fieldRef: {fieldPath: metadata.namespace}}}
        - {name: INSTANCE_IP, valueFrom: {fieldRef: {fieldPath: status.podIP}}}
        - {name: SERVICE_ACCOUNT, valueFrom: {fieldRef: {fieldPath: spec.serviceAccountName}}}
        - {name: HOST_IP, valueFrom: {fieldRef: {fieldPath: status.hostIP}}}
        - {name: ISTIO_META_NODE_NAME, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}
        - {name: ISTIO_CPU_LIMIT, valueFrom: {resourceFieldRef: {resource: limits.cpu, divisor: "1"}}}
        - {name: GOMEMLIMIT, valueFrom: {resourceFieldRef: {resource: limits.memory, divisor: "1"}}}
        - {name: PROXY_CONFIG, value: "{}"}
        - {name: ISTIO_META_POD_PORTS, value: '[{"name":"metrics","containerPort":9090},{"name":"http","containerPort":8000}]'}
        - {name: ISTIO_META_APP_CONTAINERS, value: app}
        - {name: ISTIO_META_CLUSTER_ID, value: Kubernetes}
        - {name: ISTIO_META_INTERCEPTION_MODE, value: REDIRECT}
        - {name: ISTIO_META_WORKLOAD_NAME, value: weather}
        - {name: ISTIO_META_OWNER, value: "kubernetes://apis/v1/namespaces/team1/pods/weather"}
        - {name: ISTIO_META_MESH_ID, value: cluster.local}
        - {name: TRUST_DOMAIN, value: cluster.local}
        - {name: ISTIO_PROMETHEUS_ANNOTATIONS, value: '{"scrape":"true","path":"/metrics","port":"9090"}'}
        - name: ISTIO_KUBE_APP_PROBERS
          value: >-
            {"/app-health/app/livez":{"httpGet":{"path":"/health","port":8000,"scheme":"HTTP"},"timeoutSeconds":2},
            "/app-health/app/readyz":{"tcpSocket":{"port":8000},"timeoutSeconds":1},
            "/app-health/app/startupz":{"grpc":{"port":8000,"service":""},"timeoutSeconds":1},
            "/app-lifecycle/app/prestopz":{"httpGet":{"path":"/drain","port":8000,"scheme":"HTTP"}}}
      startupProbe: {httpGet: {path: /healthz/ready, port: 15021}, periodSeconds: 1, timeoutSeconds: 3, failureThreshold: 600}
      readinessProbe: {httpGet: {path: /healthz/ready, port: 15021}, periodSeconds: 15, timeoutSeconds: 3, failureThreshold: 4}
      lifecycle:
        preStop: {exec: {command: [pilot-agent, request, --debug-port=15020, POST, drain]}}
      resources:
        requests: {cpu: 100m, memory: 128Mi}
        limits: {cpu: "2", memory: 1Gi}
      securityContext:
        allowPrivilegeEscalation: false
        capabilities: {drop: [ALL]}
        privileged: false
        readOnlyRootFilesystem: true
        runAsNonRoot: true
        runAsUser: 1337
        runAsGroup: 1337
      volumeMounts:
        - {name: workload-socket, mountPath: /var/run/secrets/workload-spiffe-uds}
        - {name: credential-socket, mountPath: /var/run/secrets/credential-uds}
        - {name: workload-certs, mountPath: /var/run/secrets/workload-spiffe-credentials}
        - {name: istio-envoy, mountPath: /etc/istio/proxy}
        - {name: istio-data, mountPath: /var/lib/istio/data}
        - {name: istio-podinfo, mountPath: /etc/istio/pod}
        - {name: istio-token, mountPath: /var/run/secrets/tokens}
        - {name: istiod-ca-cert, mountPath: /var/run/secrets/istio}
        - {name: istio-ca-crl, mountPath: /var/run/secrets/istio/crl}
  containers:
    - name: app
      image: registry.example/weather:1
      ports:
        - {name: metrics, containerPort: 9090}
        - {name: http, containerPort: 8000}
      startupProbe: {httpGet: {path: /app-health/app/startupz, port: 15020}}
      readinessProbe: {httpGet: {path: /app-health/app/readyz, port: 15020}}
      livenessProbe: {httpGet: {path: /app-health/app/livez, port: 15020}, timeoutSeconds: 2}
      lifecycle:
        preStop: {httpGet: {path: /app-lifecycle/app/prestopz, port: 15020}}
  volumes:
    - {name: workload-socket, emptyDir: {}}
    - {name: credential-socket, emptyDir: {}}
    - {name: workload-certs, emptyDir: {}}
    - {name: istio-envoy, emptyDir: {medium: Memory}}
    - {name: istio-data, emptyDir: {}}
    - name: istio-podinfo
      downwardAPI:
        items:
          - {path: labels, fieldRef: {fieldPath: metadata.labels}}
          - {path: annotations, fieldRef: {fieldPath: metadata.annotations}}
    - name: istio-token
      projected:
        sources:
          - serviceAccountToken: {path: istio-token, audience: istio-ca, expirationSeconds: 43200}
    - {name: istiod-ca-cert, configMap: {name: istio-ca-root-cert}}
    - {name: istio-ca-crl, configMap: {name: istio-ca-crl, optional: true}}
