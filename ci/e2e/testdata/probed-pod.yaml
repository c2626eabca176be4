# An agent with every kind of probe and both HTTP hooks. It passes Pod Security restricted.
# A container has only one readiness probe, so three idle containers carry the app's other kinds.
apiVersion: v1
kind: Pod
metadata:
  name: probed
  labels: {app: probed, kagenti.io/type: agent}
  annotations: {kagenti.io/capture: $CAPTURE}
spec:
  securityContext: {runAsNonRoot: true, seccompProfile: {type: RuntimeDefault}}
  initContainers:
    - name: sidecar
      restartPolicy: Always
      image: $IMAGE
      args: [probed, "-listen=:8001"]
      startupProbe: {httpGet: {path: /private/alive, port: 8001}, periodSeconds: 1, failureThreshold: 120}
      securityContext: &restricted
        allowPrivilegeEscalation: false
        readOnlyRootFilesystem: true
        capabilities: {drop: [ALL]}
  containers:
    - name: app
      image: $IMAGE
      args: [probed, "-listen-tls=:8443", $TLS_FLAG, "-listen-control=127.0.0.1:8009"]
      ports: [{name: http, containerPort: 8000}]
      startupProbe: {httpGet: {path: /private/alive, port: 8000}, periodSeconds: 1, failureThreshold: 120}
      # The threshold lets the test close the port for a while.
      livenessProbe: {httpGet: {path: /private/alive, port: http}, periodSeconds: 1, timeoutSeconds: 10, failureThreshold: 120}
      readinessProbe:
        httpGet: {path: /private/ready, port: http, httpHeaders: &headers [{name: X-Probe, value: kubelet}]}
        <<: &often {periodSeconds: 1, timeoutSeconds: 10}
      lifecycle:
        # Nothing makes this hook wait until the app listens, so it calls the sidecar, which has passed its probe.
        postStart: {httpGet: {path: /hooks/post-start, port: 8001}}
        preStop: {httpGet: {path: /hooks/pre-stop, port: http}}
      securityContext: *restricted
    - name: https
      image: $IMAGE
      args: [pause]
      readinessProbe: {httpGet: {scheme: HTTPS, port: 8443, httpHeaders: *headers}, <<: *often}
      securityContext: *restricted
    - name: grpc
      image: $IMAGE
      args: [pause]
      readinessProbe: {grpc: {port: 8000, service: e2e.Agent}, <<: *often}
      securityContext: *restricted
    - name: tcp
      image: $IMAGE
      args: [pause]
      readinessProbe: {tcpSocket: {port: 8000}, <<: *often}
      securityContext: *restricted
