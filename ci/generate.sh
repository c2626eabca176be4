#!/usr/bin/env bash
# Writes the generated files, or with --check fails when one is stale.
set -euo pipefail
cd "$(dirname "$0")/.."
out=$(mktemp -d)
trap 'rm -rf "$out"' EXIT

crd=crds/agent.kagenti.dev_agentruntimes.yaml
deepcopies=(crds/{auth,v1alpha1}/zz_generated.deepcopy.go)
template=chart/templates/crd.yaml
reference=(docs/reference/{values,labels,agentruntime}.md chart/README.md)
codes=(server/inject/codes/zz_generated.codes.go docs/reference/codes.md)
versioned=(chart/Chart.yaml chart/values.schema.json plugin.yaml)

mkdir -p "$out/${template%/*}"
go tool controller-gen crd:allowDangerousTypes=true paths=./crds/... "output:crd:dir=$out/${crd%/*}"
for deepcopy in "${deepcopies[@]}"; do
  go tool controller-gen object "paths=./${deepcopy%/*}" "output:object:dir=$out/${deepcopy%/*}"
done
{
  cat <<EOF
{{- /* Code generated from $crd by make generate. DO NOT EDIT. */}}
{{- if include "kagenti-webhook.rendersCRD" . }}
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: agentruntimes.agent.kagenti.dev
  labels:
    {{- include "kagenti-webhook.labels" . | nindent 4 }}
  annotations:
    # Deleting the CRD would delete every AgentRuntime.
    {{- include "kagenti-webhook.keepAnnotations" . | nindent 4 }}
EOF
  sed -n '/^spec:/,$p' "$out/$crd"
  echo '{{- end }}'
} >"$out/$template"

go run ./ci/reference "$out"
# The version is written by hand in one place, the chart's version field.
version=$(sed -n 's/^version: //p' chart/Chart.yaml)
pin_links="s#(https://github\.com/kagenti/kagenti-webhook/(blob|tree))/[^/[:space:]]+/#\1/v$version/#g"
sed -E -e "$pin_links" -e "s/^appVersion: .*/appVersion: $version/" chart/Chart.yaml >"$out/chart/Chart.yaml"
sed -E "$pin_links" chart/values.schema.json >"$out/chart/values.schema.json"
sed "s/^version: .*/version: $version/" plugin.yaml >"$out/plugin.yaml"

for file in "$crd" "${deepcopies[@]}" "$template" "${reference[@]}" "${codes[@]}" "${versioned[@]}"; do
  if [ "${1-}" != --check ]; then
    cp "$out/$file" "$file"
  elif ! diff -u "$file" "$out/$file"; then
    echo "$file is stale: run make generate" >&2
    exit 1
  fi
done
