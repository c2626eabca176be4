#!/usr/bin/env bash
# Lays out a built plugin as Helm wants it, in a folder that must be named kagenti.
#   ci/stage-plugin.sh PROGRAM FOLDER
set -euo pipefail
root=$(dirname "$0")/..
mkdir -p "$2/bin"
cp "$1" "$2/bin/"
cp "$root/plugin/plugin.complete" "$2/"
sed '/^# For an install from git/,$d' "$root/plugin.yaml" >"$2/plugin.yaml"
