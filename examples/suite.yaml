# An acceptance test for a pair of hosts:
#
#   mlx5ctl bench suite examples/suite.yaml HOST --output results.xml
#
# The keys are the long flags of 'mlx5ctl bench'. The limits are placeholders,
# not measurements: set them from a run between two hosts that you trust.
version: 1

defaults:
  duration: 500ms
  repeat: 3

tests:
  - name: data arrives intact
    op: send
    mode: bw
    size: [64, 4K]
    verify: true
    repeat: 1

  - name: small writes are quick
    op: write
    mode: lat
    size: 8
    gates:
      max-p50: 3us
      max-p99: 10us

  - name: large writes fill the link
    op: write
    mode: bw
    size: 64K
    qp: 2
    gates:
      min-gbps: 90

  - name: reads hold their tail under steady load
    op: read
    mode: bw
    size: 4K
    rate: 100k
    gates:
      max-p99: 50us
