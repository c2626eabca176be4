# An agent that calls a tool, for the namespace team1. They need no issuer and no Secret, and neither knows about tokens.
# The namespace's default ServiceAccount may call the agent, and only the agent may call the tool.
apiVersion: agent.kagenti.dev/v1alpha1
kind: AgentRuntime
metadata:
  name: planner
spec:
  type: agent
  targetRef: {apiVersion: apps/v1, kind: Deployment, name: planner}
  auth:
    inbound:
      # These apps give the same answer on every path, so not even /healthz may be open.
      openPaths: []
      allow:
        - serviceAccounts: [team1/default]
    outbound:
      - destination: {host: forecast}
        audiences: [team1/forecast]
---
apiVersion: agent.kagenti.dev/v1alpha1
kind: AgentRuntime
metadata:
  name: forecast
spec:
  type: tool
  targetRef: {apiVersion: apps/v1, kind: Deployment, name: forecast}
  auth:
    inbound:
      openPaths: []
      allow:
        - serviceAccounts: [team1/planner]
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: planner
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: planner
spec:
  selector:
    matchLabels: {app: planner}
  template:
    metadata:
      labels: {app: planner, kagenti.io/type: agent}
      annotations: {kagenti.io/require-auth: "true"}
    spec:
      serviceAccountName: planner
      terminationGracePeriodSeconds: 1
      containers:
        - name: agent
          image: python:3.13-alpine
          command:
            - python3
            - -c
            - |
              from urllib.request import urlopen
              from wsgiref.simple_server import make_server
              def app(request, respond):
                  forecast = urlopen("http://forecast/").read()
                  respond("200 OK", [])
                  return [b"The tool says: " + forecast]
              make_server("", 8000, app).serve_forever()
          ports:
            - containerPort: 8000
          readinessProbe: {tcpSocket: {port: 8000}, periodSeconds: 2}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: forecast
spec:
  selector:
    matchLabels: {app: forecast}
  template:
    metadata:
      labels: {app: forecast, kagenti.io/type: tool}
      annotations: {kagenti.io/require-auth: "true"}
    spec:
      terminationGracePeriodSeconds: 1
      containers:
        - name: tool
          image: python:3.13-alpine
          command:
            - python3
            - -c
            - |
              from wsgiref.simple_server import make_server
              def app(request, respond):
                  respond("200 OK", [])
                  return [b"sunny\n"]
              make_server("", 8000, app).serve_forever()
          ports:
            - containerPort: 8000
          readinessProbe: {tcpSocket: {port: 8000}, periodSeconds: 2}
---
apiVersion: v1
kind: Service
metadata:
  name: planner
spec:
  selector: {app: planner}
  ports:
    - {port: 80, targetPort: 8000}
---
apiVersion: v1
kind: Service
metadata:
  name: forecast
spec:
  selector: {app: forecast}
  ports:
    - {port: 80, targetPort: 8000}
