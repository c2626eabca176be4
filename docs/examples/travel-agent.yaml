# A minimal agent. It needs only the label kagenti.io/type: agent and a declared port, and the webhook adds the
# proxy to its Pods.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: travel-agent
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: travel-agent
spec:
  selector:
    matchLabels: {app: travel-agent}
  template:
    metadata:
      labels:
        app: travel-agent
        kagenti.io/type: agent
    spec:
      serviceAccountName: travel-agent
      # The two security contexts are needed only in a namespace that enforces Pod Security restricted.
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: agent
          image: registry.example/travel-agent:1.0
          ports:
            # The proxy protects this port.
            - {name: http, containerPort: 8000}
          readinessProbe:
            httpGet: {path: /healthz, port: http}
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
---
apiVersion: v1
kind: Service
metadata:
  name: travel-agent
spec:
  selector: {app: travel-agent}
  ports:
    - {name: http, port: 80, targetPort: 8000}
