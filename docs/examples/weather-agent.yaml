# An agent whose tracing is configured by an AgentRuntime.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: weather-agent
---
# The AgentRuntime comes before the Deployment, because it applies only to Pods that are created after it.
apiVersion: agent.kagenti.dev/v1alpha1
kind: AgentRuntime
metadata:
  name: weather-agent
spec:
  type: agent
  targetRef: {apiVersion: apps/v1, kind: Deployment, name: weather-agent}
  trace:
    endpoint: http://otel-collector.observability:4318
    protocol: http
    sampling: {rate: 0.25}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: weather-agent
spec:
  selector:
    matchLabels: {app: weather-agent}
  template:
    metadata:
      labels:
        app: weather-agent
        kagenti.io/type: agent
    spec:
      serviceAccountName: weather-agent
      containers:
        - name: agent
          image: registry.example/weather-agent:1.0
          ports:
            - {name: http, containerPort: 8000}
