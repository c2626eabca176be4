# An agent's Pod as the API server hands it to a webhook, with its defaults and its token.
apiVersion: v1
kind: Pod
metadata:
  generateName: weather-agent-7d9c5b6f4-
  namespace: team1
  labels:
    app: weather-agent
    kagenti.io/type: agent
    pod-template-hash: 7d9c5b6f4
spec:
  containers:
    - name: agent
      image: registry.example/weather-agent:1.0
      ports: [{name: http, containerPort: 8000, protocol: TCP}]
      env:
        - {name: PORT, value: "8000"}
        - {name: LLM_MODEL, value: small}
        - {name: MCP_URL, value: "http://weather-tool:8000/mcp"}
      resources: {requests: {cpu: 100m, memory: 256Mi}, limits: {cpu: 500m, memory: 1Gi}}
      readinessProbe:
        httpGet: {path: /healthz, port: 8000, scheme: HTTP}
        timeoutSeconds: 1
        periodSeconds: 10
        successThreshold: 1
        failureThreshold: 3
      volumeMounts:
        - {name: kube-api-access-x7k2p, readOnly: true, mountPath: /var/run/secrets/kubernetes.io/serviceaccount}
      terminationMessagePath: /dev/termination-log
      terminationMessagePolicy: File
      imagePullPolicy: IfNotPresent
  volumes:
    - name: kube-api-access-x7k2p
      projected:
        defaultMode: 420
        sources:
          - serviceAccountToken: {expirationSeconds: 3607, path: token}
          - configMap: {name: kube-root-ca.crt, items: [{key: ca.crt, path: ca.crt}]}
          - downwardAPI: {items: [{path: namespace, fieldRef: {apiVersion: v1, fieldPath: metadata.namespace}}]}
  restartPolicy: Always
  terminationGracePeriodSeconds: 30
  dnsPolicy: ClusterFirst
  serviceAccountName: weather-agent
  serviceAccount: weather-agent
  securityContext: {}
  schedulerName: default-scheduler
  tolerations:
    - {key: node.kubernetes.io/not-ready, operator: Exists, effect: NoExecute, tolerationSeconds: 300}
    - {key: node.kubernetes.io/unreachable, operator: Exists, effect: NoExecute, tolerationSeconds: 300}
  priority: 0
  enableServiceLinks: true
  preemptionPolicy: PreemptLowerPriority
