version: "2"

run:
  build-tags: [lab]

linters:
  default: standard
  enable:
    - copyloopvar
    - depguard
    - errorlint
    - forbidigo
    - gocognit
    - misspell
    - nolintlint
    - revive
    - unconvert
    - usetesting
  settings:
    gocognit:
      min-complexity: 30
    nolintlint:
      require-explanation: true
      require-specific: true
    errcheck:
      exclude-functions: [fmt.Fprint, fmt.Fprintf, fmt.Fprintln]
    forbidigo:
      forbid:
        - pattern: ^(fmt\.Print.*|print|println|os\.Exit|log\.(Fatal|Print).*)$
          msg: libraries neither print nor exit
    depguard:
      rules:
        leaves:
          files: ["**/internal/prm/*.go", "**/internal/mmio/*.go", "!$test"]
          deny:
            - pkg: github.com/mlx5ctl/mlx5ctl
              desc: prm and mmio import nothing of the project
        software-adapter:
          files: ["**/internal/sim/**", "!$test"]
          deny:
            - pkg: github.com/mlx5ctl/mlx5ctl/pkg
              desc: the referee shares no code with what it judges
            - pkg: github.com/mlx5ctl/mlx5ctl/internal/driver
              desc: the referee shares no code with what it judges
  exclusions:
    rules:
      - path: (main|example.*_test)\.go$
        linters: [forbidigo]
      - path: _test\.go$
        text: "Error return value of .*Close.* is not checked"

formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/mlx5ctl/mlx5ctl]
