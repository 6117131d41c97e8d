package decode

import (
	"encoding/hex"
	"encoding/json"
	"errors"
	"strings"
	"testing"

	"github.com/mlx5ctl/mlx5ctl/internal/failure"
)

func fromHex(tb testing.TB, text string) []byte {
	tb.Helper()
	raw, err := hex.DecodeString(strings.Join(strings.Fields(text), ""))
	if err != nil {
		tb.Fatal(err)
	}
	return raw
}

// wantFields checks fields, each written "Segment/name: value".
func wantFields(t *testing.T, r Record, want ...string) {
	t.Helper()
	shown := ""
	for _, segment := range r.Segments() {
		for _, field := range segment.Fields {
			shown += segment.Name + "/" + field.Name + ": " + field.Value + "\n"
		}
	}
	for _, line := range want {
		if !strings.Contains(shown, line+"\n") {
			t.Errorf("no %q in:\n%s", line, shown)
		}
	}
}

func TestCQEFields(t *testing.T) {
	const payload = "01020304 05060708 090a0b0c 0d0e0f10 "
	for name, c := range map[string]struct {
		raw, facts string
		fields     []string
	}{
		"requester error": {zeroWords + zeroWords + "00000007 00000000 00000000 00000000 00000000 9d105304 0a0001a2 0102abd3",
			"cqe syn=4 vend=53 hw=1/9d wc=4 qp=1a2 op=a ctr=258 cqeop=d",
			[]string{"opcode: 0xd REQ_ERR (requester: the send queue)", "syndrome: 0x4 LOCAL_PROT_ERR", "verbs status: 4 IBV_WC_LOC_PROT_ERR",
				"WQE opcode: 0xa SEND", "SRQ or user index: 0x7 (7)", "signature: 0xab", "owner bit: 1", "solicited event: true"}},
		"unknown values": {zeroWords + zeroWords + zeroWords + "00000000 00000177 7e0001a2 000000d0",
			"cqe syn=77 vend=1 hw=0/0 wc=21 qp=1a2 op=7e ctr=0 cqeop=d", []string{"syndrome: 0x77", "WQE opcode: 0x7e"}},
		"read done": {zeroWords + zeroWords + "00000000 00000000 00000000 00001000 00000001 00000002 100001a2 00050000",
			"cqe wc=0 qp=1a2 op=10 ctr=5 cqeop=0 bytes=4096", []string{"timestamp: 0x100000002", "inline scatter: none"}},
		"datagram": {zeroWords + "00050000 00000011 13000abc 00000000 00000000 0000002a 00000000 00000030 00000000 00000000 000001a2 00000030",
			"cqe wc=0 qp=1a2 ctr=0 cqeop=3 bytes=48 imm=2a",
			[]string{"Receive/source QP: 0xabc (2748)", "Receive/source LID: 17", "Receive/path bits: 0x5", "first 40 bytes of the receive buffer"}},
		"header in the entry": {zeroWords + "00000000 00000000 60000000 00081b01" + payload + payload + zeroWords +
			"00000000 00000000 20000abc 00000000" + zeroWords + "00000000 00000000 000001a2 00000020",
			"cqe wc=0 qp=1a2 ctr=0 cqeop=2 bytes=0", []string{"in this entry: 60000000 00081b01 " + payload + strings.TrimSpace(payload), "entry size: 128 bytes"}},
		"scatter of 32": {payload + zeroWords + "00000000 00001234 00000000 00000006 00000000 00000000 000001a2 00000044",
			"cqe wc=0 qp=1a2 ctr=0 cqeop=4 bytes=6", []string{"inline scatter: up to 32 bytes: 01020304 0506", "invalidated rkey: 0x1234"}},
		"scatter of 64": {payload + zeroWords + zeroWords + zeroWords + zeroWords + zeroWords +
			"00000000 00000000 00000000 00000005 00000000 00000000 000001a2 00000028",
			"cqe wc=0 qp=1a2 ctr=0 cqeop=2 bytes=5", []string{"inline scatter: up to 64 bytes: 01020304 05"}},
		"Ethernet": {"00000000 00000000 00000000 cafef00d 04000000 beef0000 00000000 07296005" + zeroWords + "00000000 00000000 000001a2 00000020",
			"cqe wc=0 qp=1a2 ctr=0 cqeop=2 bytes=0", []string{"packet: layer 3 IPv4, layer 4 UDP", "checks passed: layer 2, layer 3, layer 4",
				"checksum: 0xbeef", "RSS hash: 0xcafef00d, type 0x4", "VLAN: 5, priority 3"}},
		"signature error": {zeroWords + "11112222 33332222 00000009 00000009 20000000 00004400 00000000 00000200 00000000 00000000 000001a2 000000c0",
			"cqe qp=1a2 cqeop=c", []string{"failed checks: guard", "expected 0x11112222, found 0x33332222", "memory key: 0x4400", "offset: 512"}},
		"compressed": {zeroWords + zeroWords + zeroWords + "00000000 00000000 000001a2 0000002c", "cqe", []string{"format: compressed"}},
		"unused":     {zeroWords + zeroWords + zeroWords + "00000000 00000000 00000000 000000f1", "cqe cqeop=f", []string{"opcode: 0xf INVALID"}},
	} {
		t.Run(name, func(t *testing.T) {
			r, err := CQE(fromHex(t, c.raw))
			if err != nil || facts(r) != c.facts {
				t.Fatalf("got %s, %v; want %s", facts(r), err, c.facts)
			}
			wantFields(t, r, c.fields...)
			checkRecord(t, r)
		})
	}
}

func TestCQERefusesOtherLengths(t *testing.T) {
	for _, size := range []int{0, 32, 63, 65, 256} {
		if _, err := CQE(make([]byte, size)); !errors.Is(err, failure.ErrInput) {
			t.Errorf("%d bytes: %v", size, err)
		}
	}
}

func TestEverySyndromeHasItsStatusAndCauses(t *testing.T) {
	want := map[byte]uint32{1: 1, 2: 2, 4: 4, 5: 5, 6: 6, 0x10: 7, 0x11: 8, 0x12: 9, 0x13: 10, 0x14: 11, 0x15: 12, 0x16: 13, 0x22: 16}
	raw := fromHex(t, accessWords)
	for syndrome := range 256 {
		raw[55] = byte(syndrome)
		status, known := want[raw[55]]
		if !known {
			status = 21
		}
		r, _ := CQE(raw)
		if e := r.Explain(); !r.WCStatus.Is(status) || !r.Failed() || e.Side == "" || len(e.Causes) == 0 {
			t.Errorf("syndrome %#x: status %v, %+v", syndrome, r.WCStatus, e)
		}
	}
}

func TestCausesFitTheOperation(t *testing.T) {
	for last, want := range map[string]string{
		"00008a12 0a0001a2 000000d0": "longer than the receive buffer",
		"00008a12 100001a2 000000d0": "path MTUs",
		"00008a12 120001a2 000000d0": "not aligned",
		"0000d701 000001a2 000000e0": "receive buffer is shorter",
		"00006801 0a0001a2 000000d0": "send is longer",
		"93005204 0a0001a2 000000d0": "in the free state",
		"92005204 0a0001a2 000000d0": "outside its memory region",
	} {
		r, _ := CQE(fromHex(t, zeroWords+zeroWords+zeroWords+"00000000"+last))
		if got := r.Explain().Causes[0].Text; !strings.Contains(got, want) {
			t.Errorf("%s: the first cause is %q, want %q", last, got, want)
		}
	}
}

func TestVendorMeaningsClaimNoMoreThanTheirSources(t *testing.T) {
	const ucx = "error on mlx5_0:1/IB "
	for log, want := range map[string]string{
		ucx + "(synd 0x4 vend 0x52 hw_synd 0/147)":  "Vendor syndrome 0x52 means that the memory key is in the free state, according to Mellanox.",
		ucx + "(synd 0x4 vend 0x52 hw_synd 0/146)":  "Vendor syndrome 0x52 has no published meaning; it has been observed with this error on sends.",
		ucx + "(synd 0x13 vend 0x52 hw_synd 0/0)":   "Vendor syndrome 0x52 has no published meaning.",
		ucx + "(synd 0x4 vend 0x93 hw_synd 0/0)":    "Vendor syndrome 0x93 has no published meaning.",
		ucx + "(synd 0x22 vend 0x93 hw_synd 0/0)":   "an on-demand-paging fault",
		ucx + "(synd 0x4 vend 0x52)":                "0x52, if the hardware syndrome is 0x93, means",
		"Failed status 12: wr_id 0 syndrom 0x81":    "Any vendor's adapter could have given this. If it is an mlx5, vendor syndrome 0x81 means",
		"Failed status 12: wr_id 0 syndrom 0x10003": "Vendor syndrome 0x10003 is in the terms of the adapter's vendor",
	} {
		records, _ := read(t, log, Options{})
		if got := records[0].Explain().Vendor; !strings.Contains(got, want) {
			t.Errorf("%s:\n got %s\nwant %s", log, got, want)
		}
	}
}

func TestCode(t *testing.T) {
	if r, err := Code(Known(0x22), Number{}, Known(0x93)); err != nil || r.Title() != "on-demand-paging abort" {
		t.Errorf("got %q, %v", r.Title(), err)
	}
	if r, err := Code(Number{}, StatusNamed("ibv_wc_retry_exc_err"), Number{}); err != nil || r.MLX5 || facts(r) != "cqe syn=15 wc=12" {
		t.Errorf("got %+v, %v", r, err)
	}
	if r, _ := Code(Known(0x81), Number{}, Number{}); len(r.Notes) != 1 {
		t.Errorf("a vendor syndrome given as a syndrome has notes %q", r.Notes)
	}
	for _, codes := range [][2]Number{{Known(0x12), Known(12)}, {Known(0x4bb88f), {}}} {
		if _, err := Code(codes[0], codes[1], Number{}); !errors.Is(err, failure.ErrInput) {
			t.Errorf("%v: %v", codes, err)
		}
	}
}

func TestEvents(t *testing.T) {
	for eventType, want := range map[uint8]struct {
		title  string
		failed bool
	}{0x04: {"CQ error", true}, 0x11: {"access violation by the peer", true}, 0x13: {"last WQE reached", false},
		0x09: {"event PORT_CHANGE", false}, 0xee: {"event 0xee", false}} {
		r := Event(eventType)
		if r.Title() != want.title || r.Failed() != want.failed {
			t.Errorf("%#x: %q, failed %t", eventType, r.Title(), r.Failed())
		}
		checkRecord(t, r)
	}
}

func TestJSONKeys(t *testing.T) {
	records, _ := read(t, "mlx5: n1: got completion with error:\n"+accessWords+
		"CREATE_QP(0x500) op_mod(0x0) failed, status bad parameter(0x3), syndrome (0x10)\ndump wqe at 0x10\n0100050a 0001a201 00000008 00000000\n", Options{File: "a"})
	for i, want := range []string{
		`{"kind":"cqe","file":"a","line":1,"source":"libmlx5","host":"n1","mlx5":true,"syndrome":19,"vendor_syndrome":136,"hw_syndrome":0,` +
			`"hw_syndrome_type":0,"wc_status":10,"qpn":418,"wqe_opcode":8,"wqe_counter":10,"cqe_opcode":13,"raw":"0000`,
		`{"kind":"command","file":"a","line":6,"source":"mlx5_core","mlx5":true,"syndrome":16,"opcode":1280,"op_mod":0,"status":3,"summary":`,
		`{"kind":"wqe","file":"a","line":7,"source":"libmlx5","mlx5":true,"qpn":418,"opcode":10,"opmod":1,"wqe_index":5,"ds":1,"transport":"rc",`,
	} {
		if got, err := json.Marshal(records[i]); err != nil || !strings.HasPrefix(string(got), want) {
			t.Errorf("got %s, %v\nwant %s", got, err, want)
		}
	}
}

func FuzzCQE(f *testing.F) {
	f.Add(fromHex(f, accessWords))
	f.Fuzz(func(t *testing.T, raw []byte) {
		for _, size := range []int{64, 128} {
			r, err := CQE(append(make([]byte, size), raw...)[len(raw):])
			if err != nil {
				t.Fatal(err)
			}
			checkRecord(t, r)
		}
	})
}

// A record may come from a peer or a file, with any values at all.
func FuzzRecordFromJSON(f *testing.F) {
	f.Add(`{"kind":"cqe","raw":"00d2","wc_status":99999,"wqe_opcode":70000,"device":"\u001b[2J"}`)
	f.Add(`{"kind":"wqe","raw":"0000002500000001000000000000000080","transport":"dc"}`)
	f.Fuzz(func(t *testing.T, text string) {
		var r Record
		if json.Unmarshal([]byte(text), &r) != nil {
			return
		}
		if _, err := json.Marshal(r); err != nil || strings.ContainsRune(r.Summary(), 0x1b) {
			t.Errorf("%q, %v", r.Summary(), err)
		}
	})
}
