#!/usr/bin/env bash
# Runs the tests that need no cluster under the race detector, and prints their coverage.
set -euo pipefail
cd "$(dirname "$0")/.."

# The race detector needs cgo.
export CGO_ENABLED=1
# Otherwise every test binary waits a second before it exits.
export GORACE=atexit_sleep_ms=0

profiles=$(mktemp -d)
trap 'rm -rf "$profiles"' EXIT

module=$(go list -m)
engine=$module/server/inject
checks=$module/plugin/internal/checks

# print_coverage LABEL PROFILE PATTERN prints the share of statements that ran, in the files that match PATTERN.
print_coverage() {
  # Each line of a profile is "FILE:BLOCK STATEMENTS RUNS", and a block appears once for each test binary.
  awk -v label="$1" -v pattern="$3" '
    $1 ~ pattern {
      statements[$1] = $2
      runs[$1] += $3
    }
    END {
      for (block in statements) {
        total += statements[block]
        if (runs[block] > 0) covered += statements[block]
      }
      if (total > 0) printf "%6.1f%%  %s\n", 100 * covered / total, label
    }' "$2"
}

# Build tags already leave out ci/e2e and the tests in ci/compat that need Git history.
other_packages=()
all_packages=$(go list ./...)
for package in $all_packages; do
  case $package in
    "$module/ci/integration" | "$engine" | "$engine"/* | "$checks" | "$checks"/*) ;;
    *) other_packages+=("$package") ;;
  esac
done

# Each of the engine's tests counts for all of its packages, and so for the checks. Any other test counts only for its own package.
# Go runs a package again only if it, or something that it imports or reads, has changed. make lint runs go vet.
status=0
go test -race -vet=off -coverprofile="$profiles/engine" -coverpkg=./server/inject/... ./server/inject/... || status=1
go test -race -vet=off -coverprofile="$profiles/checks" -coverpkg="$checks/..." "$checks/..." || status=1
go test -race -vet=off -cover "${other_packages[@]}" || status=1
if [ "$status" -ne 0 ]; then
  exit "$status"
fi

echo
echo "The engine's packages:"
for package in $(go list ./server/inject/...); do
  print_coverage "${package#"$module"/}" "$profiles/engine" "^$package/[^/]+:"
done

echo
echo "Totals:"
print_coverage "server/inject/..." "$profiles/engine" "^$engine/"
print_coverage "plugin/internal/checks/..." "$profiles/checks" "^$checks/"
