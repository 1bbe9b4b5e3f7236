version: "2"
run:
  timeout: 10m
  allow-parallel-runners: true
linters:
  default: standard
  enable: [bodyclose, errorlint, gocritic, misspell, nilerr, nolintlint, revive, unconvert, unparam, usetesting]
  settings:
    errcheck:
      # A temporary folder that stays is removed when the next one is made.
      exclude-functions: ["(*github.com/capbench/capbench/internal/sys/scratch.Folder).Remove"]
    misspell:
      ignore-rules: [cancelled]
  exclusions:
    presets: [std-error-handling]
formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/capbench/capbench]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
