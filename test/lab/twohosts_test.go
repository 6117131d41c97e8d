//go:build lab

package lab

import (
	"fmt"
	"strings"
	"testing"

	"github.com/mlx5ctl/mlx5ctl/pkg/bench/result"
)

func init() {
	everywhere := everyKernel(infiniBand, roce)
	addTopic(topic{name: "serve", quick: []machine{infiniBand, roce}, full: everywhere, run: testServe})
	addTopic(topic{name: "lost-peer", quick: []machine{infiniBand}, full: []machine{roce}, run: testLostPeer})
	addTopic(topic{name: "against-perftest", quick: []machine{roce}, full: everywhere, run: testAgainstPerftest})
	addTopic(topic{name: "against-perftest-options", full: []machine{infiniBand, roce}, run: testAgainstPerftestOptions})
}

// twoEnds starts each script. The guest has no network, so both ends are on its loopback.
const twoEnds = `
export MLX5CTL_TOKEN=lab
cd "$(mktemp -d)"
listening() { until grep -q ':4853 [0:]* 0A ' /proc/net/tcp /proc/net/tcp6; do kill -0 $1; sleep 0.05; done; }
`

func readReport(t *testing.T, text string) *result.Report {
	t.Helper()
	report, err := result.Read(strings.NewReader(text))
	if err != nil || len(report.Results) == 0 {
		t.Fatalf("%v\n%s", err, text)
	}
	return report
}

func testServe(t *testing.T, g *guest) {
	output := g.runAs(t, user, twoEnds+`
cat >suite.yaml <<END
defaults: {iters: 20, size: 4K, rx-depth: 32, verify: true}
tests: [{op: send}, {op: write, imm: true}]
END
mlx5ctl serve -d mlx5_0 >&2 & server=$!
listening $server
mlx5ctl bench suite suite.yaml ::1 -d mlx5_1 --json
echo ---
echo '[{op: write, size: 4K}, {op: read, size: 4K}, {op: atomic}]' >suite.yaml
mlx5ctl bench suite suite.yaml 127.0.0.1 -d mlx5_1 -n 20 --verify --json
kill $server
wait $server`)
	ethernet, results := g.ethernet(t), 0
	for text := range strings.SplitSeq(output, "---\n") {
		for _, r := range readReport(t, text).Results {
			results++
			local, peer := r.Environment.Local, r.Environment.Peer
			if r.Messages != 20 || !r.Verified || local.Device != "mlx5_1" || peer.Device != "mlx5_0" {
				t.Errorf("%s: %d messages, verified %v, from %s to %s", r.Spec.MatchKey(), r.Messages, r.Verified, local.Device, peer.Device)
			}
			if ethernet && (local.GID == nil || peer.GID == nil || local.GID.Index != gidIPv4 || peer.GID.Index != gidIPv4) {
				t.Errorf("%s: GIDs %+v and %+v, want the RoCE v2 IPv4 ones", r.Spec.MatchKey(), local.GID, peer.GID)
			}
		}
	}
	if results != 10 {
		t.Errorf("%d results, want 10", results)
	}
}

// testLostPeer kills or stops each end while traffic runs, and gives the other
// its --timeout, and as long again to print and exit on an emulated CPU.
func testLostPeer(t *testing.T, g *guest) {
	const script = twoEnds + `
sent() { cat /sys/class/infiniband/mlx5_1/ports/1/counters/port_xmit_packets; }
mlx5ctl serve -d mlx5_0 --once >/dev/null 2>server.log & server=$!
listening $server
before=$(sent)
mlx5ctl bench write 127.0.0.1 -d mlx5_1 --mode bw -b -s 64 --rate 200 -D 600 --warmup 0 --timeout 4s --json >client.log 2>&1 & client=$!
until (($(sent) > before + 100)); do kill -0 $client; sleep 0.1; done
victim=$%s survivor=$%[2]s status=0
kill -%s $victim
timeout 8 tail --pid $survivor -s 0.1 -f /dev/null || { cat ./*.log; exit 1; }
wait $survivor || status=$?
kill -KILL $victim 2>/dev/null || true
wait
echo "status $status"
cat %[2]s.log`
	for _, signal := range []string{"KILL", "STOP"} {
		t.Run(signal+" server", func(t *testing.T) {
			mustMatch(t, g.runAs(t, user, fmt.Sprintf(script, "server", "client", signal)),
				`(?s)^status 4\n.*"partial": true.*"messages": [1-9].*"message": "lost the server`)
		})
		t.Run(signal+" client", func(t *testing.T) {
			mustMatch(t, g.runAs(t, user, fmt.Sprintf(script, "client", "server", signal)),
				`(?s)^status 4\n.*partial, [1-9]\d* messages.*lost the client`)
		})
	}
}

func testAgainstPerftest(t *testing.T, g *guest) {
	for _, op := range []string{"send", "write", "read", "atomic"} {
		for _, mode := range []string{"lat", "bw"} {
			againstPerftest(t, g, op, mode, "-n 50", 50)
		}
	}
}

func testAgainstPerftestOptions(t *testing.T, g *guest) {
	againstPerftest(t, g, "write", "bw", "-n 50 -s 64 -q 2 -m 1024", 100)
	againstPerftest(t, g, "write", "bw", "-n 50 --write_with_imm", 50)
	againstPerftest(t, g, "write", "lat", "-n 50 --write_with_imm", 50)
	againstPerftest(t, g, "atomic", "lat", "-n 50 -A CMP_AND_SWAP", 50)
	againstPerftest(t, g, "read", "bw", "-D 2 --report_gbits", 0)
	againstPerftest(t, g, "send", "bw", "-D 2", 0)
	for _, op := range []string{"send", "write", "read", "atomic"} {
		againstPerftest(t, g, op, "bw", "-n 50 -b", 100)
	}
	if !g.ethernet(t) {
		againstPerftest(t, g, "read", "lat", "-n 50 -x 0", 50)
	}
}

// againstPerftest runs one test with perftest in each role, and the same flags at
// both ends. Zero messages stands for any number.
func againstPerftest(t *testing.T, g *guest, op, mode, flags string, messages uint64) {
	theirs := fmt.Sprintf("ib_%s_%s -F -d mlx5_0 %s", op, mode, flags)
	if g.ethernet(t) {
		theirs += fmt.Sprint(" -x ", gidIPv4)
	}
	ours := fmt.Sprintf("mlx5ctl bench %s --mode %s --perftest -d mlx5_1 %s --timeout 60s --json", op, mode, flags)
	for role, script := range map[string]string{
		"client": theirs + " >theirs 2>&1 & listening $!; " + ours + " 127.0.0.1 >ours",
		"server": ours + " --listen 127.0.0.1 >ours & listening $!; " + theirs + " 127.0.0.1 >theirs 2>&1",
	} {
		t.Run(fmt.Sprintf("%s_%s %s as %s", op, mode, flags, role), func(t *testing.T) {
			output := g.run(t, twoEnds+"trap 'cat ours; echo ===; cat theirs' EXIT\n"+script+"\nwait $!")
			report, table, _ := strings.Cut(output, "===\n")
			r := readReport(t, report).Results[0]
			// The server of a read or atomic latency test sees nothing of it.
			oneSided := mode == "lat" && (op == "read" || op == "atomic")
			if !oneSided || role == "server" {
				mustMatch(t, table, fmt.Sprintf(`(?m)^ %d\s+[1-9]\d*\s+\d`, r.SizeBytes))
			}
			if (!oneSided || role == "client") && (r.Messages == 0 || messages > 0 && r.Messages != messages) {
				t.Errorf("%d messages, want %d\n%s", r.Messages, messages, table)
			}
			mustMatch(t, r.Environment.Peer.Version, `^perftest \d`)
		})
	}
}
