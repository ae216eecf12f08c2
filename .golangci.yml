version: "2"
run:
  timeout: 15m
linters:
  default: standard
  enable: [lll]
  settings:
    lll: {line-length: 120, tab-width: 4}
formatters:
  enable: [gofmt]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
