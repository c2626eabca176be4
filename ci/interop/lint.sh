#!/usr/bin/env bash
# Lints the Python and TypeScript apps, and checks their types.
set -euo pipefail
cd "$(dirname "$0")"
PATH=$(../tools.sh node):$(../tools.sh python):$PATH

cd testdata/python
ruff check --no-cache
ruff format --no-cache --diff
mypy --strict --cache-dir=/dev/null .

cd ../node
node_modules/.bin/eslint --max-warnings=0
node_modules/.bin/tsc
