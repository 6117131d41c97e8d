package dev_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"time"

	"github.com/mlx5ctl/mlx5ctl/pkg/dataplane"
	"github.com/mlx5ctl/mlx5ctl/pkg/dev"
)

func ExampleDevice_Require() {
	host := must(dev.OpenHost(dev.HostOptions{Sim: &dev.SimOptions{Profile: "cx4-vf"}}))
	defer host.Close()
	device := must(host.Open("sim0", dev.DeviceOptions{}))

	err := device.Require(dev.FeatureBlueFlame)
	fmt.Println(errors.Is(err, dev.ErrNotSupported))
	fmt.Println(err)
	// Output:
	// true
	// sim0 lacks BlueFlame (capability blueflame)
}

// Each posting goroutine takes a register of its own, and so needs no lock.
func ExampleDevice_CreateThreadDomain() {
	host := must(dev.OpenHost(dev.HostOptions{Sim: &dev.SimOptions{}}))
	defer host.Close()
	device := must(host.Open("sim0", dev.DeviceOptions{}))

	for range 2 {
		domain := must(device.CreateThreadDomain(dev.ThreadDomainOptions{}))
		fmt.Printf("%v at %#x\n", domain.MMIO(), domain.Register().Offset)
	}
	// Output:
	// bf at 0x800
	// bf at 0xa00
}

// A goroutine that sleeps until a datagram arrives.
func ExampleChannel_Wait() {
	host := must(dev.OpenHost(dev.HostOptions{Sim: &dev.SimOptions{}}))
	defer host.Close()
	device := must(host.Open("sim0", dev.DeviceOptions{}))
	pd := must(device.AllocPD())
	channel := must(device.CreateChannel(dev.ObjectsAuto))
	cq := must(device.CreateCQ(dev.CQOptions{Channel: channel}))
	buffer := must(pd.Alloc(4096, dev.MROptions{Access: dataplane.LocalWrite}))
	qp := must(pd.CreateQP(dev.QPOptions{Transport: dataplane.UD, SendCQ: cq, Inline: 16}))

	check(qp.Receive.Post(1, buffer.Segment(0, 4096)))
	cq.Arm(false)
	self := must(qp.Destination(qp.Endpoint()))
	check(qp.Send.Post(&dataplane.Request{Op: dataplane.OpSend, Inline: []byte("wake up"), To: self}))

	ctx, cancel := context.WithTimeout(context.Background(), 10*time.Second)
	defer cancel()
	done := make([]dataplane.Completion, 1)
	must(must(channel.Wait(ctx)).Poll(done))
	fmt.Printf("%s\n", buffer.Bytes()[dataplane.HeaderSize:done[0].Length])
	// Output: wake up
}

// A key that gathers the first two bytes of every four.
func ExampleIndirectKey_Layout() {
	host := must(dev.OpenHost(dev.HostOptions{Sim: &dev.SimOptions{}}))
	defer host.Close()
	device := must(host.Open("sim0", dev.DeviceOptions{}))
	pd := must(device.AllocPD())
	cq := must(device.CreateCQ(dev.CQOptions{}))
	mr := must(pd.Alloc(4096, dev.MROptions{Access: dev.AllAccess}))
	qp := must(pd.CreateQP(dev.QPOptions{SendCQ: cq, UMR: true, Inline: 64}))
	check(qp.Connect(qp.Endpoint()))

	copy(mr.Bytes(), "ab..cd..ef..")
	key := must(pd.CreateIndirectKey(2))
	layout := must(key.Layout(dataplane.RemoteRead))
	layout.Pattern, layout.Repeat = []dataplane.Strand{{Addr: mr.Addr(), Key: mr.LKey(), Length: 2, Skip: 2}}, 3
	check(qp.Send.Post(&dataplane.Request{Op: dataplane.OpUMR, Key: layout}))
	check(qp.Send.Post(&dataplane.Request{
		Op: dataplane.OpRead, Flags: dataplane.Signaled,
		Local: []dataplane.Segment{mr.Segment(100, 6)}, Remote: key.Remote(0),
	}))
	done := make([]dataplane.Completion, 1)
	for deadline := time.Now().Add(10 * time.Second); must(cq.Poll(done)) == 0; {
		if time.Now().After(deadline) {
			log.Fatal("the read did not complete")
		}
	}
	fmt.Printf("%s\n", mr.Bytes()[100:106])
	// Output: abcdef
}
