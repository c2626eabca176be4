namespace: replaced
namePrefix: replaced-
resources: [planner.yaml, ../common/tool.yaml]
images: [{name: registry.example/planner, newTag: 1.1.0}]
configMapGenerator:
  - {name: prompt, literals: ["region=${region}"]}
  - name: script
    literals: ["run=echo ${HOME}"]
    options: {annotations: {kustomize.toolkit.fluxcd.io/substitute: disabled}}
