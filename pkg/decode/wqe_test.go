package decode

import (
	"errors"
	"strings"
	"testing"

	"github.com/mlx5ctl/mlx5ctl/internal/failure"
)

const (
	remoteSegment = "00007f00 00001000 00001234 00000000 "
	dataSegment   = "00000100 00005678 00007f00 00002000 "
	fullAV        = "11111111 00000000 80000abc 7305c001 00000000 02000000 00076840 00312345 00000000 00000000 0000ffff c0000207 "
	umrControl    = "a0000000 00040000 00000000 20002041" + zeroWords + zeroWords
	keyContext    = "00003c00 ffffff07 00000000 00000009 00007f00 00000000 00000000 00000200" + zeroWords + zeroWords
)

var wqeSamples = map[string]struct {
	transport Transport
	raw       string
	segments  string
	fields    []string
}{
	"write with immediate": {TransportRC, "00000509 0001a203 0000008a 0000002a" + remoteSegment + dataSegment + dataSegment,
		"Control, Remote address, Data", []string{"opcode: 0x9 RDMA_WRITE_IMM", "index: 0x5 (5)", "flags: signalled, solicited", "fence: fence",
			"immediate: 0x2a (42)", "Remote address/address: 0x7f0000001000", "rkey: 0x1234", "Data/length: 256", "lkey: 0x5678"}},
	"inline then pointer": {TransportRC, "0000000a 0001a204 00000000 00000000 8000000d 01020304 05060708 090a0b0c 0d000000 00000000 00000000 00000000" + dataSegment,
		"Control, Inline data, Data", []string{"Inline data/length: 13", "bytes: 01020304 05060708 090a0b0c 0d"}},
	"compare and swap": {TransportRC, "00000011 0001a204 00000008 00000000" + remoteSegment + "00000000 00000002 00000000 00000001" + dataSegment,
		"Control, Remote address, Atomic, Data", []string{"Atomic/swap: 0x0000000000000002", "Atomic/compare: 0x0000000000000001"}},
	"masked swap of 8": {TransportRC, "09000014 0001a205 00000008 00000000" + remoteSegment +
		"00000000 00000001 00000000 00000002 00000000 000000ff ff000000 00000000" + dataSegment,
		"Control, Remote address, Masked atomic, Data", []string{"operand size: 8 bytes", "swap mask: 0x00000000000000ff", "compare mask: 0xff00000000000000"}},
	"masked add of 4": {TransportRC, "08000015 0001a204 00000008 00000000" + remoteSegment + "00000001 80008000 00000000 00000000" + dataSegment,
		"Control, Remote address, Masked atomic, Data", []string{"add: 0x00000001", "field boundary: 0x80008000"}},
	"datagram": {TransportUD, "0000000a 0001a205 00000008 00000000" + fullAV + dataSegment,
		"Control, Address vector, Data", []string{"Q_Key: 0x11111111", "destination QP: 0xabc (2748)", "static rate: 7", "LID or UDP source port: 49153",
			"MAC: 02:00:00:00:00:07", "traffic class: 104", "hop limit: 64", "source GID index: 3", "flow label: 0x12345", "GID: ::ffff:192.0.2.7"}},
	"datagram, guessed": {TransportUnknown, "0000000a 0001a205 00000008 00000000" + fullAV + dataSegment, "Control, Address vector, Data", nil},
	"DC read, compact": {TransportDC, "00000010 0001a204 00000008 00000000 00000001 00000002 00000abc 00000005" + remoteSegment + dataSegment,
		"Control, Address vector, Remote address, Data", []string{"DC key: 0x100000002", "LID or UDP source port: 5"}},
	"XRC": {TransportXRC, "0000000a 0001a203 00000008 00000000 00000021 00000000 00000000 00000000" + dataSegment,
		"Control, XRC, Data", []string{"remote SRQ: 0x21 (33)"}},
	"segmented Ethernet": {TransportUnknown, "0000000e 0001a204 00000008 00000000 00000000 c00005a8 00000000 00120200 00000001 02000000 00020800 45000000" + dataSegment,
		"Control, Ethernet, Data", []string{"checksums to insert: layer 3, layer 4", "MSS: 1448", "inline header: 02000000 00010200 00000002 08004500 0000"}},
	"VLAN": {TransportEthernet, "0000000a 0001a203 00000008 00000000 00000000 00000000 00000000 80006005" + dataSegment,
		"Control, Ethernet, Data", []string{"VLAN to insert: 5, priority 3"}},
	"key list": {TransportRC, "00000025 0001a20c 00000028 00004407" + umrControl + keyContext + dataSegment + dataSegment + zeroWords + zeroWords,
		"Control, UMR control, Memory key context, Key entry, Key entry, Padding", []string{"key to change: 0x4407", "fence: small",
			"flags: inline entries, fail if in use", "changes: length, start, tag, free", "access: local read, local write, remote read, remote write",
			"tag: 0x7", "PD: 9", "Memory key context/length: 512"}},
	"interleaved key": {TransportRC, "00000025 0001a20a 00000000 00004407" + umrControl + keyContext +
		"00000040 00000400 00000008 00000001 00800040 00005678 00007f00 00002000",
		"Control, UMR control, Memory key context, Repeat block, Key entry", []string{"cycles: 8", "stride: 128", "Key entry/length: 64"}},
	"cut short": {TransportRC, "00000025 0001a20c 00000000 00004407" + zeroWords, "Control, Not decoded", nil},
	"unknown":   {TransportRC, "0000007e 0001a202 00000000 00000000" + dataSegment, "Control, Not decoded", []string{"opcode: 0x7e"}},
}

func TestWQESegments(t *testing.T) {
	for name, c := range wqeSamples {
		t.Run(name, func(t *testing.T) {
			r, err := WQE(fromHex(t, c.raw), c.transport)
			if err != nil {
				t.Fatal(err)
			}
			var names []string
			for _, segment := range r.Segments() {
				names = append(names, segment.Name)
			}
			if got := strings.Join(names, ", "); got != c.segments {
				t.Errorf("segments %s, want %s", got, c.segments)
			}
			if noted := c.transport == TransportUnknown || name == "cut short"; noted != (r.Notes != nil) {
				t.Errorf("notes %q", r.Notes)
			}
			wantFields(t, r, c.fields...)
		})
	}
}

func TestWQERefusals(t *testing.T) {
	_, short := WQE(make([]byte, 15), TransportRC)
	_, unknown := WQE(make([]byte, 16), "tcp")
	if !errors.Is(short, failure.ErrInput) || !errors.Is(unknown, failure.ErrInput) {
		t.Errorf("got %v and %v", short, unknown)
	}
}

func TestWQEOptionReadsOneAfterAnother(t *testing.T) {
	records, _ := read(t, "0000010a 0001a202 00000008 00000000\n"+dataSegment+"\n"+zeroWords+zeroWords+
		"0000020a 0001a202 00000008 00000000\n"+dataSegment, Options{WQE: true, Transport: TransportRC})
	if len(records) != 2 || facts(records[1]) != "wqe qp=1a2 opcode=a index=2 ds=2" {
		t.Errorf("got %+v", records)
	}
}

func TestXLIOLineHoldsItsWQE(t *testing.T) {
	got := factsOf(t, "cqe: syndrome=0x4 vendor=0x53 hw=0x0 (type=0x0) wqe_opcode_qpn=0xa00002b wqe_counter=0x1 wqe=0000010a00002b010000000800000000\n")
	if !strings.HasSuffix(got, "; wqe qp=2b opcode=a index=1 ds=1") {
		t.Errorf("got %s", got)
	}
}

func FuzzWQE(f *testing.F) {
	for _, c := range wqeSamples {
		f.Add(fromHex(f, c.raw), string(c.transport))
	}
	f.Fuzz(func(t *testing.T, raw []byte, transport string) {
		if r, err := WQE(raw, Transport(transport)); err == nil {
			checkRecord(t, r)
		}
	})
}
