//go:build lab

package lab

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/mlx5ctl/mlx5ctl/pkg/decode"
)

func init() {
	addTopic(topic{name: "decode", quick: []machine{roce}, full: otherKernels, run: testDecode})
	// It is last because the fault stops the kernel's management queue.
	addTopic(topic{name: "decode-kernel", quick: []machine{roce}, full: otherKernels, last: true, run: testDecodeKernel})
}

// The numbers are those of mlx5dv.h and verbs.h, written out so that they do not come from our own tables.
const wqeWrite, wqeSend, wqeRead = 0x08, 0x0a, 0x10

var faultCodes = map[string]struct{ syndrome, status uint32 }{
	"local-protection": {0x04, 4},
	"remote-access":    {0x13, 10},
	"retry-exceeded":   {0x15, 12},
	"rnr":              {0x16, 13},
}

// provoke runs a script under a fault, and returns all that it printed. The script is expected to fail.
func (g *guest) provoke(t *testing.T, fault, script string) string {
	t.Helper()
	g.control(t, "fault "+fault)
	defer g.control(t, "fault none")
	return g.try(t, root, "exec 2>&1\n"+script).stdout
}

// firstFailure returns the first error completion in a log that is no flush.
func firstFailure(t *testing.T, log string) decode.Record {
	t.Helper()
	options := decode.Options{Skipped: func(skip decode.Skip) { t.Errorf("not decoded: %+v in:\n%s", skip, log) }}
	var failures []decode.Record
	for record, err := range decode.Records(t.Context(), strings.NewReader(log), options) {
		if err != nil {
			t.Fatal(err)
		}
		if record.Kind == decode.KindCQE && record.Failed() && !record.Flushed() {
			failures = append(failures, record)
		}
	}
	if len(failures) == 0 {
		t.Fatalf("no error completion was found in:\n%s", log)
	}
	return failures[0]
}

func mustBeFault(t *testing.T, record decode.Record, fault, source string) {
	t.Helper()
	want := faultCodes[fault]
	if !record.Syndrome.Is(want.syndrome) || !record.WCStatus.Is(want.status) || record.Source != source || record.Notes != nil {
		t.Errorf("%s from %s was decoded as %q from %s, with notes %q", fault, source, record.Summary(), record.Source, record.Notes)
	}
}

func testDecode(t *testing.T, g *guest) {
	for _, test := range []struct {
		fault, program string
		opcode         uint32
	}{
		{"remote-access", "ib_write_bw", wqeWrite},
		{"local-protection", "ib_read_bw", wqeRead},
		{"retry-exceeded", "ib_write_bw", wqeWrite},
		{"rnr", "ib_send_bw", wqeSend},
	} {
		t.Run("perftest "+test.fault, func(t *testing.T) {
			log := g.provoke(t, test.fault, "export MLX5_DEBUG_FILE=$(mktemp); lab-pair "+test.program+" -F -n 5 -s 1024 >>$MLX5_DEBUG_FILE 2>&1; cat $MLX5_DEBUG_FILE")
			record := firstFailure(t, log)
			if test.fault == "retry-exceeded" { // of which libmlx5 dumps nothing
				mustBeFault(t, record, test.fault, "perftest")
				return
			}
			mustBeFault(t, record, test.fault, "libmlx5")
			sender := regexp.MustCompile(`(?m)^ local address: .*QPN 0x(\w+)`).FindStringSubmatch(log)
			if sender == nil {
				t.Fatalf("perftest did not name its QP:\n%s", log)
			}
			qpn, _ := strconv.ParseUint(sender[1], 16, 32) // if not, the comparison fails
			joined := slices.Contains(record.Details, decode.Field{Name: "also reported by", Value: "perftest"})
			if !record.QPN.Is(uint32(qpn)) || !record.WQEOpcode.Is(test.opcode) || !joined {
				t.Errorf("got %q with %v, want one record of opcode %#x on QP %#x:\n%s", record.Summary(), record.Details, test.opcode, qpn, log)
			}
		})
	}

	ucxTests := []struct {
		fault, test string
		opcode      uint32
	}{
		{"remote-access", "rc_mlx5 -t put_bw", wqeWrite},
		{"rnr", "rc_mlx5 -t am_bw", wqeSend},
		{"local-protection", "rc_mlx5 -t get -D zcopy -s 4096", wqeRead},
		{"retry-exceeded", "dc_mlx5 -t am_bw", wqeSend},
	}
	if !*full {
		ucxTests = ucxTests[:1] // UCX takes seconds to start
	}
	for _, test := range ucxTests {
		t.Run("UCX "+test.fault, func(t *testing.T) {
			log := g.provoke(t, test.fault, "UCX_HANDLE_ERRORS=none UCX_IB_MLX5_DEVX=yes timeout 60 ucx_perftest -l -n 10 -w 1 -d mlx5_0:1 -x "+test.test+" </dev/ptmx")
			record := firstFailure(t, log)
			mustBeFault(t, record, test.fault, "UCX")
			if record.Device != "mlx5_0" || !record.QPN.Known || !record.WQEOpcode.Is(test.opcode) {
				t.Errorf("got %q, want opcode %#x on a QP of mlx5_0:\n%s", record.Summary(), test.opcode, log)
			}
		})
	}
}

// testDecodeKernel has the kernel send a management datagram from its own queue.
func testDecodeKernel(t *testing.T, g *guest) {
	g.expect(`WC error|dump.error.cqe|dump_cqe|000000[0-3]0: `)
	datagram := "timeout 60 perfquery -C mlx5_0 -t 100 2"
	if g.ethernet() {
		datagram = "timeout 60 rping -c -C 1 -I 192.0.2.1 -a 192.0.2.2"
	}
	g.run(t, "dmesg --clear")
	g.provoke(t, "local-protection", datagram)
	log := g.run(t, "dmesg")

	record := firstFailure(t, log)
	mustBeFault(t, record, "local-protection", "mlx5_ib")
	if record.Device != "mlx5_0" || !record.WQEOpcode.Is(wqeSend) || len(record.Raw) != 64 {
		t.Errorf("got %q, want the dump of a send on mlx5_0:\n%s", record.Summary(), log)
	}

	mustMatch(t, g.run(t, "dmesg | mlx5ctl decode-cqe"), `(?m)^local protection error on SEND, mlx5_0 QP`)
	mustMatch(t, g.run(t, "mlx5ctl doctor --window 0"), `kernel-log on mlx5_0\s+logged \d+ times?: local protection error`)
}
