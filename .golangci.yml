version: "2"

run:
  allow-parallel-runners: true
  build-tags: [bench, libraries, otelcol, soak]

linters:
  default: standard
  enable:
    - bodyclose
    - errorlint
    - gocritic
    - misspell # no locale, so British and American spellings both pass
    - revive
    - unparam
  exclusions:
    presets:
      - std-error-handling # unchecked Close, Flush, os.Remove and the print functions

formatters:
  enable:
    - gofmt
    - goimports
  settings:
    goimports:
      local-prefixes:
        - github.com/pgflatline/pgflatline

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
