//go:build lab

package lab

import (
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"
	"time"
)

// runScript runs scripts/lab as a user does, and holds that it leaves nothing behind.
func runScript(t *testing.T, arguments ...string) outcome {
	t.Helper()
	temporary, err := os.MkdirTemp("", "lab") //nolint:usetesting // TempDir's name is too long for a socket.
	if err != nil {
		t.Fatal(err)
	}
	var stdout, stderr strings.Builder
	lab := exec.CommandContext(t.Context(), "scripts/lab", arguments...)
	lab.Dir, lab.Env, lab.Stdout, lab.Stderr = repository, append(os.Environ(), "TMPDIR="+temporary), &stdout, &stderr
	lab.SysProcAttr, lab.WaitDelay = &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGTERM}, time.Second
	if err := lab.Run(); lab.ProcessState == nil {
		t.Fatal(err)
	}
	if members, _ := processGroup(lab.Process.Pid); members > 0 {
		t.Errorf("%q left %d processes", arguments, members)
	}
	if err := os.Remove(temporary); err != nil {
		t.Errorf("%q left files: %v", arguments, err)
	}
	return outcome{stdout.String(), stderr.String(), lab.ProcessState.ExitCode()}
}

func TestScript(t *testing.T) {
	t.Parallel()
	got := runScript(t, "--user", "--fault", "remote-access@mlx5_1", "--", `
		sleep 1000 &
		id -un; ulimit -l; printf 'a\0b\r\n'
		mlx5ctl bench write -d mlx5_0 --peer-device mlx5_1 --mode lat -n 10 >/dev/null`)
	if got.status != 4 || got.stdout != "lab\n8192\na\x00b\r\n" || !strings.Contains(strings.ToLower(got.stderr), "remote access") {
		t.Errorf("a failing benchmark gave %+v", got)
	}

	for _, test := range []struct {
		arguments, message string
		status             int
	}{
		{"--timeout 2 -- sleep 1000", "stopped after 2 seconds", 124},
		{"--profile cx9 -- true", "unknown profile", 2},
		{"--kernel 5.4 -- true", "6.1, 6.12 or newest", 2},
		{"ibv_devinfo", "the command goes after --", 2},
	} {
		if got := runScript(t, strings.Fields(test.arguments)...); got.status != test.status || got.stdout != "" || !strings.Contains(got.stderr, test.message) {
			t.Errorf("%s: got %+v, want status %d and %q", test.arguments, got, test.status, test.message)
		}
	}
}
