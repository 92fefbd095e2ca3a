version: "2"
run:
  build-tags: [interop]
  timeout: 20m
linters:
  default: standard
  enable: [bodyclose, copyloopvar, depguard, durationcheck, errorlint, misspell, nolintlint, rowserrcheck, unconvert, usestdlibvars, wastedassign]
  settings:
    errcheck:
      # A failed write to the terminal has nowhere to be reported.
      exclude-functions: [fmt.Fprint, fmt.Fprintf, fmt.Fprintln]
    nolintlint:
      require-explanation: true
      require-specific: true
    depguard:
      rules:
        sandbox:
          files: ["!$test", "!**/internal/sandbox/**", "!**/internal/demo/**", "!**/internal/bench/**"]
          deny:
            - {pkg: github.com/undlq/undlq/internal/sandbox, desc: "only the demo, the benchmark and tests use the sandbox"}
        below-cli:
          files: ["**/tui/**", "**/dlq/**", "**/internal/doctor/**", "!$test"]
          deny:
            - {pkg: github.com/undlq/undlq/internal/cli, desc: imports point away from the CLI}
            - {pkg: github.com/undlq/undlq/internal/demo, desc: only the CLI starts the demo}
        engine:
          files: ["**/dlq/**", "**/internal/doctor/**", "!$test"]
          deny:
            - {pkg: github.com/undlq/undlq/tui, desc: the engine draws nothing}
            - {pkg: charm.land, desc: the engine draws nothing}
        stores:
          files: ["**/archive/**", "**/idempotency/**", "**/internal/awsx/**", "**/internal/wiring/**", "**/internal/filterpolicy/**", "!$test"]
          deny:
            - {pkg: github.com/undlq/undlq/dlq, desc: the engine depends on these}
            - {pkg: github.com/undlq/undlq/tui, desc: imports point away from the TUI}
            - {pkg: github.com/undlq/undlq/internal/cli, desc: imports point away from the CLI}
            - {pkg: github.com/undlq/undlq/internal/doctor, desc: the doctor depends on these}
        leaves:
          files: ["**/internal/message/**", "**/internal/safe/**", "!$test"]
          deny:
            - {pkg: github.com/undlq/undlq, desc: these import nothing of ours}
formatters:
  enable: [gofmt]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
