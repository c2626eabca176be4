version: "2"
run:
  timeout: 20m
  build-tags: [compat, e2e, interop]
linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - errorlint
    - gocritic
    - misspell
    - nilerr
    - nolintlint
    - revive
    - testifylint
    - unconvert
    - usestdlibvars
  exclusions:
    presets: [std-error-handling]
    rules:
      # The tables of the checks' tests read better without a qualifier before each of their words.
      - {linters: [revive, staticcheck], path: _test\.go, source: '/checktest"'}
      - {linters: [revive], path: /checktest/, text: "^exported"}
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/kagenti/kagenti-webhook]
