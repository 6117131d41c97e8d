//go:build launchers

package main

import "testing"

// TestLaunchers starts fleets with Debian's Open MPI and Slurm. Slurm needs root.
func TestLaunchers(t *testing.T) {
	runScripts(t, "testdata/launchers")
}
