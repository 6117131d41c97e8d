package dev_test

import (
	"bytes"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/mlx5ctl/mlx5ctl/internal/sim"
	"github.com/mlx5ctl/mlx5ctl/pkg/dataplane"
	"github.com/mlx5ctl/mlx5ctl/pkg/dev"
)

const (
	sharedDepth = 7
	sharedUsers = 3
	strideSize  = 256
	strides     = 8
	slotSize    = strides * strideSize
)

// A sharedRig has senders on a whose messages land in one SRQ on b. Each
// receiver has a CQ of its own where the topology allows, so that completions
// can be polled in any order.
type sharedRig struct {
	a, b      *side
	srq       *dev.SRQ
	senders   []*dev.QP
	to        []*dataplane.Destination
	receivers []*side
}

func newSharedRig(t *rapid.T, host *dev.Host, topologies ...dev.Topology) *sharedRig {
	options := dev.SRQOptions{Depth: sharedDepth, Topology: rapid.SampledFrom(topologies).Draw(t, "topology")}
	if rapid.Bool().Draw(t, "DevX") {
		options.Objects = dev.ObjectsDevX
	}
	multiPacket := options.Topology == dev.TopologyListMP || options.Topology == dev.TopologyCyclicMP
	dc, route := rapid.Bool().Draw(t, "DC"), dev.Route{MTU: strideSize}
	r := &sharedRig{}
	r.a, r.b = openSides(host, dev.CQOptions{})
	if multiPacket {
		options.CQ, options.DC, options.StrideSize = r.b.cq, dc, strideSize
	}
	r.srq = must(r.b.pd.CreateSRQ(options))
	for range sharedUsers {
		receiver := *r.b
		if options.CQ == nil {
			receiver.cq = must(r.b.device.CreateCQ(dev.CQOptions{}))
		}
		var sender *dev.QP
		var to *dataplane.Destination
		if dc {
			sender = r.a.qp(dev.QPOptions{Transport: dataplane.DCI, Route: route})
			to = must(sender.Destination(must(r.b.pd.CreateDCT(dev.DCTOptions{CQ: receiver.cq, SRQ: r.srq, Route: route})).Endpoint()))
		} else {
			sender, _ = connect(r.a.qp(dev.QPOptions{Route: route}), receiver.qp(dev.QPOptions{SRQ: r.srq, Route: route}))
		}
		r.senders, r.to, r.receivers = append(r.senders, sender), append(r.to, to), append(r.receivers, &receiver)
	}
	return r
}

func (r *sharedRig) send(user, length, seed int) []byte {
	message := fill(r.a.mr.Bytes()[:length], seed)
	switch { // the header that a multi-packet queue asks for
	case r.srq.StrideSize() == 0:
	case length > strideSize:
		copy(message, []byte{dataplane.EagerHeader, 0, 0, 0})
	default:
		message[0] = 0
	}
	must(r.a.run(r.senders[user], dataplane.Request{Op: dataplane.OpSend, Local: r.a.local(0, length), To: r.to[user]}))
	return bytes.Clone(message)
}

// Whatever the order of polling, each message is whole in a buffer that was posted and is not yet reused.
func TestSharedReceiveOrdersProperty(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		host := must(dev.OpenHost(dev.HostOptions{Sim: &dev.SimOptions{}}))
		defer host.Close()
		r := newSharedRig(t, host, dev.TopologyList, dev.TopologyCyclic)
		free, posted := []uint64{0, 1, 2, 3, 4, 5, 6}, 0
		unpolled := make([][][]byte, sharedUsers)
		for seed, step := range rapid.SliceOfN(rapid.IntRange(0, 2*sharedUsers-1), 30, 120).Draw(t, "steps") {
			for ; len(free) > 0 && r.srq.Room() > 0; free, posted = free[1:], posted+1 {
				check(r.srq.Post(free[0], r.b.mr.Segment(int(free[0])*slotSize, slotSize)))
			}
			switch user := step % sharedUsers; {
			case step < sharedUsers && posted > 0:
				unpolled[user], posted = append(unpolled[user], r.send(user, 1+seed*37%slotSize, seed)), posted-1
			case len(unpolled[user]) > 0:
				got := must(r.receivers[user].next())
				if slices.Contains(free, got.ID) || !bytes.Equal(r.b.mr.Bytes()[got.ID*slotSize:][:got.Length], unpolled[user][0]) {
					t.Fatalf("step %d: buffer %d was not posted, or holds another message", seed, got.ID)
				}
				free, unpolled[user] = append(free, got.ID), unpolled[user][1:]
			case posted == 0 && len(slices.Concat(unpolled...)) == 0:
				t.Fatalf("step %d: nothing is outstanding, yet no buffer can be posted", seed)
			}
		}
	})
}

// Whatever the order of release, packets join up into their message, and a stride that is held keeps its bytes.
func TestMultiPacketReleaseOrdersProperty(t *testing.T) {
	type packet struct {
		completion dataplane.Completion
		view, copy []byte
	}
	rapid.Check(t, func(t *rapid.T) {
		host := must(dev.OpenHost(dev.HostOptions{Sim: &dev.SimOptions{}}))
		defer host.Close()
		r := newSharedRig(t, host, dev.TopologyListMP, dev.TopologyCyclicMP)
		for id := range dev.MinMultiPacketDepth {
			var segments []dataplane.Segment
			for stride := range strides {
				segments = append(segments, r.b.mr.Segment(id*slotSize+stride*strideSize, strideSize))
			}
			check(r.srq.Post(uint64(id), segments...))
		}
		// Enough rounds go more than once round the ring.
		for round := range rapid.SampledFrom([]int{1, 12, 12, 12, 80}).Draw(t, "rounds") {
			var held []packet
			for i, length := range rapid.SliceOfN(rapid.IntRange(1, slotSize), 1, 4).Draw(t, "lengths") {
				sent := r.send(i%sharedUsers, length, round*4+i)
				var joined []byte
				for last := false; !last; {
					got := must(r.b.next())
					view := r.b.mr.Bytes()[int(got.ID)*slotSize+int(got.Stride)*strideSize:][:got.Length]
					held, joined = append(held, packet{got, view, bytes.Clone(view)}), append(joined, view...)
					last = got.Flags&dataplane.LastPacket != 0
				}
				if !bytes.Equal(joined, sent) {
					t.Fatalf("a message of %d bytes joined up into %d, or into other bytes", length, len(joined))
				}
			}
			for _, p := range rapid.Permutation(held).Draw(t, "order of release") {
				if !bytes.Equal(p.view, p.copy) {
					t.Fatalf("stride %d of WQE %d was overwritten while held", p.completion.Stride, p.completion.ID)
				}
				check(r.srq.Release(&p.completion))
			}
		}
		host.Inspect(func(adapters []*sim.Adapter) {
			if n := adapters[1].Counters().MistaggedMessages; n > 0 {
				t.Errorf("%d messages had a header that an adapter would misread", n)
			}
		})
	})
}
