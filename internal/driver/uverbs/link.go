//go:build linux

package uverbs

import (
	"os"
	"slices"

	"github.com/mlx5ctl/mlx5ctl/internal/driver"
	"github.com/mlx5ctl/mlx5ctl/internal/driver/devx"
	"github.com/mlx5ctl/mlx5ctl/internal/driver/uverbs/abi"
)

// link returns what a DevX object must be told of its port, which the kernel
// would have filled in for a verbs object.
func (d *device) link(port uint8) (devx.Link, error) {
	if link, known := d.links[port]; known {
		return link, nil
	}
	reply, err := d.queryPortAttr(port)
	if err != nil {
		return devx.Link{}, err
	}
	query, err := d.queryTrialQP(port)
	if err != nil {
		return devx.Link{}, err
	}
	link := devx.LinkOf(query)
	link.Ethernet = reply.LegacyResp.LinkLayer == abi.LinkLayerEthernet
	d.links[port] = link
	return link, nil
}

// nextBondPort has the next queue pair on a known link leave by another port of its bond.
func (d *device) nextBondPort(port uint8) {
	if link := d.links[port]; link.BondTurn != 0 {
		link.BondTurn++
		d.links[port] = link
	}
}

// queryTrialQP makes a verbs queue pair, queries it and throws it away. Only so
// does the kernel reveal a port's counter set, and whether it spreads a bond's traffic.
func (d *device) queryTrialQP(port uint8) (query devx.Command, err error) {
	var made []driver.Handle
	defer func() {
		for _, handle := range slices.Backward(made) {
			_ = d.destroy(handle) // What stays goes with the context.
		}
	}()
	page := os.Getpagesize()
	memory, err := d.allocMemory(driver.MemoryRequest{Size: 3 * page, Node: driver.AnyNode})
	if err != nil {
		return query, err
	}
	made = append(made, driver.Handle(memory.Handle))
	span := func(offset, length int) driver.Span {
		return driver.Span{Memory: memory.Handle, Offset: offset, Length: length}
	}
	uar, err := d.allocUAR(driver.UARDoorbell)
	if err != nil {
		return query, err
	}
	made = append(made, driver.Handle(uar.Handle))
	pd, err := d.allocPD(struct{}{})
	if err != nil {
		return query, err
	}
	made = append(made, driver.Handle(pd))
	cq, err := d.createCQ(driver.CQRequest{Ring: span(0, page), Record: span(2*page, 64), Entries: 2, EntrySize: 64, UAR: uar.Handle})
	if err != nil {
		return query, err
	}
	made = append(made, driver.Handle(cq.Handle))
	reply, err := d.createQP(driver.QPRequest{
		PD: pd, SendCQ: cq.Handle, RecvCQ: cq.Handle, Ring: span(page, page), Record: span(2*page+64, 64),
		Register: driver.Register{Page: uar.Handle}, SendBlocks: 1, MaxSendWQEs: 1,
	})
	if err != nil {
		return query, err
	}
	made = append(made, driver.Handle(reply.Handle))

	qp, err := driver.Lookup[*queuePair](&d.table, reply.Handle)
	if err != nil {
		return query, err
	}
	toInit := driver.Transition{To: driver.StateInit, Address: driver.Address{Port: port}}
	if _, err := d.modifyVerbsQP(&qp.queue, toInit, stepMasks[driver.RC][driver.StateInit]); err != nil {
		return query, err
	}
	query = devx.QueryQP(qp.number)
	return query, d.queryObject(qp.handle, query)
}
