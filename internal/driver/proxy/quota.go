//go:build linux

package proxy

import (
	"os"

	"github.com/mlx5ctl/mlx5ctl/internal/driver"
)

const (
	maxContexts = 64
	// maxUARPages keeps one client from taking the adapter's whole BAR.
	maxUARPages = 256
	// maxMappings, for all clients together, stays clear of Linux's default
	// vm.max_map_count, at which the daemon's own runtime would fail.
	maxMappings = 48 << 10
)

// A cost is what an object counts for.
type cost struct {
	objects, contexts, uarPages, mappings int
	allocated, registered                 int // bytes
}

func (c *cost) add(other cost, sign int) {
	c.objects += sign * other.objects
	c.contexts += sign * other.contexts
	c.uarPages += sign * other.uarPages
	c.mappings += sign * other.mappings
	c.allocated += sign * other.allocated
	c.registered += sign * other.registered
}

// pinnedBy returns the bytes that a vetted request has the kernel pin. It pins whole
// pages, and counts a page against the daemon's limit once for each object on it.
func pinnedBy(request any) int {
	var span driver.Span
	switch r := request.(type) {
	case driver.MRRequest:
		span = r.Span
	case driver.CQRequest:
		span = r.Ring
	case driver.SRQRequest:
		span = r.Ring
	case driver.QPRequest:
		span = r.Ring
	}
	page := os.Getpagesize()
	return (span.Offset&(page-1) + span.Length + page - 1) &^ (page - 1)
}

// A quota counts what one client holds.
type quota struct {
	daemon *Daemon
	used   cost
}

func (q *quota) charge(c cost) error {
	limits := q.daemon.options
	switch {
	case c.allocated > limits.MaxMemory-q.used.allocated:
		return overMemory("allocate", c.allocated, q.used.allocated, limits.MaxMemory)
	case c.registered > limits.MaxMemory-q.used.registered:
		return overMemory("register", c.registered, q.used.registered, limits.MaxMemory)
	case q.used.objects+c.objects > limits.MaxObjects:
		return driver.Errorf(driver.CodeExhausted, "the proxy allows a client %d objects", limits.MaxObjects).
			WithHint("use fewer queues, or raise the daemon's --max-objects")
	case q.used.contexts+c.contexts > maxContexts:
		return driver.Errorf(driver.CodeExhausted, "the proxy allows a client %d open contexts", maxContexts).WithHint("close some")
	case q.used.uarPages+c.uarPages > maxUARPages:
		return driver.Errorf(driver.CodeNoUAR, "the proxy allows a client %d UAR pages", maxUARPages).
			WithHint("ask for fewer registers or threads")
	}
	if q.daemon.mappings.Add(int64(c.mappings)) > maxMappings {
		q.daemon.mappings.Add(-int64(c.mappings))
		return driver.Errorf(driver.CodeExhausted, "the proxy's clients hold its limit of %d rings and buffers", maxMappings).
			WithHint("use fewer queues, or try again later")
	}
	q.used.add(c, 1)
	return nil
}

func (q *quota) refund(c cost) {
	q.daemon.mappings.Add(-int64(c.mappings))
	q.used.add(c, -1)
}

func overMemory(verb string, asked, held, limit int) error {
	return driver.Errorf(driver.CodeExhausted, "the proxy allows a client to %s %d bytes; this one has %d and asks for %d more", verb, limit, held, asked).
		WithHint("ask for smaller messages or fewer queues, or raise the daemon's --max-memory")
}
