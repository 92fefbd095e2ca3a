version: "2"
run:
  build-tags: [interop]
  timeout: 20m
linters:
  default: standard
  enable: [bodyclose, copyloopvar, depguard, durationcheck, errorlint, misspell, nolintlint, rowserrcheck, unconvert, usestdlibvars, wastedassign]
  exclusions:
    rules:
      # The linter does not follow private.Of to the generic field that it opens.
      - linters: [unused]
        path: ^dlq/(dlqtype|internal/private)/
        text: (move|proposal|snapshot)State|field value|Field\[T\]\)\.pointer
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
          files: ["!$test", "!**/internal/sandbox/**", "!**/internal/demo/**", "!**/internal/bench/**", "!**/{drilltest,workspacetest}/**"]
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
        # The engine's packages, from the top. Each rule keeps the packages below from importing one layer.
        below-facade:
          files: ["**/dlq/dlqtype/**", "**/dlq/internal/**", "!**/drilltest/**", "!$test"]
          deny:
            - {pkg: github.com/undlq/undlq/dlq$, desc: imports point away from the facade}
            - {pkg: github.com/undlq/undlq/dlq/internal/drilltest, desc: imports point away from the facade}
        below-runner:
          files: ["**/dlq/dlqtype/**", "**/dlq/internal/**", "!**/dlq/internal/{drilltest,runner}/**", "!$test"]
          deny:
            - {pkg: github.com/undlq/undlq/dlq/internal/runner, desc: imports point down the table in docs/architecture.md}
        below-decide:
          files: ["**/dlq/dlqtype/**", "**/dlq/internal/**", "!**/dlq/internal/{drilltest,runner,decide}/**", "!$test"]
          deny:
            - {pkg: github.com/undlq/undlq/dlq/internal/decide, desc: imports point down the table in docs/architecture.md}
        below-report:
          files: ["**/dlq/dlqtype/**", "**/dlq/internal/**", "!**/dlq/internal/{drilltest,runner,decide,trial,report}/**", "!$test"]
          deny:
            - {pkg: github.com/undlq/undlq/dlq/internal/trial, desc: imports point down the table in docs/architecture.md}
            - {pkg: github.com/undlq/undlq/dlq/internal/report, desc: imports point down the table in docs/architecture.md}
        below-verify:
          files: ["**/dlq/dlqtype/**", "**/dlq/internal/**", "!**/dlq/internal/{drilltest,runner,decide,trial,report,verify}/**", "!$test"]
          deny:
            - {pkg: github.com/undlq/undlq/dlq/internal/verify, desc: imports point down the table in docs/architecture.md}
        below-movetask:
          files: ["**/dlq/dlqtype/**", "**/dlq/internal/**", "!**/dlq/internal/{drilltest,runner,decide,trial,report,verify,movetask}/**", "!$test"]
          deny:
            - {pkg: github.com/undlq/undlq/dlq/internal/movetask, desc: imports point down the table in docs/architecture.md}
        below-queues:
          files: ["**/dlq/dlqtype/**", "**/dlq/internal/**", "!**/dlq/internal/{drilltest,runner,decide,trial,report,verify,movetask,queues,planfile}/**", "!$test"]
          deny:
            - {pkg: github.com/undlq/undlq/dlq/internal/queues, desc: imports point down the table in docs/architecture.md}
            - {pkg: github.com/undlq/undlq/dlq/internal/planfile, desc: imports point down the table in docs/architecture.md}
        below-scan:
          files: ["**/dlq/dlqtype/**", "**/dlq/internal/**", "!**/dlq/internal/{drilltest,runner,decide,trial,report,verify,movetask,queues,planfile,scan}/**", "!$test"]
          deny:
            - {pkg: github.com/undlq/undlq/dlq/internal/scan, desc: imports point down the table in docs/architecture.md}
        below-history:
          files: ["**/dlq/dlqtype/**", "**/dlq/internal/**", "!**/dlq/internal/{drilltest,runner,decide,trial,report,verify,movetask,queues,planfile,scan,history}/**", "!$test"]
          deny:
            - {pkg: github.com/undlq/undlq/dlq/internal/history, desc: imports point down the table in docs/architecture.md}
        below-workspace:
          files: ["**/dlq/dlqtype/**", "**/dlq/internal/**", "!**/dlq/internal/{drilltest,runner,decide,trial,report,verify,movetask,queues,planfile,scan,history,workspace}/**", "!$test"]
          deny:
            - {pkg: github.com/undlq/undlq/dlq/internal/workspace, desc: imports point down the table in docs/architecture.md}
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
