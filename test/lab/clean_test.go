//go:build lab

package lab

import (
	"maps"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// complaints prints and forgets what the kernel has logged as a warning or worse.
const complaints = "dmesg --read-clear --notime --level warn,err,crit,alert,emerg"

// Only these concern us among the complaints of a kernel that boots in an emulator.
var aboutAdapters = regexp.MustCompile(`(?i)mlx5|infiniband|rdma|\bib_|\beth\d|0000:0[12]:00|call trace|WARNING:|BUG:`)

// settle checks the boot, has the driver make what it makes on first use, and
// notes the objects that there are then.
func (g *guest) settle(t *testing.T) {
	t.Helper()
	const firstUse = `for d in mlx5_0 mlx5_1; do
		ibv_rc_pingpong -d $d -p 1 -e localhost >/dev/null 2>&1 || true
	done`
	for line := range strings.Lines(g.run(t, firstUse+"\n"+complaints)) {
		intended := g.profile == uncombined.profile && strings.Contains(line, "Write combining is not supported")
		if aboutAdapters.MatchString(line) && !intended {
			t.Errorf("while booting, the kernel logged: %s", line)
		}
	}
	g.baseline = g.census(t)
}

// census counts objects and mistakes. Keys are left out, since the kernel keeps
// spare ones; a key that stayed in use would keep its domain.
func (g *guest) census(t *testing.T) map[string]int {
	t.Helper()
	counts := map[string]int{}
	for _, adapter := range g.control(t, "status") {
		for kind, count := range adapter.Objects {
			if kind != "MKEY" {
				counts[adapter.Name+" "+kind] = count
			}
		}
		for kind, count := range adapter.Mistakes {
			counts[adapter.Name+" "+kind] = int(count)
		}
	}
	return counts
}

// expect lets the current topic provoke the log lines, of the kernel or of the
// adapter, and the changes of the census ("sim0 dropped_doorbells") that match a pattern.
func (g *guest) expect(pattern string) {
	g.expected = append(g.expected, regexp.MustCompile(pattern))
}

func (g *guest) checkClean(t *testing.T) {
	t.Helper()
	expected := g.expected
	g.expected = nil
	if g.lab == nil {
		return
	}
	surprising := func(line string) bool {
		return !slices.ContainsFunc(expected, func(pattern *regexp.Regexp) bool { return pattern.MatchString(line) })
	}

	for line := range strings.Lines(g.run(t, complaints)) {
		// The emulated timer is late whenever the host is busy.
		if surprising(line) && !strings.Contains(line, "hrtimer: interrupt took") {
			t.Errorf("the kernel logged: %s", line)
		}
	}
	log := g.file(t, "adapter.log")
	for line := range strings.Lines(log[g.adapterLog:]) {
		if surprising(line) {
			t.Errorf("the adapter logged: %s", line)
		}
	}
	g.adapterLog = len(log)

	before, after := g.baseline, g.census(t)
	g.baseline = after
	either := maps.Clone(before)
	maps.Copy(either, after)
	for _, name := range slices.Sorted(maps.Keys(either)) {
		if before[name] != after[name] && surprising(name) {
			t.Errorf("%s went from %d to %d", name, before[name], after[name])
		}
	}
}
