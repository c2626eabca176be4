# The agent of docs/getting-started.md. It is a file server that knows nothing about tokens.
apiVersion: v1
kind: ConfigMap
metadata:
  name: hello
data:
  index.html: |
    Hello from the agent
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: hello
spec:
  selector:
    matchLabels: {app: hello}
  template:
    metadata:
      labels:
        app: hello
        # This label asks for the proxy.
        kagenti.io/type: agent
    spec:
      # This server ignores SIGTERM, so there is no use in waiting for it.
      terminationGracePeriodSeconds: 1
      securityContext: {runAsUser: 1000}
      containers:
        - name: agent
          image: python:3.13-alpine
          command: [python3, -m, http.server, "8000", --directory, /www]
          ports:
            # The proxy protects this port.
            - {name: http, containerPort: 8000}
          readinessProbe:
            httpGet: {path: /, port: http}
            periodSeconds: 2
          volumeMounts:
            - {name: www, mountPath: /www}
      volumes:
        - name: www
          configMap: {name: hello}
---
apiVersion: v1
kind: Service
metadata:
  name: hello
spec:
  selector: {app: hello}
  ports:
    - {name: http, port: 80, targetPort: 8000}
