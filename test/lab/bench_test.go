//go:build lab

package lab

import (
	"fmt"
	"slices"
	"strings"
	"testing"
)

func init() {
	addTopic(topic{name: "bench-root-verbs", quick: []machine{roce}, full: []machine{newest}, run: benchTopic(root, "verbs")})
	addTopic(topic{name: "bench-root-devx", quick: []machine{newest}, full: otherKernels, run: benchTopic(root, "devx")})
	addTopic(topic{name: "bench-user-verbs", quick: []machine{oldest}, full: []machine{infiniBand, virtualFunction, newestRoCE}, run: benchTopic(user, "verbs")})
	addTopic(topic{name: "bench-user-devx", quick: []machine{infiniBand}, full: []machine{roce, uncombined}, run: benchTopic(user, "devx")})
	addTopic(topic{name: "bench-features", quick: []machine{roce}, full: append(otherKernels, infiniBand), run: benchCases(mainFeatures)})
	addTopic(topic{name: "bench-features-served", full: []machine{roce}, run: testFeaturesBetweenHosts})
	addTopic(topic{name: "bench-options", full: []machine{infiniBand}, run: benchCases(otherOptions)})
	addTopic(topic{name: "features-lacking", full: []machine{virtualFunction}, run: testFeaturesLacking})
	addTopic(topic{name: "memlock", quick: []machine{oldest}, full: []machine{infiniBand, newest}, run: testMemlockAdvice})
	addTopic(topic{name: "killed", quick: []machine{roce}, full: otherKernels, run: testKilled})
	addTopic(topic{name: "link-lost", full: []machine{infiniBand}, run: testLinkLost})
	addTopic(topic{name: "adapter-removed", full: []machine{uncombined}, last: true, run: testAdapterRemoved})
}

const benchIterations = 100

type benchResult struct {
	Mode, Objects, MMIO string
	Messages            int
	Verified, Partial   bool
}

// verifiedBench runs a benchmark, and holds that the adapters executed as many
// WQEs of an opcode as it reports messages.
// With the host 127.0.0.1 among the arguments, a server on mlx5_1 is the other end.
func (g *guest) verifiedBench(t *testing.T, who account, opcode, arguments string) []benchResult {
	t.Helper()
	before := g.executed(t, opcode)
	command := fmt.Sprintf("mlx5ctl bench %s -d mlx5_0 --verify --json --timeout 60s --warmup 0 -n %d", arguments, benchIterations)
	if strings.Contains(arguments, "127.0.0.1") {
		command = twoEnds + "mlx5ctl serve -d mlx5_1 --once >&2 & listening $!\n" + command + "\nwait $!"
	}
	report := decodeJSON[struct{ Results []benchResult }](t, g.runAs(t, who, command))
	messages := 0
	for _, result := range report.Results {
		if messages += result.Messages; !result.Verified || result.Partial || result.Messages < benchIterations {
			t.Errorf("%s: %+v", command, result)
		}
	}
	if grown := g.executed(t, opcode) - before; messages == 0 || grown < messages {
		t.Errorf("%s reports %d messages, and the adapters executed %s %d times", command, messages, opcode, grown)
	}
	return report.Results
}

// benchTopic runs each operation in both modes between the two adapters.
func benchTopic(who account, objects string) func(*testing.T, *guest) {
	return func(t *testing.T, g *guest) {
		mmio := map[bool]string{true: "bf", false: "db"}[g.hasBlueFlame()]
		for _, c := range []benchCase{
			{"SEND", "send -s 4096"}, {"RDMA_WRITE", "write -s 64"}, {"RDMA_READ", "read -s 4096"}, {"ATOMIC_FA", "atomic"},
		} {
			t.Run(c.arguments, func(t *testing.T) {
				results := g.verifiedBench(t, who, c.opcode, c.arguments+" --peer-device mlx5_1 --objects "+objects)
				if len(results) != 2 || slices.ContainsFunc(results, func(r benchResult) bool { return r.Objects != objects || r.MMIO != mmio }) {
					t.Errorf("got %+v, want both modes with %s and %s", results, objects, mmio)
				}
			})
		}
	}
}

type benchCase struct{ opcode, arguments string }

// mainFeatures has each kind of feature once.
var mainFeatures = []benchCase{
	{"SEND", "send --mode bw -c ud -s 1024"},
	{"RDMA_WRITE", "write --mode bw -c dc -q 2 -s 256"},
	{"SEND", "send --mode bw --srq cyclic-mp -s 9000"},
	{"ATOMIC_MASKED_CS", "atomic --mode lat -A masked-cswap -s 4"},
	{"RDMA_WRITE", "write --mode bw --key interleaved -s 4096"},
	{"ATOMIC_FA", "atomic --mode bw --key ksm"},
	{"UMR", "umr --mode lat"},
	{"SEND", "send --mode lat --memory device -s 64"},
	{"SEND", "send --mode lat -e -s 64 --uar mmap"},
}

var otherOptions = []benchCase{
	{"RDMA_WRITE", "write"}, // the defaults, under the user's 8 MiB
	{"ATOMIC_CS", "atomic --mode bw -A cswap"},
	{"ATOMIC_MASKED_CS", "atomic --mode bw -A masked-cswap -s 8"},
	{"ATOMIC_MASKED_FA", "atomic --mode bw -A masked-fadd -s 4"},
	{"ATOMIC_MASKED_FA", "atomic --mode lat -A masked-fadd -s 8"},
	{"RDMA_WRITE_IMM", "write --mode bw --imm -b -s 256"},
	{"SEND_IMM", "send --mode lat --imm --cqe-size 128 -s 48 -I 64 --mmio bf-mt"},
	{"RDMA_WRITE", "write --mode bw -s 8 -l 8 -Q 8 --threads 2 --mmio db"},
	{"SEND", "send --mode lat -c ud -s 64 --objects devx -x 0"},
	{"SEND", "send --mode lat -c dc -s 64 --objects devx"},
	{"RDMA_READ", "read --mode bw -c dc -s 64"},
	{"ATOMIC_FA", "atomic --mode lat -c dc"},
	{"SEND", "send --mode bw --srq list -q 2 -s 64"},
	{"SEND", "send --mode bw --srq cyclic -s 64"},
	{"SEND", "send --mode bw --srq list-mp -c dc -s 9000"},
	{"RDMA_READ", "read --mode bw --key list -s 4096"},
	{"UMR", "umr --mode bw"},
	{"RDMA_WRITE", "write --mode bw --memory device -s 64"},
	{"ATOMIC_FA", "atomic --mode bw --memory device"},
	{"RDMA_READ", "read --mode lat -e -s 64 --objects devx"},
	{"RDMA_WRITE", "write --mode bw --relay -s 64"},
}

func benchCases(cases []benchCase) func(*testing.T, *guest) {
	return func(t *testing.T, g *guest) {
		for _, c := range cases {
			t.Run(c.arguments, func(t *testing.T) { g.verifiedBench(t, user, c.opcode, c.arguments) })
		}
	}
}

func testFeaturesBetweenHosts(t *testing.T, g *guest) {
	for _, c := range mainFeatures {
		t.Run(c.arguments, func(t *testing.T) { g.verifiedBench(t, user, c.opcode, c.arguments+" 127.0.0.1") })
	}
}

func testFeaturesLacking(t *testing.T, g *guest) {
	for arguments, capability := range map[string]string{
		"send --srq cyclic": "devx", "write --key ksm": "devx", "send -s 64 --memory device": "device_memory",
	} {
		g.wantRefusal(t, "mlx5ctl bench -d mlx5_0 "+arguments, 3, capability)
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
	// The kernel destroys a program's queues before it takes its doorbells away.
	g.expect(`^sim\d [A-Z_]+$|^sim0 dropped_doorbells$`)
	const function = "basename $(readlink /sys/class/infiniband/mlx5_0/device) >/tmp/function; "
	defer g.run(t, "cat /tmp/function >/sys/bus/pci/drivers/mlx5_core/bind")
	got := g.try(t, root, function+during("write", "cat /tmp/function >/sys/bus/pci/drivers/mlx5_core/unbind"))
	if got.status != 4 || !strings.Contains(got.stderr, "failed or was removed") {
		t.Errorf("exit status %d\n%s", got.status, got.stderr)
	}
}
