version: "2"
run:
  timeout: 20m
  build-tags: [chaos, e2e]
linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - durationcheck
    - errorlint
    - ginkgolinter
    - lll
    - misspell
    - nilerr
    - nolintlint
    - unconvert
    - usestdlibvars
    - wastedassign
  settings:
    lll:
      line-length: 140
      tab-width: 4
    nolintlint:
      require-explanation: true
      require-specific: true
    staticcheck:
      dot-import-whitelist:
        - github.com/onsi/ginkgo/v2
        - github.com/onsi/gomega
        - github.com/onsi/gomega/gstruct
  exclusions:
    presets: [std-error-handling]
    rules:
      # A marker cannot be wrapped.
      - linters: [lll]
        source: '^\s*// \+kubebuilder:'
formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/stoker-operator/stoker]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
