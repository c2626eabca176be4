#!/usr/bin/env bash
# Usage: export.sh COMMIT
# Exports a released commit from Git history, and prints the folder that holds it.
set -euo pipefail
cd "$(dirname "$0")/../.."

commit=$1
# The path is the same on every run, which keeps Go's build cache warm.
# Its leading dot hides it from ./... and so from go vet and the linter.
folder=$PWD/.compat/${commit:0:7}

if [ ! -d "$folder" ]; then
  if ! git cat-file -e "$commit^{commit}" 2>/dev/null; then
    cat >&2 <<END
Cannot export the released commit ${commit:0:7}: it is not in this copy's Git history.
Fix: in a shallow clone, run "git fetch --unshallow". In GitHub Actions, give
actions/checkout "fetch-depth: 0". In a copy without .git, clone the repository.
END
    exit 1
  fi

  # The rename comes last, so that an interrupted export is never taken for a complete one.
  rm -rf "$folder.partial"
  mkdir -p "$folder.partial"
  git archive "$commit" | tar -x -C "$folder.partial"
  mv "$folder.partial" "$folder"
fi

echo "$folder"
