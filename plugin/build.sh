#!/bin/sh
# Builds the plugin from source. Helm runs this after it has cloned or updated the repository.
set -eu
cd "$(dirname "$0")/.."

if ! command -v go >/dev/null; then
  echo "Building the kagenti plugin needs Go." \
    "Run 'helm plugin uninstall kagenti', then install Go and try again, or use a release archive." >&2
  exit 1
fi

echo "Building the kagenti plugin. The first time takes a few minutes."
CGO_ENABLED=0 go build -o bin/helm-kagenti ./plugin

# Helm looks for the completion script beside plugin.yaml.
cp plugin/plugin.complete .
