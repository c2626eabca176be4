apiVersion: apps/v1
kind: Deployment
metadata: {name: planner}
spec:
  replicas: ${replicas}
  selector: {matchLabels: {app: planner}}
  template:
    metadata: {labels: {app: planner, kagenti.io/type: agent}}
    spec:
      containers:
        - name: app
          image: registry.example/planner:1.0.0
          args: ["https://login.${domain}", "${level:=info}", "$${kept}", "$kept", "${region^^}", "${lines}"]
          envFrom: [{configMapRef: {name: prompt}}]
