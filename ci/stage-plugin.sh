#!/usr/bin/env bash
# Lays out a built plugin as Helm wants it, in a folder that must be named kagenti.
#   ci/stage-plugin.sh PROGRAM FOLDER
set -euo pipefail
program=$1
plugin_dir=$2
checkout=$(dirname "$0")/..

mkdir -p "$plugin_dir/bin"
cp "$program" "$plugin_dir/bin/"
cp "$checkout/plugin/plugin.complete" "$plugin_dir/"
# The hooks at the end of plugin.yaml build the program from source, which a staged plugin does not have.
sed '/^# For an install from git/,$d' "$checkout/plugin.yaml" >"$plugin_dir/plugin.yaml"
