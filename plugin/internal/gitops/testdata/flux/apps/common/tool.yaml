apiVersion: apps/v1
kind: Deployment
metadata: {name: tool, labels: {tier: tool}}
spec:
  selector: {matchLabels: {app: tool}}
  template:
    metadata: {labels: {app: tool, kagenti.io/type: tool}}
    spec:
      containers: [{name: app, image: "registry.example/tool:1.0.0"}]
