//go:build lab

package lab

import (
	"fmt"
	"slices"
	"strings"
	"testing"
)

func init() {
	addTopic(topic{name: "bench-root", quick: []machine{roce}, full: everyMachine, run: benchTopic(root)})
	addTopic(topic{name: "bench-user", quick: []machine{infiniBand}, full: everyMachine, run: benchTopic(user)})
	addTopic(topic{name: "bench-features", quick: []machine{infiniBand}, full: everyKernel(infiniBand, roce), run: testBenchFeatures})
	addTopic(topic{name: "memlock", quick: []machine{infiniBand}, full: everyKernel(infiniBand), run: testMemlockAdvice})
	addTopic(topic{name: "killed", quick: []machine{roce}, full: everyKernel(infiniBand, roce), run: testKilled})
	addTopic(topic{name: "link-lost", quick: []machine{infiniBand}, full: everyKernel(infiniBand), run: testLinkLost})
	addTopic(topic{name: "adapter-removed", full: everyKernel(infiniBand), last: true, run: testAdapterRemoved})
}

const benchIterations = 200

type benchResult struct {
	Mode, Objects, MMIO string
	Messages            int
	Verified, Partial   bool
}

// verifiedBench runs a benchmark, and holds that the adapters executed as many
// WQEs of an opcode as it reports messages.
func (g *guest) verifiedBench(t *testing.T, who account, opcode, arguments string) []benchResult {
	t.Helper()
	executed := func() (sum int) {
		for _, adapter := range g.control(t, "status") {
			sum += int(adapter.Executed[opcode])
		}
		return sum
	}
	before := executed()
	command := fmt.Sprintf("mlx5ctl bench %s -d mlx5_0 --verify --json --timeout 60s -n %d", arguments, benchIterations)
	report := decodeJSON[struct{ Results []benchResult }](t, g.runAs(t, who, command))
	messages := 0
	for _, result := range report.Results {
		if messages += result.Messages; !result.Verified || result.Partial || result.Messages < benchIterations {
			t.Errorf("%s: %+v", command, result)
		}
	}
	if grown := executed() - before; messages == 0 || grown < messages {
		t.Errorf("%s reports %d messages, and the adapters executed %s %d times", command, messages, opcode, grown)
	}
	return report.Results
}

// benchTopic runs each operation in both modes between the two adapters.
func benchTopic(who account) func(*testing.T, *guest) {
	return func(t *testing.T, g *guest) {
		mmio := map[bool]string{true: "bf", false: "db"}[g.hasBlueFlame()]
		for _, objects := range g.objectKinds() {
			for _, c := range [][2]string{
				{"SEND", "send -s 4096"}, {"RDMA_WRITE", "write -s 64"}, {"RDMA_READ", "read -s 4096"}, {"ATOMIC_FA", "atomic"},
			} {
				t.Run(objects+" "+c[1], func(t *testing.T) {
					results := g.verifiedBench(t, who, c[0], c[1]+" --peer-device mlx5_1 --objects "+objects)
					if len(results) != 2 || slices.ContainsFunc(results, func(r benchResult) bool { return r.Objects != objects || r.MMIO != mmio }) {
						t.Errorf("got %+v, want both modes with %s and %s", results, objects, mmio)
					}
				})
			}
		}
	}
}

func testBenchFeatures(t *testing.T, g *guest) {
	cases := [][2]string{
		{"RDMA_WRITE", "write"}, // the defaults, under the user's 8 MiB
		{"SEND", "send -c ud -s 1024"},
		{"RDMA_WRITE", "write -c dc -q 2 -s 256"},
		{"SEND", "send --srq cyclic-mp -s 9000"},
		{"ATOMIC_MASKED_CS", "atomic -A masked-cswap -s 4"},
		{"RDMA_WRITE", "write --key interleaved -s 4096"},
		{"UMR", "umr"},
		{"SEND", "send --memory device -s 64"},
		{"SEND", "send -e -s 64 --uar mmap"},
	}
	if *full {
		cases = append(cases, [][2]string{
			{"ATOMIC_CS", "atomic -A cswap"},
			{"ATOMIC_MASKED_FA", "atomic -A masked-fadd -s 8"},
			{"RDMA_WRITE_IMM", "write --imm -b -s 256"},
			{"SEND_IMM", "send --imm --cqe-size 128 -s 48 -I 64 --mmio bf-mt"},
			{"RDMA_WRITE", "write --mode bw -s 8 -l 8 -Q 8 --threads 2 --mmio db"},
			{"SEND", "send -c ud -s 64 --objects devx"},
			{"SEND", "send -c dc -s 64 --objects devx"},
			{"RDMA_READ", "read -c dc -s 64"},
			{"ATOMIC_FA", "atomic -c dc"},
			{"SEND", "send --srq list -q 2 -s 64"},
			{"SEND", "send --srq cyclic -s 64"},
			{"SEND", "send --srq list-mp -c dc -s 9000"},
			{"RDMA_READ", "read --key list -s 4096"},
			{"ATOMIC_FA", "atomic --key ksm"},
			{"ATOMIC_FA", "atomic --memory device"},
			{"RDMA_READ", "read -e -s 64 --objects devx"},
			{"RDMA_WRITE", "write --relay -s 64"},
		}...)
	}
	for _, c := range cases {
		t.Run(c[1], func(t *testing.T) { g.verifiedBench(t, user, c[0], c[1]) })
	}
}

func testMemlockAdvice(t *testing.T, g *guest) {
	const command = "mlx5ctl bench write -d mlx5_0 --mode bw -n 10 -s "
	g.wantRefusal(t, command+"16M", 3, `\d+ bytes of locked memory, but the limit is 8388608.*limits\.conf`)
	g.wantRefusal(t, "ulimit -S -l 0; "+command+"8", 3, `the limit is 0.*ulimit -l 8192`)
}

// during returns a script that starts an endless benchmark, runs action once its
// traffic flows, and ends as the benchmark does.
func during(arguments, action string) string {
	return strings.Join([]string{
		"sent=/sys/class/infiniband/mlx5_0/ports/1/counters/port_xmit_packets; before=$(<$sent)",
		"mlx5ctl bench " + arguments + " -d mlx5_0 --mode bw -s 64 -D 200s --timeout 100s & bench=$!",
		"while (($(<$sent) < before + 500)) && kill -0 $bench; do sleep 0.2; done",
		action,
		"wait $bench",
	}, "\n")
}

// testKilled leaves it to the harness to find what a killed process left on the adapters.
func testKilled(t *testing.T, g *guest) {
	for _, arguments := range []string{"write -q 2 --uar mmap", "send -c dc --objects devx -e --key ksm"} {
		if got := g.try(t, user, during(arguments, "kill -KILL $bench")); got.status != 128+9 {
			t.Errorf("%s: exit status %d\n%s", arguments, got.status, got.stderr)
		}
	}
}

func testLinkLost(t *testing.T, g *guest) {
	const active = "until grep -q ACTIVE /sys/class/infiniband/mlx5_0/ports/1/state; do sleep 0.1; done"
	defer g.run(t, "lab-adapter link sim0 up; "+active)
	g.wantRefusal(t, during("send -c ud --peer-device mlx5_1", "lab-adapter link sim0 down >/dev/null"), 4, `mlx5_0: port 1 went down`)
	g.wantRefusal(t, "mlx5ctl bench write -d mlx5_0", 3, `(?i)port 1.* down`)
}

func testAdapterRemoved(t *testing.T, g *guest) {
	g.expect(`^sim\d [A-Z_]+$`)
	const function = "basename $(readlink /sys/class/infiniband/mlx5_0/device) >/tmp/function; "
	defer g.run(t, "cat /tmp/function >/sys/bus/pci/drivers/mlx5_core/bind")
	got := g.try(t, root, function+during("write", "cat /tmp/function >/sys/bus/pci/drivers/mlx5_core/unbind"))
	if got.status != 4 || !strings.Contains(got.stderr, "failed or was removed") {
		t.Errorf("exit status %d\n%s", got.status, got.stderr)
	}
}
