//go:build linux

package proxy

import (
	"context"
	"encoding/json"
	"errors"
	"io/fs"
	"net"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/mlx5ctl/mlx5ctl/internal/driver"
)

// cancelPatience is how long the daemon has to end a wait that was cancelled.
const cancelPatience = 5 * time.Second

// client is a host whose adapters a daemon holds.
type client struct {
	socket    string
	wire      wire
	simulated bool

	// lost is closed when the connection is over, and cause then says why.
	lost  chan struct{}
	cause error

	mu      sync.Mutex
	lastID  uint64
	pending map[uint64]chan<- answer
}

type answer struct {
	reply
	file int
}

// Dial connects to the daemon at socket.
func Dial(socket string) (driver.Host, error) {
	conn, err := Connect(socket)
	if err != nil {
		return nil, err
	}
	return newClient(socket, conn)
}

func newClient(socket string, conn *net.UnixConn) (driver.Host, error) {
	c := &client{socket: socket, wire: wire{conn: conn}, lost: make(chan struct{}), pending: map[uint64]chan<- answer{}}
	go c.dispatch()
	welcome, err := call(c, 0, greet, hello{Version: protocolVersion})
	if err != nil {
		return nil, errors.Join(err, c.Close())
	}
	c.simulated = welcome.Simulated
	return c, nil
}

func (c *client) Sysfs() fs.FS      { return remoteSysfs{c} }
func (c *client) Simulated() bool   { return c.simulated }
func (c *client) Path() driver.Path { return driver.PathProxy }

func (c *client) Open(request driver.OpenRequest) (driver.Device, error) {
	granted, err := call(c, 0, openContext, request)
	if err != nil {
		return nil, err
	}
	return newRemoteDevice(c, granted), nil
}

func (c *client) Close() error {
	c.hangUp()
	return nil
}

func (c *client) hangUp() {
	_ = c.wire.conn.Close() // it may be closed already
	<-c.lost
}

func (c *client) gone() bool {
	select {
	case <-c.lost:
		return true
	default:
		return false
	}
}

// dispatch hands each reply to its caller, until the connection ends.
func (c *client) dispatch() {
	defer close(c.lost)
	rights := make([]byte, unix.CmsgSpace(4))
	for {
		var a answer
		var err error
		if a.file, err = c.wire.receive(&a.reply, maxReplySize, time.Time{}, rights); err != nil {
			c.cause = driver.Errorf(driver.CodeFailed, "lost the proxy daemon at %s", c.socket).
				WithHint("it was stopped or killed, or it dropped this client: see its log, and start it again")
			return
		}
		c.mu.Lock()
		waiting := c.pending[a.ID]
		delete(c.pending, a.ID)
		c.mu.Unlock()
		if waiting != nil {
			waiting <- a
			continue
		}
		closeFile(a.file)
		if a.Error != nil { // the daemon refuses the client as a whole
			c.cause = a.Error
			return
		}
	}
}

// call makes one request and waits for its reply.
func call[In, Out any](c *client, id contextID, m method[In, Out], in In) (Out, error) {
	out, file, err := exchange(c, nil, id, m, in)
	closeFile(file)
	return out, err
}

// await is call for a wait, which lasts until its event or the end of ctx.
func await[In, Event any](ctx context.Context, c *client, id contextID, m method[In, *Event], in In) (event Event, err error) {
	happened, file, err := exchange(c, &waitFor{ctx.Done()}, id, m, in)
	closeFile(file)
	switch {
	case err != nil:
		return event, err
	case happened != nil:
		return *happened, nil
	case ctx.Err() != nil:
		return event, ctx.Err()
	}
	return event, driver.Errorf(driver.CodeClosed, "the proxy daemon at %s ended a wait for events", c.socket)
}

// waitFor marks a request whose reply may take until it is cancelled.
type waitFor struct{ cancelled <-chan struct{} }

// exchange sends a request and returns its reply, with a descriptor that the caller closes.
func exchange[In, Out any](c *client, wait *waitFor, id contextID, m method[In, Out], in In) (out Out, file int, err error) {
	body, err := json.Marshal(in)
	if err != nil {
		return out, noFile, err
	}
	if len(body) > maxRequestSize/2 {
		return out, noFile, driver.Errorf(driver.CodeInvalid, "%s takes %d bytes, and a proxy allows %d", m, len(body), maxRequestSize/2).
			WithHint("use fewer entries")
	}
	answers := make(chan answer, 1)
	c.mu.Lock()
	c.lastID++
	sent := request{ID: c.lastID, Method: string(m), Context: id, Body: body}
	c.pending[sent.ID] = answers
	c.mu.Unlock()
	c.notify(sent)

	a, err := c.answerTo(sent, answers, wait)
	switch {
	case err != nil:
		return out, noFile, err
	case a.Error != nil:
		return out, a.file, a.Error
	}
	if err := json.Unmarshal(a.Body, &out); err != nil {
		return out, a.file, driver.Errorf(driver.CodeFailed, "the proxy daemon's answer to %s makes no sense: %w", m, err)
	}
	return out, a.file, nil
}

// notify sends a request. A failure shows as a lost connection or a missing reply.
func (c *client) notify(r request) { _ = c.wire.send(r, noFile) }

func (c *client) answerTo(sent request, answers <-chan answer, wait *waitFor) (answer, error) {
	var cancelled <-chan struct{}
	var overdue <-chan time.Time
	limit := patience
	if wait != nil {
		cancelled = wait.cancelled
	} else {
		overdue = time.After(limit)
	}
	for {
		select {
		case a := <-answers:
			return a, nil
		case <-cancelled:
			// The reply still comes, and may hold an event that must not be lost.
			c.notify(request{ID: sent.ID, Method: cancelMethod})
			limit = cancelPatience
			cancelled, overdue = nil, time.After(limit)
		case <-overdue:
			c.hangUp()
			return answer{}, driver.Errorf(driver.CodeFailed, "the proxy daemon at %s did not answer within %v", c.socket, limit).
				WithHint("check that it is not stopped or starved of CPU")
		case <-c.lost:
			if len(answers) > 0 {
				return <-answers, nil
			}
			return answer{}, c.cause
		}
	}
}
