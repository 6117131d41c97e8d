# scripts/dist runs nfpm in the folder that becomes the tarball.
name: mlx5ctl
arch: ${ARCH}
version: ${VERSION}
section: net
priority: optional
maintainer: mlx5ctl maintainers
description: |-
  Inspect, diagnose and benchmark NVIDIA/Mellanox mlx5 adapters
  Lists devices and capabilities, explains error completions, checks hosts,
  and measures RDMA latency and bandwidth, from one pair to a whole cluster.
contents:
  - {src: mlx5ctl, dst: /usr/bin/mlx5ctl}
  - {src: man/*, dst: /usr/share/man/man1/}
  - {src: systemd/*, dst: /usr/lib/systemd/system/}
  - {src: completions/mlx5ctl.bash, dst: /usr/share/bash-completion/completions/mlx5ctl}
  - {src: completions/mlx5ctl.fish, dst: /usr/share/fish/vendor_completions.d/mlx5ctl.fish}
  - {src: completions/mlx5ctl.zsh, dst: /usr/share/zsh/vendor-completions/_mlx5ctl, packager: deb}
  - {src: completions/mlx5ctl.zsh, dst: /usr/share/zsh/site-functions/_mlx5ctl, packager: rpm}
  - {src: NOTICES, dst: /usr/share/doc/mlx5ctl/NOTICES}
  - {src: README.md, dst: /usr/share/doc/mlx5ctl/README.md}
  - {src: docs, dst: /usr/share/doc/mlx5ctl/docs, type: tree}
  - {src: examples, dst: /usr/share/doc/mlx5ctl/examples, type: tree}
