//go:build lab

package lab

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"
)

// clockTick is the unit of the times in /proc, on every Linux.
const clockTick = 10 * time.Millisecond

// processGroup counts the living members of a group, and their processor time.
func processGroup(leader int) (members int, cost time.Duration) {
	files, _ := filepath.Glob("/proc/[0-9]*/stat") // the pattern is valid
	for _, file := range files {
		stat, _ := os.ReadFile(file) // a process that has just ended is not counted
		_, afterName, _ := strings.Cut(string(stat), ") ")
		if fields := strings.Fields(afterName); len(fields) > 12 && fields[0] != "Z" && fields[2] == strconv.Itoa(leader) {
			inUser, _ := strconv.Atoi(fields[11])
			inKernel, _ := strconv.Atoi(fields[12])
			members, cost = members+1, cost+time.Duration(inUser+inKernel)*clockTick
		}
	}
	return members, cost
}

// cost is the processor time that the emulator and the adapters have taken. Unlike
// the time on the clock, it leaves out the wait for a processor.
func (g *guest) cost() (cost time.Duration) {
	if g.lab != nil {
		_, cost = processGroup(g.lab.Process.Pid)
	}
	return cost
}

// logCost reports, under -v, what the rest of a test costs.
func (g *guest) logCost(t *testing.T) {
	before := g.cost()
	t.Cleanup(func() { t.Logf("%s took %v of processor time", t.Name(), max(g.cost()-before, 0)) })
}
