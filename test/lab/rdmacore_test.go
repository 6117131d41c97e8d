//go:build lab

package lab

import (
	"encoding/json"
	"os"
	"path"
	"slices"
	"strings"
	"testing"
)

var rdmaCoreModules = []string{
	"device", "pd", "mr", "cq", "cqex", "cq_events", "qp", "qpex", "atomic", "parent_domain",
	"mlx5_uar", "mlx5_devx", "srq", "addr", "mlx5_dc", "mlx5_mkey", "mlx5_cq",
}

const skipsFile = "testdata/rdma-core-skips.txt"

func init() {
	addTopic(topic{
		name:  "rdma-core",
		quick: []machine{infiniBand},
		full:  everyKernel(infiniBand, roce),
		run:   testRDMACore,
	})
}

// A skip is a line of skipsFile.
type skip struct {
	cases, machines string // patterns
	used            bool
}

func readSkips(t *testing.T, m machine) []*skip {
	contents, err := os.ReadFile(skipsFile)
	if err != nil {
		t.Fatal(err)
	}
	var skips []*skip
	for line := range strings.Lines(string(contents)) {
		fields := strings.Fields(line)
		if len(fields) == 0 || strings.HasPrefix(line, "#") {
			continue
		}
		if len(fields) != 2 {
			t.Fatalf("%s: want a case and a machine in %q", skipsFile, line)
		}
		if matches(t, fields[1], m.String()) {
			skips = append(skips, &skip{cases: fields[0], machines: fields[1]})
		}
	}
	return skips
}

func matches(t *testing.T, pattern, name string) bool {
	matched, err := path.Match(pattern, name)
	if err != nil {
		t.Fatalf("%s: %q: %v", skipsFile, pattern, err)
	}
	return matched
}

// testRDMACore runs rdma-core's own tests. Every case must pass, but for those in
// skipsFile, which must skip.
func testRDMACore(t *testing.T, g *guest) {
	skips := readSkips(t, g.machine)
	var output string
	// Several scripts keep each within its time limit.
	for modules := range slices.Chunk(rdmaCoreModules, 6) {
		output += g.run(t, "python3 test/lab/testdata/rdma_core.py test_"+strings.Join(modules, " test_"))
	}

	passed, skipped := 0, 0
	for line := range strings.Lines(output) {
		var result struct{ Case, Failure, Skip string }
		if err := json.Unmarshal([]byte(line), &result); err != nil {
			t.Fatalf("%q: %v", line, err)
		}
		listed := slices.IndexFunc(skips, func(s *skip) bool { return matches(t, s.cases, result.Case) })
		switch {
		case result.Failure != "":
			t.Errorf("%s failed:\n%s", result.Case, result.Failure)
		case result.Skip == "" && listed >= 0:
			t.Errorf("%s passes; take it off %s", result.Case, skipsFile)
		case result.Skip == "":
			passed++
		case listed < 0:
			t.Errorf("%s is not in %s, but skipped: %s", result.Case, skipsFile, result.Skip)
		default:
			skips[listed].used = true
			skipped++
		}
	}
	for _, s := range skips {
		if !s.used {
			t.Errorf("%s lists %s on %s, but no such case skipped", skipsFile, s.cases, s.machines)
		}
	}
	t.Logf("%d cases passed, %d skipped", passed, skipped)
}
