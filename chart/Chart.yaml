apiVersion: v2
name: kagenti-webhook
description: Injects a proxy that checks tokens into Kagenti agent Pods, leaving their workloads untouched
type: application
version: 0.3.0
# The version of the server and the plugin, and so the image's tag. make generate copies it from the line above,
# which Flux may rewrite when it packages the chart.
appVersion: 0.3.0
kubeVersion: ">=1.29.0-0"
home: https://github.com/kagenti/kagenti-webhook
sources:
  - https://github.com/kagenti/kagenti-webhook
keywords: [kagenti, authbridge, admission-webhook, sidecar]
annotations:
  artifacthub.io/category: security
  artifacthub.io/crds: |
    - kind: AgentRuntime
      version: v1alpha1
      name: agentruntimes.agent.kagenti.dev
      displayName: AgentRuntime
      description: Who may call one agent or tool, what it calls, and its tracing
  artifacthub.io/links: |
    - name: Documentation
      url: https://github.com/kagenti/kagenti-webhook/tree/v0.3.0/docs
    - name: support
      url: https://github.com/kagenti/kagenti-webhook/issues
