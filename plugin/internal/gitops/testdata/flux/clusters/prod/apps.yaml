# Between them, these use each field of a Kustomization that the plugin applies.
apiVersion: source.toolkit.fluxcd.io/v1
kind: GitRepository
metadata: {name: fleet, namespace: flux-system}
spec: {interval: 1m, url: "https://git.example/fleet.git", ref: {branch: main}}
---
apiVersion: kustomize.toolkit.fluxcd.io/v1
kind: Kustomization
metadata: {name: planner, namespace: flux-system}
spec:
  interval: 10m
  prune: true
  sourceRef: {kind: GitRepository, name: fleet}
  path: ./apps/planner
  targetNamespace: team1
  namePrefix: prod-
  nameSuffix: -eu
  components: [../components/debug, ../components/absent]
  ignoreMissingComponents: true
  images:
    - {name: registry.example/planner, newName: mirror.example/planner}
    - {name: registry.example/tool, newTag: 2.0.0}
  patches:
    - target: {kind: Deployment, labelSelector: tier=tool}
      patch: |
        - {op: add, path: /spec/template/metadata/labels/kagenti.io~1inject, value: disabled}
    - patch: |
        {apiVersion: apps/v1, kind: Deployment, metadata: {name: planner}, spec: {minReadySeconds: 5}}
  commonMetadata:
    labels: {owner: platform}
    annotations: {contact: platform@example.com}
  postBuild:
    substitute: {domain: inline.example}
    substituteFrom:
      - {kind: ConfigMap, name: settings}
      - {kind: Secret, name: settings}
---
apiVersion: kustomize.toolkit.fluxcd.io/v1
kind: Kustomization
metadata: {name: generated, namespace: flux-system}
spec:
  interval: 10m
  prune: true
  sourceRef: {kind: GitRepository, name: fleet}
  path: ./apps/generated
  kubeConfig: {secretRef: {name: edge}}
  buildMetadata: [originAnnotations]
  postBuild: {substituteStrategy: Always}
---
apiVersion: kustomize.toolkit.fluxcd.io/v1beta2
kind: Kustomization
metadata: {name: older-api, namespace: flux-system}
spec:
  interval: 10m
  prune: true
  sourceRef: {kind: GitRepository, name: fleet}
  path: ./apps/common
  patchesStrategicMerge:
    - {apiVersion: apps/v1, kind: Deployment, metadata: {name: tool}, spec: {paused: true}}
  patchesJson6902:
    - target: {group: apps, version: v1, kind: Deployment, name: tool}
      patch: [{op: add, path: /spec/replicas, value: 7}]
---
apiVersion: v1
kind: ConfigMap
metadata: {name: settings, namespace: flux-system}
data: {domain: map.example, replicas: "3", region: map, lines: "one\ntwo"}
---
apiVersion: v1
kind: Secret
metadata: {name: settings, namespace: flux-system}
data: {region: ZXUtd2VzdA==}
