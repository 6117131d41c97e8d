//go:build linux

package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

func TestTheExampleJobKeepsItsBaseline(t *testing.T) {
	if os.Getenv("MLX5CTL_TEST_EMULATED") != "" {
		t.Skip("an emulated test cannot start its own binary")
	}
	script, err := filepath.Abs("../../examples/ci-job.sh")
	if err != nil {
		t.Fatal(err)
	}
	dir := t.TempDir()
	file := func(name string) string {
		text, _ := os.ReadFile(filepath.Join(dir, name)) // a missing file fails the checks below
		return string(text)
	}
	for _, step := range []struct {
		op, accept string
		status     int
		baseline   string
	}{{"read", "", exitOK, "read"}, {"send", "", exitCheckFailed, "read"}, {"send", "1", exitOK, "send"}} {
		if err := os.WriteFile(filepath.Join(dir, "suite.yaml"), []byte("- {iters: 10, op: "+step.op+"}"), 0o644); err != nil {
			t.Fatal(err)
		}
		job := exec.CommandContext(t.Context(), script, "--sim") // TestMain has put mlx5ctl on the PATH
		job.Dir, job.Env = dir, append(os.Environ(), "SUITE=suite.yaml", "ACCEPT="+step.accept)
		output, err := job.CombinedOutput()
		if job.ProcessState.ExitCode() != step.status || !strings.Contains(file("perf-baseline.json"), `"op": "`+step.baseline) ||
			!strings.Contains(file("perf-reports/report.html"), step.op+" latency") {
			t.Fatalf("%+v: %v\n%s", step, err, output)
		}
	}
}
