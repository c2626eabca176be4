# Chart values with three add-ons, which add your own containers and settings to agent Pods. See docs/addons.md.
defaults:
  addons:
    # Adds a model server with a GPU to each agent that has the label below.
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

    # Adds a telemetry collector to every agent and tool Pod.
    - name: telemetry
      selector: {}
      sidecars:
        - name: collector
          image: registry.example/otel-collector:1.0.0
          resources:
            limits: {memory: 128Mi}
      env: [{name: OTEL_EXPORTER_OTLP_ENDPOINT, value: "http://localhost:4318"}]

    # Gives a memory request and limit to the agents' containers in team1 that set none.
    - name: memory
      selector: {}
      namespaces: [team1]
      defaultResources:
        requests: {memory: 128Mi}
        limits: {memory: 512Mi}
