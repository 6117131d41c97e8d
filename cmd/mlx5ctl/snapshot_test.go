//go:build linux

package main

import (
	"regexp"
	"testing"
)

// storedSnapshot was taken with --redact in the lab, as root under Linux 6.12. Like
// its neighbours it is never regenerated.
const storedSnapshot = "testdata/stored/snapshot-1.tar.gz"

func TestTheStoredSnapshotStillOpens(t *testing.T) {
	for command, patterns := range map[string][]string{
		"devices":        {`mlx5_1 +ConnectX-6 Dx +22\.43\.1014 +02:00\.0 +active +RoCE +100 +4096 +eth1`},
		"devices mlx5_0": {`DevX +yes`, `via 0000:00:05\.0 +Gen3 x16`, `the default is 3`, `queue pairs +131072`},
		"counters --all": {`rx_write_requests +0`, `rx_pause_ctrl_phy +0`},
		"doctor --verbose": {
			`WARN +subnet on mlx5_0`, `ok +memlock`, `ok +kernel-log`, `ok +pcie-read-request`, `no error counter grew in 1s`,
			`unknown +cpu-quota\s+no control group is mounted`, `2 devices on redacted: 0 failed`,
		},
	} {
		output := outputOf(t, exitOK, command+" --sysfs "+storedSnapshot)
		for _, pattern := range patterns {
			if !regexp.MustCompile(pattern).Match(output) {
				t.Errorf("%s: no match for %s in:\n%s", command, pattern, output)
			}
		}
	}
}
