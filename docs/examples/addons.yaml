defaults:
  addons:
    # A model server beside each agent that asks for one.
    - name: model
      selector:
        matchLabels: {example.com/model: local}
      sidecars:
        - name: model-server
          image: registry.example/model-server:1.0.0
          args: [--model=/models/current, --port=8001]
          ports: [{name: model, containerPort: 8001}]
      volumes:
        - name: models
          persistentVolumeClaim: {claimName: models, readOnly: true}
      nodeSelector: {nvidia.com/gpu.present: "true"}
      tolerations: [{key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}]
      containers: [model-server]
      env: [{name: CUDA_VISIBLE_DEVICES, value: "0"}]
      volumeMounts: [{name: models, mountPath: /models, readOnly: true}]
      defaultResources:
        limits: {nvidia.com/gpu: 1}

    # A collector in every agent and tool Pod. In classic, what it exports skips the proxy.
    # Remove the annotation for proxy-sidecar, which does not redirect outbound traffic.
    - name: telemetry
      selector: {}
      annotations: {kagenti.io/outbound-ports-exclude: "4317"}
      sidecars:
        - name: collector
          image: registry.example/otel-collector:1.0.0
          resources:
            limits: {memory: 128Mi}
      env: [{name: OTEL_EXPORTER_OTLP_ENDPOINT, value: "http://localhost:4318"}]

    # Memory for the containers in one namespace that set none.
    - name: memory
      selector: {}
      namespaces: [team1]
      defaultResources:
        requests: {memory: 128Mi}
        limits: {memory: 512Mi}
