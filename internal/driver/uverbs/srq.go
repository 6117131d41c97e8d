//go:build linux

package uverbs

import (
	"fmt"

	"github.com/mlx5ctl/mlx5ctl/internal/driver"
	"github.com/mlx5ctl/mlx5ctl/internal/driver/devx"
	"github.com/mlx5ctl/mlx5ctl/internal/driver/hostmem"
	"github.com/mlx5ctl/mlx5ctl/internal/driver/uverbs/abi"
)

type sharedQueue struct {
	queue
	xrq bool
}

func (srq *sharedQueue) destroy(d *device) error {
	return d.destroyQueue(&srq.queue, "a shared receive queue", abi.ObjectSRQ, abi.MethodSRQDestroy,
		abi.AttrDestroySRQHandle, out(abi.AttrDestroySRQResp, new(abi.DestroySRQResp)))
}

func (d *device) CreateSRQ(request driver.SRQRequest) (driver.SRQReply, error) {
	return locked(d, d.createSRQ, request)
}

func (d *device) createSRQ(request driver.SRQRequest) (reply driver.SRQReply, err error) {
	memory, err := d.findQueue(request.Ring, request.Record, request.Entries*request.Stride)
	if err != nil {
		return reply, err
	}
	pd, err := driver.Lookup[*protectionDomain](&d.table, request.PD)
	if err != nil {
		return reply, err
	}
	srq := &sharedQueue{xrq: request.Strides > 0}
	if request.Objects == driver.DevX {
		srq.queue, err = d.createDevXSRQ(request, memory, pd)
	} else {
		srq.queue, err = d.createVerbsSRQ(request, memory, pd)
	}
	if err != nil {
		return reply, err
	}
	handle := d.table.Add(srq, driver.Handle(request.Ring.Memory), driver.Handle(request.Record.Memory),
		driver.Handle(request.PD), driver.Handle(request.CQ))
	return driver.SRQReply{Handle: driver.SRQ(handle), Number: srq.number}, nil
}

func (d *device) createVerbsSRQ(request driver.SRQRequest, memory queueMemory, pd *protectionDomain) (queue, error) {
	const segmentSize = 16
	if request.Cyclic || request.Strides > 0 {
		return queue{}, driver.Errorf(driver.CodeInvalid, "a verbs shared receive queue is always a list without strides")
	}
	// The kernel is not told the stride, but works out the smallest that holds a
	// link and MaxSGE segments, and never less than two segments.
	if need := (1 + max(request.MaxSGE, 1)) * segmentSize; need > request.Stride || need <= request.Stride/2 {
		return queue{}, driver.Errorf(driver.CodeInvalid, "a verbs shared receive queue with %d scatter entries cannot have WQEs of %d bytes",
			request.MaxSGE, request.Stride)
	}
	q := queue{token: d.numbers.issue()}
	var mlx5 abi.MLX5CreateSRQResp
	err := d.node.call(abi.ObjectSRQ, abi.MethodSRQCreate,
		created(abi.AttrCreateSRQHandle, &q.handle),
		ref(abi.AttrCreateSRQPDHandle, pd.handle),
		in(abi.AttrCreateSRQType, uint64(abi.SRQTypeBasic)),
		in(abi.AttrCreateSRQUserHandle, q.token),
		// The kernel adds one and rounds up to a power of two.
		in(abi.AttrCreateSRQMaxWR, uint32(request.Entries-1)),
		in(abi.AttrCreateSRQMaxSGE, uint32(request.MaxSGE)),
		in(abi.AttrCreateSRQLimit, uint32(0)),
		out(abi.AttrCreateSRQRespMaxWR, new(uint32)),
		out(abi.AttrCreateSRQRespMaxSGE, new(uint32)),
		in(abi.AttrUHWIn, abi.MLX5CreateSRQ{
			BufAddr: hostmem.Address(memory.ring),
			DBAddr:  hostmem.Address(memory.record),
			UIDX:    abi.NoUserIndex,
		}),
		out(abi.AttrUHWOut, &mlx5))
	if err != nil {
		return q, d.failPin(fmt.Sprintf("create a shared receive queue of %d entries", request.Entries), err, memory.ring, memory.record)
	}
	q.number = mlx5.SRQN
	d.numbers.set(q.token, q.number)
	return q, nil
}

func (d *device) createDevXSRQ(request driver.SRQRequest, memory queueMemory, pd *protectionDomain) (queue, error) {
	srq, events := devx.SRQ{PD: pd.number}, rmpEvents
	if request.Strides > 0 {
		cq, err := driver.Lookup[*completionQueue](&d.table, request.CQ)
		if err != nil {
			return queue{}, err
		}
		srq.CQN, events = cq.number, xrqEvents
	}
	return d.createDevXQueue("a shared receive queue", memory, events, func(place devx.Queue) devx.Command {
		srq.Queue = place
		return devx.CreateSRQ(request, srq)
	})
}
