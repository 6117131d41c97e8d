//go:build linux

package proxy

import (
	"errors"

	"github.com/mlx5ctl/mlx5ctl/internal/driver"
	"github.com/mlx5ctl/mlx5ctl/internal/driver/hostmem"
	"github.com/mlx5ctl/mlx5ctl/internal/driver/relay"
	"github.com/mlx5ctl/mlx5ctl/pkg/dataplane"
)

// A lentContext is one context of one client. Its handles mean nothing in any other.
type lentContext struct {
	device *relay.Device
	quota  *quota
	loans  map[driver.Handle]loan
	keys   map[dataplane.LKey]bool
}

// A loan is what the daemon must give back when an object goes.
type loan struct {
	cost   cost
	memory []byte // shared with the client, or nil
	key    dataplane.LKey
}

var contextCost = cost{contexts: 1}

// lend makes an object within the client's quota.
func (c *lentContext) lend(price cost, create func(*loan) (driver.Handle, error)) error {
	price.objects = 1
	if err := c.quota.charge(price); err != nil {
		return err
	}
	l := loan{cost: price}
	handle, err := create(&l)
	if err != nil {
		return errors.Join(fromDaemon(err), c.settle(l))
	}
	c.loans[handle] = l
	return nil
}

// fromDaemon says whose limit it was that a client ran into.
func fromDaemon(err error) error {
	if driver.CodeOf(err) != driver.CodeMemlock {
		return err
	}
	failed := toWire(err)
	failed.Message = "in the proxy daemon: " + failed.Message
	return failed.WithHint("pinned memory counts against the daemon's memlock limit, not this process's: " +
		"give its service LimitMEMLOCK=infinity, or start it after ulimit -l unlimited")
}

func (c *lentContext) settle(l loan) error {
	c.quota.refund(l.cost)
	delete(c.keys, l.key)
	if l.memory == nil {
		return nil
	}
	return hostmem.Free(l.memory)
}

func (c *lentContext) destroy(handle driver.Handle) error {
	if err := c.device.Destroy(handle); err != nil {
		return err
	}
	l := c.loans[handle]
	delete(c.loans, handle)
	return c.settle(l)
}

// close stops the adapter's use of the shared memory before it unmaps any.
func (c *lentContext) close() error {
	err := c.device.Close()
	for _, l := range c.loans {
		err = errors.Join(err, c.settle(l))
	}
	clear(c.loans)
	c.quota.refund(contextCost)
	return err
}
