//go:build linux

package vfiouser

import (
	"bytes"
	"io"
	"net"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/mlx5ctl/mlx5ctl/internal/sim/dma"
)

// scratch is a device whose BAR is plain memory.
type scratch struct{ bar [64]byte }

func (s *scratch) Size(region Region) uint64 {
	if region == RegionBAR0 {
		return uint64(len(s.bar))
	}
	return 0
}
func (s *scratch) Read(_ Region, offset uint64, data []byte)  { copy(data, s.bar[offset:][:len(data)]) }
func (s *scratch) Write(_ Region, offset uint64, data []byte) { copy(s.bar[offset:][:len(data)], data) }
func (s *scratch) Reset()                                     { *s = scratch{} }

type client struct {
	t      *testing.T
	conn   *net.UnixConn
	server *Server
	bus    *dma.Space
	ended  chan error
}

func connect(t *testing.T) *client {
	t.Helper()
	pair, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		t.Fatal(err)
	}
	var ends [2]*net.UnixConn
	for i, fd := range pair {
		file := os.NewFile(uintptr(fd), "socket")
		conn, err := net.FileConn(file)
		if err != nil {
			t.Fatal(err)
		}
		file.Close()
		ends[i] = conn.(*net.UnixConn)
	}
	bus := new(dma.Space)
	server := &Server{Lock: new(sync.Mutex), Device: new(scratch), Bus: bus, Interrupts: NewInterrupts(4)}
	c := &client{t, ends[0], server, bus, make(chan error, 1)}
	go func() {
		c.ended <- server.Serve(ends[1])
		ends[1].Close()
		close(c.ended)
	}()
	t.Cleanup(func() {
		c.conn.Close()
		for err := range c.ended {
			t.Log("server:", err)
		}
	})
	if err := c.conn.SetDeadline(time.Now().Add(time.Minute)); err != nil {
		t.Fatal(err)
	}
	return c
}

func frame(cmd command, flags uint32, body []byte) []byte {
	header := order.AppendUint16(order.AppendUint16(nil, 7), uint16(cmd))
	return append(words(header, uint32(headerSize+len(body)), flags, 0), body...)
}

func longs(out []byte, values ...uint64) []byte {
	for _, value := range values {
		out = order.AppendUint64(out, value)
	}
	return out
}

func access(offset uint64, count uint32, data ...byte) []byte {
	return append(words(longs(nil, offset), uint32(RegionBAR0), count), data...)
}

// ask sends a request, checks the reply's errno and returns its body.
func (c *client) ask(want unix.Errno, cmd command, body []byte, files ...int) []byte {
	c.t.Helper()
	var rights []byte
	if len(files) > 0 {
		rights = unix.UnixRights(files...)
	}
	if _, _, err := c.conn.WriteMsgUnix(frame(cmd, 0, body), rights, nil); err != nil {
		c.t.Fatal(err)
	}
	header := make([]byte, headerSize)
	if _, err := io.ReadFull(c.conn, header); err != nil {
		c.t.Fatal(err)
	}
	reply := make([]byte, order.Uint32(header[4:])-headerSize)
	if _, err := io.ReadFull(c.conn, reply); err != nil {
		c.t.Fatal(err)
	}
	errno, failed := unix.Errno(order.Uint32(header[12:])), order.Uint32(header[8:])&flagError != 0
	if errno != want || failed != (want != 0) || order.Uint16(header) != 7 {
		c.t.Fatalf("command %d: reply header % x, want errno %d", cmd, header, want)
	}
	return reply
}

func (c *client) locked(f func()) {
	c.server.Lock.Lock()
	defer c.server.Lock.Unlock()
	f()
}

func TestAccessesStayWithinTheRegion(t *testing.T) {
	c := connect(t)
	if reply := c.ask(0, commandVersion, words(nil, 0)); !strings.Contains(string(reply), `"max_msg_fds":16`) {
		t.Errorf("version reply %q", reply)
	}
	if _, err := c.conn.Write(frame(commandRegionWrite, flagNoReply, access(62, 2, 1, 2))); err != nil {
		t.Fatal(err)
	}
	if got := c.ask(0, commandRegionRead, access(61, 3))[accessSize:]; !bytes.Equal(got, []byte{0, 1, 2}) {
		t.Errorf("read % x", got)
	}
	c.ask(unix.EINVAL, commandRegionRead, access(62, 3))
	c.ask(unix.EINVAL, commandRegionRead, access(^uint64(0), 2))
	c.ask(unix.EINVAL, commandRegionWrite, access(0, 2, 1))
	c.ask(unix.EINVAL, commandRegionWrite, nil)
	c.ask(unix.ENOTSUP, 99, nil)
	c.ask(0, commandReset, nil)
	if got := c.ask(0, commandRegionRead, access(63, 1))[accessSize]; got != 0 {
		t.Errorf("read %d after a reset", got)
	}
}

func TestGuestMemoryIsSharedWhileMapped(t *testing.T) {
	c := connect(t)
	ram, err := os.CreateTemp(t.TempDir(), "ram")
	if err != nil {
		t.Fatal(err)
	}
	defer ram.Close()
	if _, err := ram.WriteAt([]byte("last"), 0x3000-4); err != nil {
		t.Fatal(err)
	}
	file, writable := int(ram.Fd()), words(nil, 32, readWrite)
	c.ask(0, commandDMAMap, longs(writable, 0x1000, 0x10000, 0x2000), file)
	c.ask(unix.EEXIST, commandDMAMap, longs(writable, 0, 0x11000, 0x1000), file)
	c.ask(unix.EINVAL, commandDMAMap, longs(writable, 0x2000, 0x20000, 0x2000), file)
	c.ask(0, commandDMAMap, longs(words(nil, 32, 1), 0, 0x30000, 0x1000), file)
	c.locked(func() {
		if got := c.bus.Chunk(0x12000-4, 8); string(got) != "last" {
			t.Errorf("the window ends with %q", got)
		}
		if c.bus.Chunk(0x30000, 1) != nil {
			t.Error("reached read-only memory")
		}
	})
	c.ask(0, commandDMAUnmap, longs(words(nil, 24, 0), 0x10000, 0x2000))
	c.ask(0, commandDMAMap, longs(writable, 0, 0x11000, 0x1000), file)
	c.conn.Close()
	if err := <-c.ended; err != nil || c.bus.Chunk(0x11000, 1) != nil {
		t.Errorf("memory outlives the client, or Serve failed: %v", err)
	}
}

func TestInterruptsReachTheirEventfd(t *testing.T) {
	c := connect(t)
	event, err := unix.Eventfd(0, unix.EFD_CLOEXEC|unix.EFD_NONBLOCK)
	if err != nil {
		t.Fatal(err)
	}
	defer unix.Close(event)
	raiseAll := func() {
		for vector := range 6 {
			c.server.Interrupts.Raise(vector)
		}
	}
	c.ask(unix.EINVAL, commandSetIRQs, words(nil, 20, irqSetTrigger|irqSetEventfd, irqIndexMSIX, 4, 1), event)
	c.ask(0, commandSetIRQs, words(nil, 20, irqSetTrigger|irqSetEventfd, irqIndexMSIX, 3, 1), event)
	c.locked(raiseAll)
	c.ask(0, commandSetIRQs, words(nil, 20, irqSetTrigger|irqSetNone, irqIndexMSIX, 0, 0))
	c.locked(raiseAll)
	count := make([]byte, 8)
	if _, err := unix.Read(event, count); err != nil || order.Uint64(count) != 1 {
		t.Errorf("%d interrupts, want 1 (%v)", order.Uint64(count), err)
	}
}

func TestOversizedMessageEndsTheSession(t *testing.T) {
	c := connect(t)
	if _, err := c.conn.Write(words(nil, 0, maxMessage+1, 0, 0)); err != nil {
		t.Fatal(err)
	}
	if err := <-c.ended; err == nil || !strings.Contains(err.Error(), "outside") {
		t.Errorf("Serve = %v", err)
	}
}

// FuzzServe holds that any stream of bytes is answered with whole replies, and
// that the server ends when the stream does.
func FuzzServe(f *testing.F) {
	for cmd, h := range handlers {
		f.Add(frame(cmd, 0, make([]byte, h.bodySize)))
	}
	f.Add(append(frame(commandRegionWrite, 0, access(1, 1, 9)), frame(commandRegionRead, 0, access(0, 8))...))
	f.Fuzz(func(t *testing.T, stream []byte) {
		c := connect(t)
		go func() {
			// The server may hang up first.
			_, _ = c.conn.Write(stream)
			_ = c.conn.CloseWrite()
		}()
		replies, err := io.ReadAll(c.conn)
		if os.IsTimeout(err) {
			t.Fatal("the server hangs")
		}
		for err == nil && len(replies) > 0 {
			if len(replies) < headerSize || int(order.Uint32(replies[4:])) > len(replies) || order.Uint32(replies[8:])&flagReply == 0 {
				t.Fatalf("broken reply % x", replies)
			}
			replies = replies[max(headerSize, order.Uint32(replies[4:])):]
		}
	})
}
