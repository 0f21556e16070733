version: "2"
linters:
  enable: [errorlint, gocritic, misspell, nolintlint, revive, testifylint, unconvert, unparam]
  settings:
    errcheck:
      exclude-functions: [fmt.Fprint, fmt.Fprintf, fmt.Fprintln]
  exclusions:
    generated: strict
    paths: [^build/]
    rules:
      - linters: [errcheck]
        source: 'defer .*\.Close\(\)'
formatters:
  enable: [gofmt]
  exclusions:
    paths: [^build/]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
