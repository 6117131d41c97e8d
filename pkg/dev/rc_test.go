package dev_test

import (
	"bytes"
	"context"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"runtime"
	"sync"
	"testing"
	"time"

	"github.com/mlx5ctl/mlx5ctl/pkg/dataplane"
	"github.com/mlx5ctl/mlx5ctl/pkg/dev"
)

// exercise runs all four operations from a to b, and checks their effects.
func exercise(t *testing.T, a, b *side, qp *dev.QP, to *dataplane.Destination, postReceive func(uint64, ...dataplane.Segment) error) {
	t.Helper()
	const size = 10000 // more than two packets
	sent := fill(a.mr.Bytes()[:size], int(qp.Number()))

	check(postReceive(7, b.mr.Segment(size, size)))
	must(a.run(qp, dataplane.Request{Op: dataplane.OpSendImm, Immediate: 0xfeed, Local: a.local(0, size), To: to}))
	got := must(b.next())
	if got.ID != 7 || got.Length != size || got.Immediate != 0xfeed || !bytes.Equal(b.mr.Bytes()[size:2*size], sent) {
		t.Errorf("a send arrived as %+v, or its data differs", got)
	}

	must(a.run(qp, dataplane.Request{Op: dataplane.OpWrite, Local: a.local(0, size), Remote: b.mr.Remote(0), To: to}))
	must(a.run(qp, dataplane.Request{Op: dataplane.OpRead, Local: a.local(size, size), Remote: b.mr.Remote(0), To: to}))
	if !bytes.Equal(b.mr.Bytes()[:size], sent) || !bytes.Equal(a.mr.Bytes()[size:2*size], sent) {
		t.Error("what was written, or read back, differs")
	}

	binary.NativeEndian.PutUint64(b.mr.Bytes(), 40)
	for _, step := range []struct {
		op          dataplane.Op
		operands    dataplane.Atomic
		old, stored uint64
	}{
		{dataplane.OpFetchAdd, dataplane.Atomic{Value: 2}, 40, 42},
		{dataplane.OpCompareSwap, dataplane.Atomic{Compare: 41, Value: 9}, 42, 42},
		{dataplane.OpCompareSwap, dataplane.Atomic{Compare: 42, Value: 9}, 42, 9},
	} {
		must(a.run(qp, dataplane.Request{Op: step.op, Atomic: step.operands, Local: a.local(0, 8), Remote: b.mr.Remote(0), To: to}))
		old, stored := qp.Send.AtomicResult(a.mr.Bytes()[:8]), binary.NativeEndian.Uint64(b.mr.Bytes())
		if old != step.old || stored != step.stored {
			t.Errorf("%v returned %d and left %d, want %d and %d", step.op, old, stored, step.old, step.stored)
		}
	}
}

func TestRC(t *testing.T) {
	forEachKind(t, func(t *testing.T, host *dev.Host, objects dev.Objects) {
		for _, entrySize := range []int{64, 128} {
			a, b := openSides(host, dev.CQOptions{Objects: objects, EntrySize: entrySize})
			options := dev.QPOptions{Objects: objects, ScatterToCQE: entrySize == 128, ScatterReplies: entrySize == 128}
			qa, qb := connect(a.qp(options), b.qp(options))
			if qa.Objects() != objects || must(qa.State()) != dev.QPReady {
				t.Errorf("the queue pair is a %s object in state %s", qa.Objects(), must(qa.State()))
			}
			exercise(t, a, b, qa, nil, qb.Receive.Post)
		}
	})
}

func TestEveryGIDConnects(t *testing.T) {
	for _, profile := range dev.SimProfiles() {
		a, b := openSides(simHost(t, profile), dev.CQOptions{})
		for _, entry := range must(a.device.Port(1)).GIDs {
			options := dev.QPOptions{Route: dev.Route{GIDIndex: &entry.Index, MTU: 512, SL: 3, TrafficClass: 104, FlowLabel: 5}}
			qa, qb := connect(a.qp(options), b.qp(options))
			exercise(t, a, b, qa, nil, qb.Receive.Post)
		}
	}
}

func TestConnectAgreesOnTheSmallerMTU(t *testing.T) {
	a, b := openSides(simHost(t, ""), dev.CQOptions{})
	qa, qb := connect(a.qp(dev.QPOptions{}), b.qp(dev.QPOptions{Route: dev.Route{MTU: 256}}))
	if qa.MTU() != 256 || qb.MTU() != 256 {
		t.Errorf("the MTUs are %d and %d, want 256", qa.MTU(), qb.MTU())
	}
}

func TestEndpointSurvivesJSON(t *testing.T) {
	for _, profile := range dev.SimProfiles() {
		sent := openSide(simHost(t, profile), "", dev.CQOptions{}).qp(dev.QPOptions{}).Endpoint()
		var got dev.Endpoint
		check(json.Unmarshal(must(json.Marshal(sent)), &got))
		if got != sent {
			t.Errorf("%+v came back as %+v", sent, got)
		}
	}
}

func TestFlushResetAndReconnect(t *testing.T) {
	forEachKind(t, func(t *testing.T, host *dev.Host, objects dev.Objects) {
		a, b := openSides(host, dev.CQOptions{Objects: objects})
		qa, qb := connect(a.qp(dev.QPOptions{}), b.qp(dev.QPOptions{}))
		exercise(t, a, b, qa, nil, qb.Receive.Post)
		for id := range uint64(3) {
			check(qb.Receive.Post(id, b.mr.Segment(0, 8)))
		}
		check(qb.Flush())
		if _, err := b.next(); !errors.Is(err, dataplane.ErrFlushed) {
			t.Errorf("after Flush a receive gave %v", err)
		}
		if err := qb.Connect(qa.Endpoint()); err == nil {
			t.Error("a flushed queue pair connected without a reset")
		}
		check(errors.Join(qa.Reset(), qb.Reset()))
		if n, err := b.cq.Poll(make([]dataplane.Completion, 4)); n != 0 || err != nil {
			t.Errorf("after Reset the CQ holds %d completions and %v", n, err)
		}
		connect(qa, qb)
		exercise(t, a, b, qa, nil, qb.Receive.Post)
	})
}

func TestWrongKeyIsAnErrorCompletionAndAnEvent(t *testing.T) {
	forEachKind(t, func(t *testing.T, host *dev.Host, objects dev.Objects) {
		a, b := openSides(host, dev.CQOptions{Objects: objects})
		qa, qb := connect(a.qp(dev.QPOptions{}), b.qp(dev.QPOptions{}))
		readOnly := must(b.mr.Subregion(b.pd, 64, 64, dataplane.RemoteRead))
		must(a.run(qa, dataplane.Request{Op: dataplane.OpRead, Local: a.local(0, 64), Remote: readOnly.Remote(0)}))
		_, err := a.run(qa, dataplane.Request{Op: dataplane.OpWrite, Local: a.local(0, 8), Remote: readOnly.Remote(0)})
		const remoteAccessError = 0x13
		if failed, ok := errors.AsType[*dataplane.CompletionError](err); !ok || !failed.CQE.Syndrome.Is(remoteAccessError) {
			t.Fatalf("a write to read-only memory gave %v", err)
		}
		want := dev.Event{Device: "sim1", Kind: dev.EventQPAccessError, Number: uint32(qb.Number())}
		if event := must(b.device.NextEvent(deadline(t))); event != want || event.Err() == nil {
			t.Errorf("the target's event is %+v, want %+v", event, want)
		}
	})
}

func deadline(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	t.Cleanup(cancel)
	return ctx
}

func TestDoorbellsThatNobodyPollsFor(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	a, b := openSides(simHost(t, ""), dev.CQOptions{})
	qa, _ := connect(a.qp(dev.QPOptions{Inline: 8}), b.qp(dev.QPOptions{}))
	for i := range byte(20) {
		// The pauses leave the engine awake, dozing and asleep by turns.
		time.Sleep(time.Duration(i%4) * time.Millisecond)
		check(qa.Send.Post(&dataplane.Request{Op: dataplane.OpWrite, Inline: []byte{i + 1}, Remote: b.mr.Remote(0)}))
		for end := time.Now().Add(patience); dataplane.LoadByte(&b.mr.Bytes()[0]) != i+1; runtime.Gosched() {
			if time.Now().After(end) {
				t.Fatalf("write %d never arrived", i)
			}
		}
	}
}

func TestLateReceiveIsFoundByRetry(t *testing.T) {
	host := simHost(t, "")
	a := openSide(host, "sim0", dev.CQOptions{})
	b := openSide(host, "sim1", dev.CQOptions{})
	channel := must(b.device.CreateChannel(dev.ObjectsAuto))
	b.cq = must(b.device.CreateCQ(dev.CQOptions{Channel: channel}))
	qa, qb := connect(a.qp(dev.QPOptions{}), b.qp(dev.QPOptions{}))
	b.cq.Arm(false)
	check(qa.Send.Post(&dataplane.Request{Op: dataplane.OpSend, Local: a.local(0, 8)}))
	time.Sleep(20 * time.Millisecond)
	// Posting a receive rings no doorbell, and nobody polls.
	check(qb.Receive.Post(1, b.mr.Segment(0, 8)))
	must(channel.Wait(deadline(t)))
}

func TestGoroutinesShareTheDefaultRegister(t *testing.T) {
	const workers, rounds = 4, 2000
	a, b := openSides(simHost(t, ""), dev.CQOptions{})
	var group sync.WaitGroup
	for w := range workers {
		group.Go(func() {
			own := *a
			own.cq = must(a.device.CreateCQ(dev.CQOptions{}))
			qp, _ := connect(own.qp(dev.QPOptions{}), b.qp(dev.QPOptions{}))
			if qp.MMIO() != dataplane.MMIOBlueFlameShared {
				t.Errorf("the default register is in mode %v", qp.MMIO())
			}
			for range rounds {
				must(own.run(qp, dataplane.Request{
					Op: dataplane.OpFetchAdd, Atomic: dataplane.Atomic{Value: 1}, Local: a.local(8*w, 8), Remote: b.mr.Remote(0),
				}))
			}
		})
	}
	group.Wait()
	if sum := binary.NativeEndian.Uint64(b.mr.Bytes()); sum != workers*rounds {
		t.Errorf("the sum is %d, want %d", sum, workers*rounds)
	}
}

// BenchmarkSimulatedWrite measures this host's CPU: posting, the software adapter and polling together.
func BenchmarkSimulatedWrite(b *testing.B) {
	for _, size := range []int{8, 64 << 10} {
		b.Run(fmt.Sprint(size), func(b *testing.B) {
			const batch = 64
			x, y := openSides(simHost(b, ""), dev.CQOptions{})
			domain := must(x.device.CreateThreadDomain(dev.ThreadDomainOptions{}))
			qp, _ := connect(x.qp(dev.QPOptions{ThreadDomain: domain}), y.qp(dev.QPOptions{}))
			request := dataplane.Request{Op: dataplane.OpWrite, Local: x.local(0, size), Remote: y.mr.Remote(0)}
			last := fill(x.mr.Bytes()[:size], 0)
			b.SetBytes(int64(size))
			b.ReportAllocs()
			for n := 1; b.Loop(); n++ {
				if n%batch != 0 {
					check(qp.Send.Post(&request))
				} else {
					must(x.run(qp, request))
				}
			}
			must(x.run(qp, request))
			if !bytes.Equal(y.mr.Bytes()[:size], last) {
				b.Fatal("the data did not arrive")
			}
			b.ReportMetric(float64(b.N)/b.Elapsed().Seconds()/1e6, "Mmsg/s")
		})
	}
}

func TestSimulatedCountersAreLive(t *testing.T) {
	host := simHost(t, "")
	a, b := openSides(host, dev.CQOptions{})
	qp, _ := connect(a.qp(dev.QPOptions{}), b.qp(dev.QPOptions{}))
	must(a.run(qp, dataplane.Request{Op: dataplane.OpWrite, Local: a.local(0, 8192), Remote: b.mr.Remote(0)}))
	for name, want := range map[string]string{
		"sim0/ports/1/counters/port_xmit_data": "2048\n", "sim0/ports/1/counters/port_xmit_packets": "2\n",
		"sim1/ports/1/counters/port_rcv_data": "2048\n", "sim1/ports/1/hw_counters/rx_write_requests": "1\n",
	} {
		if got := string(must(fs.ReadFile(host.Sysfs(), "class/infiniband/"+name))); got != want {
			t.Errorf("%s is %q, want %q", name, got, want)
		}
	}
}
