# Chart values for an upgrade from the chart in the kagenti-extensions repository. Add your image and your issuer.
# See docs/install.md.

# The earlier release owns this Namespace. Helm would delete it if the upgrade did not render it too.
namespaceOverride: kagenti-webhook-system
namespace:
  create: true
webhook:
  # Inject only in namespaces labelled kagenti-enabled: "true", as the earlier chart did.
  requireNamespaceLabel: true
