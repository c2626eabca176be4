# The earlier chart's defaults, where they differ from this chart's.
namespaceOverride: kagenti-webhook-system
namespace:
  create: true
certManager:
  enabled: true
webhook:
  requireNamespaceLabel: true
defaults:
  nativeSidecars: false
  fsGroup: 0
identity:
  createServiceAccounts: true
