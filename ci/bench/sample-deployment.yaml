---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: agent-NUMBER
  namespace: team-TEAM
  labels:
    app: agent-NUMBER
spec:
  replicas: 2
  selector:
    matchLabels:
      app: agent-NUMBER
  template:
    metadata:
      labels:
        app: agent-NUMBER
        kagenti.io/type: agent
    spec:
      serviceAccountName: agent-NUMBER
      containers:
        - name: agent
          image: registry.example/agents/agent-NUMBER:1.0
          ports:
            - name: http
              containerPort: 8000
          env:
            - name: LOG_LEVEL
              value: info
            - name: MODEL
              value: small
            - name: TOOL_URL
              value: http://tool-NUMBER:8000/mcp
          readinessProbe:
            httpGet:
              path: /healthz
              port: http
          resources:
            requests:
              cpu: 100m
              memory: 128Mi
            limits:
              memory: 256Mi
