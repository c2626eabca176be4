apiVersion: v1
kind: ServiceAccount
metadata: {name: $NAME}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: $NAME}
spec:
  selector:
    matchLabels: {app: $NAME}
  template:
    metadata:
      labels: {app: $NAME, kagenti.io/type: $TYPE}
      annotations: {kagenti.io/require-auth: "true", $ANNOTATIONS}
    spec:
      serviceAccountName: $NAME
      containers:
        - name: app
          image: registry.example/$NAME:1.0
          ports:
            - {name: http, containerPort: 8000}
          env:
            # There is no cluster DNS, so the tests find each host behind a company's proxy.
            - {name: HTTP_PROXY, value: "http://$COMPANY_PROXY"}
