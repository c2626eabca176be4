# The one format that both Helm 3.18+ and Helm 4 read.
name: kagenti
version: 0.3.0
usage: check kagenti-webhook, and every other admission webhook
description: Validates values, checks caBundle freshness and audits admission webhooks.
platformCommand:
  - command: ${HELM_PLUGIN_DIR}/bin/helm-kagenti
  - os: windows
    command: ${HELM_PLUGIN_DIR}/bin/helm-kagenti.exe
# For an install from git. Archives hold the program, and leave these out.
platformHooks:
  install:
    - command: ${HELM_PLUGIN_DIR}/plugin/build.sh
  update:
    - command: ${HELM_PLUGIN_DIR}/plugin/build.sh
