package dev

import (
	"os"

	"github.com/mlx5ctl/mlx5ctl/internal/driver"
)

// recordSize gives each doorbell record a cache line of its own, also where
// lines are 128 bytes or are fetched in pairs.
const recordSize = 128

// A place is adapter-reachable memory, by name and by address.
type place struct {
	span  driver.Span
	bytes []byte
}

// recordPool holds doorbell records that are not in use. Its pages stay mapped
// until the device is closed, since the kernel caches them by virtual address.
type recordPool struct{ free []place }

// takeRecord gives o a zeroed doorbell record.
func (o *object) takeRecord() (place, error) {
	d := o.device
	pool := &d.records
	if len(pool.free) == 0 {
		page, err := d.backend.AllocMemory(driver.MemoryRequest{Size: os.Getpagesize(), Node: d.node()})
		if err != nil {
			return place{}, d.failed("allocate doorbell records", err)
		}
		for end := len(page.Bytes); end > 0; end -= recordSize {
			span := driver.Span{Memory: page.Handle, Offset: end - recordSize, Length: recordSize}
			pool.free = append(pool.free, place{span, page.Bytes[span.Offset:end:end]})
		}
	}
	record := pool.free[len(pool.free)-1]
	pool.free = pool.free[:len(pool.free)-1]
	clear(record.bytes)
	o.onClose(func() error {
		pool.free = append(pool.free, record)
		return nil
	})
	return record, nil
}

// takeQueueMemory gives o a ring near the adapter, and a doorbell record.
func (o *object) takeQueueMemory(size int) (ring, record place, err error) {
	d := o.device
	memory, err := d.backend.AllocMemory(driver.MemoryRequest{Size: size, Node: d.node()})
	if err != nil {
		return ring, record, d.failed("allocate the ring of a "+o.kind, err)
	}
	own(o, memory.Handle)
	record, err = o.takeRecord()
	return place{driver.Span{Memory: memory.Handle, Length: size}, memory.Bytes}, record, err
}

// indexPool hands out the user indexes that CQEs carry, keeping them small.
type indexPool struct {
	next uint32
	free []uint32
}

func (o *object) takeUserIndex() uint32 {
	pool := &o.device.userIndexes
	index := pool.next
	if n := len(pool.free); n > 0 {
		index, pool.free = pool.free[n-1], pool.free[:n-1]
	} else {
		pool.next++
	}
	o.onClose(func() error {
		pool.free = append(pool.free, index)
		return nil
	})
	return index
}
