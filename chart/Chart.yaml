apiVersion: v2
name: kagenti-webhook
description: Injects the AuthBridge sidecars into Kagenti agent Pods, leaving their workloads untouched
type: application
version: 0.1.0
kubeVersion: ">=1.29.0-0"
home: https://github.com/kagenti/kagenti-webhook
keywords: [kagenti, authbridge, admission-webhook, sidecar]
