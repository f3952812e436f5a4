version: "2"
linters:
  default: standard
  enable: [errorlint, misspell, unconvert, revive]
  exclusions:
    presets: [std-error-handling]
  settings:
    revive:
      rules:
        - name: exported
        - name: package-comments
        - name: context-as-argument
        - name: error-naming
        - name: indent-error-flow
formatters:
  enable: [gofmt]
