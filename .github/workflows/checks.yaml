name: checks
on:
  pull_request:
  push:
    branches: [main]
  workflow_call:
permissions:
  contents: read
jobs:
  make:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    strategy:
      fail-fast: false
      matrix:
        # These are the targets of .ci/run. The runner has Docker, kind and conda.
        target: [lint, test RACE=1, test-oldest, compat, interop, e2e CLUSTER=kind]
    steps:
      - uses: actions/checkout@v4
        with:
          # make compat reads the released commits from the history.
          fetch-depth: 0
      - uses: actions/setup-go@v5
        with:
          # The latest patch. go.mod names the oldest one that works, which lacks the security fixes.
          go-version: 1.26.x
          check-latest: true
      - run: make ${{ matrix.target }}
