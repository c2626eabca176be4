# Linkerd with IPv6 and its CNI plugin, whose rules an init container only checks.
# Its proxy is an ordinary container, and the first, with a hook that holds the app back until the proxy is ready.
apiVersion: v1
kind: Pod
metadata:
  name: linkerd-cni-first
  labels:
    app: weather
    kagenti.io/type: agent
    linkerd.io/control-plane-ns: linkerd
    linkerd.io/workload-ns: team1
  annotations:
    linkerd.io/inject: enabled
    linkerd.io/created-by: linkerd/proxy-injector 1
    linkerd.io/proxy-version: "1"
    linkerd.io/trust-root-sha256: 50d858e0985ecc7f60418aaf0cc5ab587f42c2570a884095a9e8ccacd0f6545c
spec:
  initContainers:
    - name: linkerd-network-validator
      image: registry.example/linkerd/proxy:1
      command: [/usr/lib/linkerd/linkerd2-network-validator]
      args: [--log-format, plain, --log-level, debug, --connect-addr, "[fd00::1]:20001", --listen-addr, "[::]:4140", --timeout, 10s]
      securityContext:
        allowPrivilegeEscalation: false
        capabilities: {drop: [ALL]}
        readOnlyRootFilesystem: true
        runAsNonRoot: true
        runAsUser: 65534
        runAsGroup: 65534
        seccompProfile: {type: RuntimeDefault}
  containers:
    - name: linkerd-proxy
      image: registry.example/linkerd/proxy:1
      ports:
        - {name: linkerd-proxy, containerPort: 4143}
        - {name: linkerd-admin, containerPort: 4191}
      env:
        - {name: _pod_name, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
        - {name: _pod_ns, valueFrom: {fieldRef: {fieldPath: metadata.namespace}}}
        - {name: _pod_uid, valueFrom: {fieldRef: {fieldPath: metadata.uid}}}
        - {name: _pod_ip, valueFrom: {fieldRef: {fieldPath: status.podIP}}}
        - {name: _pod_nodeName, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}
        - {name: _pod_sa, valueFrom: {fieldRef: {fieldPath: spec.serviceAccountName}}}
        - {name: _pod_containerName, value: linkerd-proxy}
        - {name: _l5d_ns, value: linkerd}
        - {name: _l5d_trustdomain, value: cluster.local}
        - {name: LINKERD2_PROXY_CORES, value: "1"}
        - {name: LINKERD2_PROXY_LOG, value: "warn,linkerd=info"}
        - {name: LINKERD2_PROXY_LOG_FORMAT, value: plain}
        - {name: LINKERD2_PROXY_SHUTDOWN_ENDPOINT_ENABLED, value: "false"}
        - {name: LINKERD2_PROXY_CONTROL_LISTEN_ADDR, value: "[::]:4190"}
        - {name: LINKERD2_PROXY_ADMIN_LISTEN_ADDR, value: "[::]:4191"}
        - {name: LINKERD2_PROXY_INBOUND_LISTEN_ADDR, value: "[::]:4143"}
        - {name: LINKERD2_PROXY_OUTBOUND_LISTEN_ADDR, value: "127.0.0.1:4140"}
        - {name: LINKERD2_PROXY_OUTBOUND_LISTEN_ADDRS, value: "127.0.0.1:4140,[::1]:4140"}
        - {name: LINKERD2_PROXY_INBOUND_IPS, valueFrom: {fieldRef: {fieldPath: status.podIPs}}}
        - {name: LINKERD2_PROXY_INBOUND_PORTS, value: "8000,9090"}
        - {name: LINKERD2_PROXY_INBOUND_PORTS_DISABLE_PROTOCOL_DETECTION, value: "25,587,3306,4444,5432,6379,9300,11211"}
        - {name: LINKERD2_PROXY_INBOUND_DEFAULT_POLICY, value: all-unauthenticated}
        - {name: LINKERD2_PROXY_INBOUND_CONNECT_TIMEOUT, value: 100ms}
        - {name: LINKERD2_PROXY_OUTBOUND_CONNECT_TIMEOUT, value: 1000ms}
        - {name: LINKERD2_PROXY_DESTINATION_SVC_ADDR, value: "linkerd-dst-headless.linkerd.svc.cluster.local.:8086"}
        - {name: LINKERD2_PROXY_DESTINATION_SVC_NAME, value: linkerd-destination.linkerd.serviceaccount.identity.linkerd.cluster.local}
        - {name: LINKERD2_PROXY_DESTINATION_PROFILE_NETWORKS, value: "10.0.0.0/8,fd00::/8"}
        - {name: LINKERD2_PROXY_DESTINATION_PROFILE_SUFFIXES, value: svc.cluster.local.}
        - {name: LINKERD2_PROXY_DESTINATION_CONTEXT, value: '{"ns":"$(_pod_ns)","nodeName":"$(_pod_nodeName)","pod":"$(_pod_name)"}'}
        - {name: LINKERD2_PROXY_POLICY_SVC_ADDR, value: "linkerd-policy.linkerd.svc.cluster.local.:8090"}
        - {name: LINKERD2_PROXY_POLICY_SVC_NAME, value: linkerd-destination.linkerd.serviceaccount.identity.linkerd.cluster.local}
        - {name: LINKERD2_PROXY_POLICY_CLUSTER_NETWORKS, value: "10.0.0.0/8,fd00::/8"}
        - {name: LINKERD2_PROXY_POLICY_WORKLOAD, value: '{"ns":"$(_pod_ns)","pod":"$(_pod_name)"}'}
        - {name: LINKERD2_PROXY_IDENTITY_SVC_ADDR, value: "linkerd-identity-headless.linkerd.svc.cluster.local.:8080"}
        - {name: LINKERD2_PROXY_IDENTITY_SVC_NAME, value: linkerd-identity.linkerd.serviceaccount.identity.linkerd.cluster.local}
        - {name: LINKERD2_PROXY_IDENTITY_LOCAL_NAME, value: $(_pod_sa).$(_pod_ns).serviceaccount.identity.linkerd.cluster.local}
        - {name: LINKERD2_PROXY_IDENTITY_DIR, value: /var/run/linkerd/identity/end-entity}
        - {name: LINKERD2_PROXY_IDENTITY_TOKEN_FILE, value: /var/run/secrets/tokens/linkerd-identity-token}
        - {name: LINKERD2_PROXY_IDENTITY_TRUST_ANCHORS, value: "-----BEGIN CERTIFICATE-----\nZXhhbXBsZQ==\n-----END CERTIFICATE-----\n"}
      readinessProbe: {httpGet: {path: /ready, port: 4191}, initialDelaySeconds: 2}
      livenessProbe: {httpGet: {path: /live, port: 4191}, initialDelaySeconds: 10}
      lifecycle:
        postStart: {exec: {command: [/usr/lib/linkerd/linkerd-await, --timeout=2m, --port=4191]}}
      securityContext:
        allowPrivilegeEscalation: false
        readOnlyRootFilesystem: true
        runAsNonRoot: true
        runAsUser: 2102
        seccompProfile: {type: RuntimeDefault}
      terminationMessagePolicy: FallbackToLogsOnError
      volumeMounts:
        - {name: linkerd-identity-end-entity, mountPath: /var/run/linkerd/identity/end-entity}
        - {name: linkerd-identity-token, mountPath: /var/run/secrets/tokens}
    - name: app
      image: registry.example/weather:1
      ports:
        - {name: metrics, containerPort: 9090}
        - {name: http, containerPort: 8000}
      livenessProbe: {httpGet: {path: /health, port: http}}
  volumes:
    - {name: linkerd-identity-end-entity, emptyDir: {medium: Memory}}
    - name: linkerd-identity-token
      projected:
        sources:
          - serviceAccountToken: {path: linkerd-identity-token, audience: identity.l5d.io, expirationSeconds: 86400}
