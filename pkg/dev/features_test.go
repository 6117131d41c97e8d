package dev_test

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/mlx5ctl/mlx5ctl/pkg/dataplane"
	"github.com/mlx5ctl/mlx5ctl/pkg/dev"
)

func TestUD(t *testing.T) {
	forEachKind(t, func(t *testing.T, host *dev.Host, objects dev.Objects) {
		for name, options := range map[string]dev.QPOptions{
			"default": {}, "full AV": {FullAV: true}, "global": {Route: dev.Route{GIDIndex: new(0)}}, "own Q_Key": {QKey: 77},
		} {
			a, b := openSides(host, dev.CQOptions{Objects: objects})
			options.Transport = dataplane.UD
			qa, qb := a.qp(options), b.qp(options)
			to := must(qa.Destination(qb.Endpoint()))
			// With no buffer posted this one is lost, and the sender is not told.
			must(a.run(qa, dataplane.Request{Op: dataplane.OpSend, Local: a.local(0, 9), To: to}))

			sent := fill(a.mr.Bytes()[:qa.MTU()], 3)
			check(qb.Receive.Post(1, b.mr.Segment(0, dataplane.HeaderSize+len(sent))))
			must(a.run(qa, dataplane.Request{Op: dataplane.OpSend, Local: a.local(0, len(sent)), To: to}))
			got := must(b.next())
			if got.SourceQPN != qa.Number() || !bytes.Equal(b.mr.Bytes()[dataplane.HeaderSize:got.Length], sent) {
				t.Errorf("%s: the datagram arrived as %+v, or its data differs", name, got)
			}
			if hasHeader := got.Flags&(dataplane.HeaderInBuffer|dataplane.HeaderInCQE) != 0; hasHeader != qa.Endpoint().Global {
				t.Errorf("%s: header present is %v", name, hasHeader)
			}
		}
	})
}

func TestOneDCInitiatorReachesManyTargets(t *testing.T) {
	for _, profile := range []string{"cx7-ib", "cx6-roce"} {
		for _, objects := range []dev.Objects{dev.ObjectsVerbs, dev.ObjectsDevX} {
			t.Run(profile+"/"+string(objects), func(t *testing.T) {
				host := simHost(t, profile)
				a := openSide(host, "sim0", dev.CQOptions{Objects: objects})
				dci := a.qp(dev.QPOptions{Transport: dataplane.DCI})
				var last dev.Endpoint
				for _, name := range []string{"sim1", "sim0", "sim1"} {
					b := openSide(host, name, dev.CQOptions{Objects: objects})
					srq := must(b.pd.CreateSRQ(dev.SRQOptions{Objects: objects}))
					dct := must(b.pd.CreateDCT(dev.DCTOptions{CQ: b.cq, SRQ: srq}))
					if dct.Objects() != objects {
						t.Errorf("the target is a %s object", dct.Objects())
					}
					last = dct.Endpoint()
					exercise(t, a, b, dci, must(dci.Destination(last)), srq.Post)
				}
				last.DCKey++
				hasty := a.qp(dev.QPOptions{Transport: dataplane.DCI, Timers: dev.Timers{AckTimeout: new(1), Retries: new(0)}})
				_, err := a.run(hasty, dataplane.Request{Op: dataplane.OpWrite, To: must(hasty.Destination(last))})
				if _, ok := errors.AsType[*dataplane.CompletionError](err); !ok {
					t.Errorf("a wrong DC key gave %v", err)
				}
			})
		}
	}
}

func TestMaskedAtomics(t *testing.T) {
	for _, profile := range []string{"cx7-ib", "cx7-ib-be"} {
		a, b := openSides(simHost(t, profile), dev.CQOptions{})
		qp, _ := connect(a.qp(dev.QPOptions{MaskedAtomics: true}), b.qp(dev.QPOptions{}))
		for _, step := range []struct {
			op       dataplane.Op
			size     int
			operands dataplane.Atomic
			want     uint64
		}{
			{dataplane.OpMaskedFetchAdd, 8, dataplane.Atomic{Value: 0x0101, Mask: 0x80}, 0x11223344_55667800},
			{dataplane.OpMaskedFetchAdd, 4, dataplane.Atomic{Value: 0xb0000001}, 0x11223344_05667800},
			{dataplane.OpMaskedCompareSwap, 8, dataplane.Atomic{Compare: 0xff, CompareMask: 0xff, Mask: 0xffff << 48}, 0x3344_556677ff},
			{dataplane.OpMaskedCompareSwap, 4, dataplane.Atomic{Compare: 0xfe, CompareMask: 0xff, Mask: 0xffff}, 0x11223344_556677ff},
		} {
			const before = 0x11223344_556677ff
			binary.LittleEndian.PutUint64(b.mr.Bytes(), before)
			must(a.run(qp, dataplane.Request{Op: step.op, Atomic: step.operands, Local: a.local(0, step.size), Remote: b.mr.Remote(0)}))
			old, stored := qp.Send.AtomicResult(a.mr.Bytes()[:step.size]), binary.LittleEndian.Uint64(b.mr.Bytes())
			if old != before&(^uint64(0)>>(64-8*step.size)) || stored != step.want {
				t.Errorf("%s: %v of %d bytes returned %#x and left %#x, want %#x", profile, step.op, step.size, old, stored, step.want)
			}
		}
	}
}

func TestDeviceMemory(t *testing.T) {
	a, b := openSides(simHost(t, ""), dev.CQOptions{})
	qa, qb := connect(a.qp(dev.QPOptions{}), b.qp(dev.QPOptions{}))
	source := must(a.pd.AllocDeviceMemory(dev.DeviceMemoryOptions{SegmentSize: 200, Segments: 3}))
	target := must(b.pd.AllocDeviceMemory(dev.DeviceMemoryOptions{SegmentSize: 256, Segments: 2, Access: dev.AllAccess}))
	if source.SegmentSize() != 256 || source.Segments() != 3 {
		t.Fatalf("got %d segments of %d bytes", source.Segments(), source.SegmentSize())
	}
	want := make([]byte, 256)
	must(source.WriteAt(fill(want[3:200], 0), 2*256+3))

	check(qb.Receive.Post(0, b.mr.Segment(0, 256)))
	must(a.run(qa, dataplane.Request{Op: dataplane.OpSend, Local: []dataplane.Segment{source.Segment(source.Offset(2), 256)}}))
	must(b.next())
	if !bytes.Equal(b.mr.Bytes()[:256], want) {
		t.Error("a send from device memory carried other bytes than were written there")
	}

	must(a.run(qa, dataplane.Request{Op: dataplane.OpWrite, Local: []dataplane.Segment{source.Segment(source.Offset(2), 256)}, Remote: target.Remote(target.Offset(1))}))
	must(a.run(qa, dataplane.Request{Op: dataplane.OpFetchAdd, Atomic: dataplane.Atomic{Value: 5}, Local: a.local(0, 8), Remote: target.Remote(target.Offset(1))}))
	want[0] += 5
	got := make([]byte, 258)
	must(target.ReadAt(got, 254))
	if !bytes.Equal(got, append([]byte{0, 0}, want...)) {
		t.Error("device memory lacks the write and the addition")
	}
	if _, err := target.WriteAt(got, 255); err == nil {
		t.Error("a write past the end was accepted")
	}
}

func TestDeviceMemoryIsFiniteAndComesBackZeroed(t *testing.T) {
	s := openSide(simHost(t, ""), "", dev.CQOptions{})
	all := dev.DeviceMemoryOptions{SegmentSize: s.device.Caps().Limits.DeviceMemory}
	memory := must(s.pd.AllocDeviceMemory(all))
	must(memory.WriteAt([]byte{1}, 0))
	if _, err := s.pd.AllocDeviceMemory(all); !errors.Is(err, dev.ErrExhausted) {
		t.Errorf("allocating all of it twice gave %v", err)
	}
	check(memory.Close())
	first := []byte{9}
	if must(must(s.pd.AllocDeviceMemory(all)).ReadAt(first, 0)); first[0] != 0 {
		t.Errorf("new device memory starts with %d", first[0])
	}
}

func TestCompletionEvents(t *testing.T) {
	forEachKind(t, func(t *testing.T, host *dev.Host, objects dev.Objects) {
		a, b := openSides(host, dev.CQOptions{})
		channel := must(b.device.CreateChannel(objects))
		b.cq = must(b.device.CreateCQ(dev.CQOptions{Channel: channel}))
		qa, qb := connect(a.qp(dev.QPOptions{}), b.qp(dev.QPOptions{}))
		send := func(flags dataplane.Flags) {
			check(qb.Receive.Post(0, b.mr.Segment(0, 8)))
			must(a.run(qa, dataplane.Request{Op: dataplane.OpSend, Flags: flags, Local: a.local(0, 8)}))
		}
		expectNone := func(when string) {
			ended, cancel := context.WithCancel(t.Context())
			cancel()
			if _, err := channel.Wait(ended); !errors.Is(err, context.Canceled) {
				t.Fatalf("%s, Wait gave %v", when, err)
			}
		}
		// Ten rounds take the two-bit sequence number round twice.
		for round := range 10 {
			solicitedOnly := round%2 == 1
			b.cq.Arm(solicitedOnly)
			expectNone(fmt.Sprint("before any completion in round ", round))
			send(0)
			if solicitedOnly {
				expectNone("after an unsolicited completion")
				must(b.next())
				send(dataplane.Solicited)
			}
			if must(channel.Wait(deadline(t))) != b.cq {
				t.Fatal("the event names another queue")
			}
			send(dataplane.Solicited)
			expectNone("with the queue not armed again")
			must(b.next())
			must(b.next())
		}
	})
}

func TestOverrunIsAnEvent(t *testing.T) {
	forEachKind(t, func(t *testing.T, host *dev.Host, objects dev.Objects) {
		a, b := openSides(host, dev.CQOptions{Entries: 3, Objects: objects})
		qp, _ := connect(a.qp(dev.QPOptions{}), b.qp(dev.QPOptions{}))
		for range 8 {
			check(qp.Send.Post(&dataplane.Request{Op: dataplane.OpNop, Flags: dataplane.Signaled}))
		}
		event := must(a.device.NextEvent(deadline(t)))
		if _, ok := errors.AsType[*dev.EventError](event.Err()); !ok || event.Kind != dev.EventCQError || event.Number != uint32(a.cq.Number()) {
			t.Errorf("the event is %+v", event)
		}
	})
}

func TestCloseEndsWaits(t *testing.T) {
	device := must(simHost(t, "").Open("", dev.DeviceOptions{}))
	first, second := must(device.CreateChannel("")), must(device.CreateChannel(""))
	ctx, results := deadline(t), make(chan error)
	for _, channel := range []*dev.Channel{first, second} {
		go func() { _, err := channel.Wait(ctx); results <- err }()
	}
	go func() { _, err := device.NextEvent(ctx); results <- err }()
	time.Sleep(5 * time.Millisecond) // Either order must work; this makes the harder one likely.
	check(first.Close())
	errs := []error{<-results}
	check(device.Close())
	for _, err := range append(errs, <-results, <-results) {
		if !errors.Is(err, dev.ErrClosed) {
			t.Errorf("a wait ended with %v", err)
		}
	}
}

func TestUDHeaderInTheCQE(t *testing.T) {
	a, b := openSides(simHost(t, "cx6-roce"), dev.CQOptions{EntrySize: 128, Objects: dev.ObjectsDevX})
	options := dev.QPOptions{Transport: dataplane.UD, ScatterToCQE: true}
	qa, qb := a.qp(options), b.qp(options)
	for _, size := range []int{1, 24, 25, 500} {
		sent := fill(a.mr.Bytes()[:size], size)
		check(qb.Receive.Post(1, b.mr.Segment(0, 1024)))
		must(a.run(qa, dataplane.Request{Op: dataplane.OpSend, Local: a.local(0, size), To: must(qa.Destination(qb.Endpoint()))}))
		got := must(b.next())
		// An IPv4 header takes the last 20 of the 40 bytes, and ends with the two addresses.
		addresses := append(qa.Endpoint().GID.Addr().AsSlice(), qb.Endpoint().GID.Addr().AsSlice()...)
		if !bytes.HasSuffix(b.cq.Header(&got), addresses) || !bytes.Equal(b.mr.Bytes()[dataplane.HeaderSize:got.Length], sent) {
			t.Errorf("%d bytes arrived as %+v with header %x, or the data differs", size, got, b.cq.Header(&got))
		}
	}
}
