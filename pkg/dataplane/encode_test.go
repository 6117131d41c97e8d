package dataplane

import (
	"bytes"
	"errors"
	"strings"
	"testing"
)

var (
	local  = []Segment{{Addr: 0x1122334455667788, Length: 8, Key: 0xa1a2a3a4}}
	remote = Remote{Addr: 0x0102030405060708, Key: 0xb1b2b3b4}
	atoms  = Atomic{Value: 0xd1d2d3d4d5d6d7d8, Compare: 0xc1c2c3c4c5c6c7c8, Mask: 0xe1e2e3e4e5e6e7e8, CompareMask: 0xf1f2f3f4f5f6f7f8}
)

const (
	localHex  = "00000008 a1a2a3a4 11223344 55667788"
	remoteHex = "01020304 05060708 b1b2b3b4 00000000"
	zeroHex   = "00000000 00000000 00000000 00000000"
	gidHex    = "fe800000 00000000 00000000 00000009"
)

// The bytes follow rdma-core's providers/mlx5/qp.c and verbs.c (mlx5_create_ah),
// and for masked atomics UCX's uct_rc_mlx5_txqp_dptr_post.
func TestWQEBytes(t *testing.T) {
	short := []Segment{{Addr: local[0].Addr, Length: 4, Key: local[0].Key}}
	const shortHex = "00000004 a1a2a3a4 11223344 55667788"
	global := Route{
		LID: 0x21, ServiceLevel: 3, Global: true, GID: [16]byte(unhex(gidHex)),
		SourceGIDIndex: 5, HopLimit: 64, TrafficClass: 0x68, FlowLabel: 0xabcde,
	}
	roce := global
	roce.Ethernet, roce.MAC, roce.UDPSourcePort = true, [6]byte{2, 3, 4, 5, 6, 7}, 0xc123
	const keyContext = " ffffff00 00000000 00000000 00000000 00000000 "

	for name, test := range map[string]struct {
		transport Transport
		request   Request
		want      string
	}{
		"nop": {RC, Request{Op: OpNop, Flags: StrongOrder}, "00000000 00abcd01 00000060 00000000"},
		"write": {RC, Request{Op: OpWrite, Flags: Signaled, Local: local, Remote: remote},
			"00000008 00abcd03 00000008 00000000" + remoteHex + localHex},
		"empty write": {RC, Request{Op: OpWriteImm, Immediate: 0x01020304, Local: []Segment{{Addr: 1}}, Remote: remote},
			"00000009 00abcd02 00000000 01020304" + remoteHex},
		"inline send": {RC, Request{Op: OpSendImm, Flags: Solicited | Fence, Immediate: 9, Inline: []byte("thirteen byte")},
			"0000000b 00abcd03 00000082 00000009 8000000d 74686972 7465656e 20627974 65000000 00000000 00000000 00000000"},
		"read to a list": {RC, Request{Op: OpRead, Local: []Segment{local[0], short[0]}, Remote: remote},
			"00000010 00abcd04 00000000 00000000" + remoteHex + localHex + shortHex},
		"fetch-add": {RC, Request{Op: OpFetchAdd, Local: local, Remote: remote, Atomic: atoms},
			"00000012 00abcd04 00000000 00000000" + remoteHex + "d1d2d3d4 d5d6d7d8 00000000 00000000" + localHex},
		"compare-swap": {RC, Request{Op: OpCompareSwap, Local: local, Remote: remote, Atomic: atoms},
			"00000011 00abcd04 00000000 00000000" + remoteHex + "d1d2d3d4 d5d6d7d8 c1c2c3c4 c5c6c7c8" + localHex},
		"masked add 32": {RC, Request{Op: OpMaskedFetchAdd, Local: short, Remote: remote, Atomic: atoms},
			"08000015 00abcd04 00000000 00000000" + remoteHex + "d5d6d7d8 e5e6e7e8 00000000 00000000" + shortHex},
		"masked swap 32": {RC, Request{Op: OpMaskedCompareSwap, Local: short, Remote: remote, Atomic: atoms},
			"08000014 00abcd04 00000000 00000000" + remoteHex + "d5d6d7d8 c5c6c7c8 e5e6e7e8 f5f6f7f8" + shortHex},
		"masked swap 64": {RC, Request{Op: OpMaskedCompareSwap, Local: local, Remote: remote, Atomic: atoms},
			"09000014 00abcd05 00000000 00000000" + remoteHex + "d1d2d3d4 d5d6d7d8 c1c2c3c4 c5c6c7c8 e1e2e3e4 e5e6e7e8 f1f2f3f4 f5f6f7f8" + localHex},
		"compact datagram": {UD, Request{Op: OpSend, Local: local, To: must(Route{LID: 0x21, ServiceLevel: 3, Compact: true}.Datagram(0x77, 0x11111111))},
			"0000000a 00abcd03 00000000 00000000 11111111 00000000 00000077 03000021" + localHex},
		"datagram with a GRH": {UD, Request{Op: OpSend, Local: local, To: must(global.Datagram(0x77, 0x11111111))},
			"0000000a 00abcd05 00000000 00000000 11111111 00000000 80000077 03000021 00000000 00000000 00006840 405abcde" + gidHex + localHex},
		"DC write over RoCE": {DCI, Request{Op: OpWrite, Local: local, Remote: remote, To: must(roce.DCTarget(0x77, 0x1234567890))},
			"00000008 00abcd06 00000000 00000000 00000012 34567890 80000077 0600c123 00000000 02030405 06076840 005abcde" + gidHex + remoteHex + localHex},
		"list key": {RC, Request{Op: OpUMR, Key: &KeyLayout{Key: 0x4400, Capacity: 4, Access: LocalWrite | RemoteRead, List: local}},
			"00000025 00abcd0c 00000000 00004400 80000000 00040000 00000000 203c2001" + zeroHex + zeroHex +
				"00001800" + keyContext + "00000000 00000008" + zeroHex + zeroHex + localHex + strings.Repeat(zeroHex, 3)},
		"interleaved key": {RC, Request{Op: OpUMR, Key: &KeyLayout{
			Key: 0x4400, Capacity: 4, Access: RemoteWrite | RemoteAtomic, Repeat: 3,
			Pattern: []Strand{{Addr: 0x1000, Key: 0x55, Length: 0x10, Skip: 2}},
		}}, "00000025 00abcd0c 00000000 00004400 80000000 00040000 00000000 203c2001" + zeroHex + zeroHex +
			"00006000" + keyContext + "00000000 00000030" + zeroHex + zeroHex +
			"00000010 00000400 00000003 00000001 00120010 00000055 00000000 00001000" + zeroHex + zeroHex},
		"invalidate": {RC, Request{Op: OpInvalidate, Key: &KeyLayout{Key: 0x4400}},
			"00000025 00abcd08 00000000 00004400 98000000 00000000 00000000 20006000" + zeroHex + zeroHex +
				"40000000" + keyContext + "00000000 00000000" + zeroHex + zeroHex},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(MMIOBlueFlame, 4, 64)
			qp := r.pair(0xabcd, QPNeeds{Transport: test.transport, SendDepth: 2, Inline: 60, MaskedAtomics: true, UMR: true}, nil)
			want := unhex(test.want)
			// At every place in the ring, so that each block of the WQE wraps once.
			for start := range qp.Send.blocks {
				qp.Send.head, qp.Send.tail, qp.Send.rung, qp.Send.nextFence = start, start, start, 0
				want[2] = byte(start)
				clear(r.page)
				check(t, qp.Send.Post(&test.request))
				if got := qp.Send.read(start); !bytes.Equal(got, want) {
					t.Fatalf("at block %d:\n got %x\nwant %x", start, got, want)
				}
				announced := want
				if len(want) == segmentSize {
					announced = append(want[:8:8], 0, 0, 0, 0)
				}
				if got := r.page[0x800+start%2*0x100:][:len(announced)]; !bytes.Equal(got, announced) {
					t.Fatalf("at block %d the register got %x", start, got)
				}
			}
		})
	}
}

func TestBadRequestsLeaveTheQueueAlone(t *testing.T) {
	r := newRig(MMIOAuto, 4, 64)
	rc := r.pair(1, QPNeeds{SendDepth: 4}, nil)
	ud := r.pair(2, QPNeeds{Transport: UD, SendDepth: 4}, nil)
	datagram := must(Route{}.Datagram(1, 1))
	for name, test := range map[string]struct {
		qp      *QueuePair
		request Request
		want    string
	}{
		"receive":          {rc, Request{Op: OpReceive}, "no such operation"},
		"inline read":      {rc, Request{Op: OpRead, Inline: []byte{1}}, "cannot be inline"},
		"inline and local": {rc, Request{Op: OpSend, Inline: []byte{1}, Local: local}, "both inline"},
		"long inline":      {rc, Request{Op: OpWrite, Inline: make([]byte, 29)}, "29 is out of range; the limit is 28"},
		"long list":        {rc, Request{Op: OpWrite, Local: []Segment{local[0], local[0], local[0]}}, "80 is out of range"},
		"short atomic":     {rc, Request{Op: OpFetchAdd, Local: []Segment{{Length: 4}}}, "8 bytes"},
		"two fences":       {rc, Request{Op: OpNop, Flags: Fence | StrongOrder}, "both Fence"},
		"no destination":   {ud, Request{Op: OpSend}, "no destination"},
		"datagram write":   {ud, Request{Op: OpWrite, To: datagram}, "only be sent"},
		"no layout":        {rc, Request{Op: OpUMR, Key: &KeyLayout{}}, "either a list or a pattern"},
		"long stride":      {rc, Request{Op: OpUMR, Key: &KeyLayout{Repeat: 1, Pattern: []Strand{{Length: 65535, Skip: 1}}}}, "65535"},
		"many entries":     {rc, Request{Op: OpUMR, Key: &KeyLayout{Capacity: 4, List: local}}, "allows 0 and the key's capacity 4"},
	} {
		if err := test.qp.Send.Add(&test.request); err == nil || !strings.Contains(err.Error(), test.want) || !test.qp.Send.Idle() {
			t.Errorf("%s: got %v, want %q", name, err, test.want)
		}
	}
	if _, err := (Route{Compact: true, Ethernet: true}).Datagram(1, 1); err == nil {
		t.Error("RoCE took a compact address vector")
	}
}

func TestShapes(t *testing.T) {
	for _, test := range []struct {
		needs QPNeeds
		want  QPShape
	}{
		{QPNeeds{SendDepth: 100, ReceiveDepth: 1}, QPShape{4, 16, 128, 64, 28}},
		{QPNeeds{SendDepth: 1, Inline: 220, ReceiveDepth: 500, ReceiveSegments: 3}, QPShape{512, 64, 4, 256, 220}},
		{QPNeeds{Transport: UD, SendDepth: 3, Inline: 188}, QPShape{0, 0, 16, 256, 188}},
		{QPNeeds{Transport: DCI, SendDepth: 1, MaskedAtomics: true}, QPShape{0, 0, 2, 128, 44}},
	} {
		if got, err := test.needs.Shape(); got != test.want || err != nil {
			t.Errorf("%+v: got %+v, %v", test.needs, got, err)
		}
	}
	_, err := QPNeeds{SendDepth: 10000, Inline: 220}.Shape()
	if limit, ok := errors.AsType[*LimitError](err); !ok || limit.Allowed != 8192 {
		t.Errorf("got %v, want the depth that fits", err)
	}
}
