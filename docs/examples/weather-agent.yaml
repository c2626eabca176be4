# An agent with an AgentRuntime. It works in both profiles.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: weather-agent
---
# It comes before the Deployment, since it applies only to Pods made after it.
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
        # Only classic can register the client. In proxy-sidecar this label is ignored, with a warning.
        kagenti.io/client-registration-inject: "true"
    spec:
      serviceAccountName: weather-agent
      containers:
        - name: agent
          image: registry.example/weather-agent:1.0
          ports:
            - {name: http, containerPort: 8000}
