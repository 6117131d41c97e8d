//go:build linux

package dataplane_test

import (
	"encoding/binary"
	"fmt"
	"log"
	"time"

	"github.com/mlx5ctl/mlx5ctl/pkg/dataplane"
	"github.com/mlx5ctl/mlx5ctl/pkg/dev"
)

// Two requests share a doorbell, and only the second asks for a completion.
func Example() {
	l := connect()
	defer l.host.Close()

	send := l.qp.Send
	check(send.Add(&dataplane.Request{Op: dataplane.OpWrite, Inline: []byte("there and back"), Remote: l.far.Remote(0)}))
	check(send.Add(&dataplane.Request{
		Op: dataplane.OpRead, Flags: dataplane.Signaled, ID: 7,
		Local: []dataplane.Segment{l.near.Segment(0, 14)}, Remote: l.far.Remote(0),
	}))
	send.Ring()

	done := l.await()
	fmt.Printf("%v %d: %s\n", done.Op, done.ID, l.near.Bytes()[:done.Length])
	// Output: RDMA_READ 7: there and back
}

// A stream encodes its requests once. This one counts to 1,000 at the other end.
func ExampleStream() {
	l := connect()
	defer l.host.Close()

	stream := must(l.qp.Send.NewStream([]dataplane.Request{{
		Op: dataplane.OpFetchAdd, Atomic: dataplane.Atomic{Value: 1},
		Local: []dataplane.Segment{l.near.Segment(0, 8)}, Remote: l.far.Remote(0),
	}}, 10))
	for range 20 {
		check(stream.Post(50, 0)) // five doorbells and one completion
		l.await()
	}
	fmt.Println(binary.NativeEndian.Uint64(l.far.Bytes()))
	// Output: 1000
}

// This times 100 reads, one in flight at a time.
func ExampleStream_Chain() {
	l := connect()
	defer l.host.Close()

	stream := must(l.qp.Send.NewStream([]dataplane.Request{{
		Op: dataplane.OpRead, Local: []dataplane.Segment{l.near.Segment(0, 8)}, Remote: l.far.Remote(0),
	}}, 1))
	var ends [100]uint64
	start := dataplane.Cycles()
	for n := 0; n < len(ends); n++ {
		check(stream.Post(1, 0))
		n += stream.Chain(ends[n : len(ends)-1])
		l.await() // the one that the chain left in flight
		ends[n] = dataplane.Cycles()
	}
	mean := float64(ends[99]-start) / 100 / dataplane.CyclesPerSecond()
	fmt.Println(mean > 0 && mean < 1)
	// Output: true
}

// A link is a QP that is connected to another, with memory at both ends.
type link struct {
	host      *dev.Host
	cq        *dev.CQ
	qp        *dev.QP
	near, far *dev.MR
}

// connect uses a software adapter. With empty HostOptions it would use the machine's own.
func connect() link {
	l := link{host: must(dev.OpenHost(dev.HostOptions{Sim: &dev.SimOptions{}}))}
	device := must(l.host.Open("", dev.DeviceOptions{}))
	pd := must(device.AllocPD())
	l.cq = must(device.CreateCQ(dev.CQOptions{}))
	l.near = must(pd.Alloc(4096, dev.MROptions{Access: dataplane.LocalWrite}))
	l.far = must(pd.Alloc(4096, dev.MROptions{Access: dataplane.RemoteWrite | dataplane.RemoteRead | dataplane.RemoteAtomic}))
	l.qp = must(pd.CreateQP(dev.QPOptions{SendCQ: l.cq, SendDepth: 64, Inline: 16}))
	peer := must(pd.CreateQP(dev.QPOptions{SendCQ: l.cq}))
	check(l.qp.Connect(peer.Endpoint()))
	check(peer.Connect(l.qp.Endpoint()))
	return l
}

func (l link) await() dataplane.Completion {
	var done [1]dataplane.Completion
	for deadline := time.Now().Add(10 * time.Second); must(l.cq.Poll(done[:])) == 0; {
		if time.Now().After(deadline) {
			log.Fatal("no completion")
		}
	}
	return done[0]
}

// check and must stand for a program's own handling of errors.
func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}
