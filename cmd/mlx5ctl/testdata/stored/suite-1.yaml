version: 1
defaults:
  iters: 200
  repeat: 2
  peer-device: sim1
tests:
  - name: ping
    op: write
    mode: lat
    gates:
      max-p99: 1m
  - op: send
    mode: bw
    size: [16K]
    qp: 2
    verify: true
    min-msg-rate: 1
