# An agent as it is kept in Git: one label, a declared port, and no sidecars.
# It works in both profiles. Classic warns that it has no client credentials.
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
      # Only Pod Security restricted needs the two security contexts.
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
