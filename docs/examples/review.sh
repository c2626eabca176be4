#!/usr/bin/env bash
# A CI job that reviews a change to a repository with chart/, values.yaml and agents/. It needs no cluster.
set -euo pipefail

helm kagenti validate -f values.yaml
helm template kagenti-webhook ./chart -n kagenti-webhook-system -f values.yaml --skip-tests | helm kagenti audit -

old=$(mktemp -d)
git worktree add --quiet --detach "$old" "${BASE:-origin/main}"
trap 'git worktree remove --force "$old"' EXIT

# Write what the change does to each agent's Pod to comment.md, and fail on a warning, such as a loss of protection.
# Post that file on the pull request.
helm kagenti preview agents -f values.yaml -o markdown --fail-on warning \
  --against "$old/values.yaml" --against-manifests "$old/agents" >comment.md
