version: 2
project_name: undlq

before:
  hooks:
    - go run ./internal/manual build

builds:
  - env: [CGO_ENABLED=0]
    goos: [linux, darwin, windows]
    goarch: [amd64, arm64]
    flags: [-trimpath]
    ldflags: ["-s -w -X github.com/undlq/undlq/internal/cli.version={{ .Version }}"]
    mod_timestamp: "{{ .CommitTimestamp }}"

archives:
  - formats: [tar.gz]
    format_overrides:
      - {goos: windows, formats: [zip]}
    files:
      - LICENSE
      - README.md
      - docs/*
      - {src: build/man/*, dst: man, strip_parent: true}
      - {src: build/completions/*, dst: completions, strip_parent: true}

nfpms:
  - formats: [deb, rpm]
    description: Drain AWS dead-letter queues without losing or doubling a message
    maintainer: The undlq authors
    homepage: https://github.com/undlq/undlq
    license: MIT
    section: admin
    contents:
      - {src: build/man/*.1, dst: /usr/share/man/man1/}
      - {src: build/completions/undlq.bash, dst: /usr/share/bash-completion/completions/undlq}
      - {src: build/completions/undlq.fish, dst: /usr/share/fish/vendor_completions.d/undlq.fish}
      - {src: build/completions/undlq.zsh, dst: /usr/share/zsh/vendor-completions/_undlq, packager: deb}
      - {src: build/completions/undlq.zsh, dst: /usr/share/zsh/site-functions/_undlq, packager: rpm}
      - {src: LICENSE, dst: /usr/share/doc/undlq/copyright}

checksum:
  name_template: checksums.txt

snapshot:
  version_template: "{{ incpatch .Version }}-snapshot.{{ .ShortCommit }}"

release:
  github: {owner: undlq, name: undlq}
  draft: true
