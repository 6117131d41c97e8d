# Runs ci-job.sh each night on a self-hosted runner that has an adapter and
# mlx5ctl, against a host where 'mlx5ctl serve --token-file ...' stays up.
# The script is tested; this file is a template, and has not been run.
name: rdma-performance
on:
  schedule:
    - cron: "0 3 * * *"
  workflow_dispatch:
    inputs:
      accept:
        description: Make this run the new baseline
        type: boolean
concurrency: rdma-performance
permissions:
  contents: read

jobs:
  suite:
    runs-on: [self-hosted, rdma]
    timeout-minutes: 20
    steps:
      - uses: actions/checkout@v4
      - run: BASELINE="$HOME/perf-baseline.json" examples/ci-job.sh "$PEER"
        env:
          PEER: ${{ vars.RDMA_PEER }}
          MLX5CTL_TOKEN: ${{ secrets.MLX5CTL_TOKEN }}
          ACCEPT: ${{ inputs.accept && '1' || '' }}
      - if: always()
        run: cat perf-reports/summary.md >> "$GITHUB_STEP_SUMMARY"
      - if: always()
        uses: actions/upload-artifact@v4
        with:
          name: perf-reports
          path: perf-reports
