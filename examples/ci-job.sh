#!/bin/sh
# A performance job for any CI system. It runs a suite, fails on a missed gate or
# on a regression from the last accepted run, and leaves its reports in $REPORTS.
#
#   examples/ci-job.sh node2      against 'mlx5ctl serve' there; set MLX5CTL_TOKEN
#   examples/ci-job.sh --sim      a dry run, whose gates mean nothing
#
# Its arguments go to 'mlx5ctl bench suite'. The first run that passes becomes the
# baseline. Later ones replace it only with ACCEPT=1, so that many small
# regressions cannot add up unseen.
set -u
: "${SUITE:=$(dirname "$0")/suite.yaml}" "${REPORTS:=perf-reports}" "${BASELINE:=perf-baseline.json}" "${ACCEPT:=}"

mkdir -p "$REPORTS" || exit
rm -f "$REPORTS"/run.json "$REPORTS"/junit.xml "$REPORTS"/summary.md "$REPORTS"/report.html
if [ -f "$BASELINE" ] && [ "$ACCEPT" != 1 ]; then
	set -- "$@" --baseline "$BASELINE"
fi

mlx5ctl bench suite "$SUITE" "$@" \
	--output "$REPORTS/run.json" --output "$REPORTS/junit.xml" --output "$REPORTS/summary.md"
status=$?

if [ -f "$REPORTS/run.json" ]; then
	set -- "$REPORTS/run.json"
	[ ! -f "$BASELINE" ] || set -- "$BASELINE" "$@"
	mlx5ctl report "$@" --html "$REPORTS/report.html"
fi
if [ $status = 0 ] && { [ ! -f "$BASELINE" ] || [ "$ACCEPT" = 1 ]; }; then
	cp "$REPORTS/run.json" "$BASELINE" || exit
fi
exit $status
