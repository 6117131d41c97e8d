//go:build lab

package lab

import (
	"encoding/json"
	"fmt"
	"os"
	"path"
	"slices"
	"strings"
	"testing"
)

const skipsFile = "testdata/rdma-core-skips.txt"

func init() {
	add := func(name, modules string, quick []machine, full ...machine) {
		addTopic(topic{name: "rdma-core-" + name, quick: quick, full: full, run: func(t *testing.T, g *guest) {
			testRDMACore(t, g, strings.Fields(modules))
		}})
	}
	add("objects", "device pd mr cq cqex addr", []machine{infiniBand}, roce)
	add("traffic", "cq_events qp qpex atomic parent_domain srq", []machine{infiniBand}, roce, newestRoCE)
	add("mlx5", "mlx5_uar mlx5_devx mlx5_dc mlx5_mkey mlx5_cq", []machine{infiniBand}, roce, infiniBand.withKernel("6.1"))
}

// readSkips returns the patterns of skipsFile that apply to some modules on a machine.
func readSkips(t *testing.T, m machine, modules []string) (patterns []string) {
	contents, err := os.ReadFile(skipsFile)
	if err != nil {
		t.Fatal(err)
	}
	for line := range strings.Lines(string(contents)) {
		fields := strings.Fields(line)
		if len(fields) == 0 || strings.HasPrefix(line, "#") {
			continue
		}
		if len(fields) != 2 {
			t.Fatalf("%s: want a case and a machine in %q", skipsFile, line)
		}
		if module, _, _ := strings.Cut(fields[0], "."); slices.Contains(modules, module) && matches(t, fields[1], m.String()) {
			patterns = append(patterns, fields[0])
		}
	}
	return patterns
}

func matches(t *testing.T, pattern, name string) bool {
	matched, err := path.Match(pattern, name)
	if err != nil {
		t.Fatalf("%s: %q: %v", skipsFile, pattern, err)
	}
	return matched
}

// testRDMACore runs rdma-core's own tests, but for those in skipsFile. Every other
// case must pass: one that skips itself is a failure.
func testRDMACore(t *testing.T, g *guest, modules []string) {
	// The bad flows shrink a CQ that is too full, and reset a DC stream that is not in error.
	g.expect(`MODIFY_CQ failed.* not been polled|RTS2RTS_QP failed.* not in error`)
	skips := readSkips(t, g.machine, modules)
	unused := slices.Clone(skips)
	output := g.run(t, fmt.Sprintf(`set -f; pool=/proc/sys/vm/nr_hugepages; echo 4 >$pool; trap 'echo 0 >$pool' EXIT
		python3 test/lab/testdata/rdma_core.py %s --without %s`, strings.Join(modules, " "), strings.Join(skips, " ")))

	passed, leftOut := 0, 0
	for line := range strings.Lines(output) {
		var result struct {
			Case, Failure, Skip string
			Ran                 bool
		}
		if err := json.Unmarshal([]byte(line), &result); err != nil {
			t.Fatalf("%q: %v", line, err)
		}
		switch {
		case !result.Ran:
			leftOut++
			unused = slices.DeleteFunc(unused, func(pattern string) bool { return matches(t, pattern, result.Case) })
		case result.Failure != "":
			t.Errorf("%s failed:\n%s", result.Case, result.Failure)
		case result.Skip != "":
			t.Errorf("%s is not in %s, but skipped: %s", result.Case, skipsFile, result.Skip)
		default:
			passed++
		}
	}
	if len(unused) > 0 || passed == 0 {
		t.Errorf("%d cases passed, and these of %s match no case: %q", passed, skipsFile, unused)
	}
	t.Logf("%d cases passed, %d were left out", passed, leftOut)
}
