//go:build linux

// Package vfiouser is the device's end of the vfio-user protocol, by which QEMU
// hands a guest's PCI accesses to another process. It knows nothing of mlx5.
//
// The protocol is specified in QEMU's docs/interop/vfio-user.rst. Its integers
// are in the host's byte order.
package vfiouser

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

const (
	headerSize = 16
	// maxTransfer bounds one access to a region, and so a message.
	maxTransfer = 1 << 16
	maxMessage  = maxTransfer + 4096
	maxFiles    = 16
	// replyTimeout bounds the wait for a client that has stopped reading.
	replyTimeout = time.Minute

	flagTypeMask = 0xf
	flagReply    = 0x1
	flagNoReply  = 0x10
	flagError    = 0x20
)

var order = binary.NativeEndian

// A Region is one of a PCI function's address spaces.
type Region uint32

// The regions that a [Device] may have.
const (
	RegionBAR0   Region = 0 // VFIO_PCI_BAR0_REGION_INDEX
	RegionConfig Region = 7 // VFIO_PCI_CONFIG_REGION_INDEX
)

// A Device is a PCI function. Accesses lie within their region.
type Device interface {
	// Size returns 0 for a region that the device lacks.
	Size(Region) uint64
	// Read fills data, which arrives zeroed.
	Read(region Region, offset uint64, data []byte)
	Write(region Region, offset uint64, data []byte)
	Reset()
}

// A Server offers one device to one client.
type Server struct {
	// Lock is held while a request is handled, and guards the fields below.
	Lock       sync.Locker
	Device     Device
	Bus        Bus
	Interrupts *Interrupts

	memory memoryFiles
}

type message struct {
	id      uint16
	command command
	flags   uint32
	body    []byte
	files   []int // a handler that keeps a descriptor takes it out
}

// Serve answers requests until the client hangs up, which is no error. A request
// that makes no sense is refused; only one that cannot be framed ends the session.
// The device is then reset, and loses the guest's memory and interrupts.
func (s *Server) Serve(conn *net.UnixConn) error {
	s.memory = memoryFiles{}
	defer s.detach()
	in := receiver{conn: conn, buffer: make([]byte, maxMessage), control: make([]byte, unix.CmsgSpace(4*maxFiles))}
	reply := make([]byte, 0, maxMessage)
	for {
		request, err := in.next()
		if err == nil {
			reply = s.answer(&request, reply)
		}
		closeAll(request.files)
		if err == nil && request.flags&flagNoReply == 0 {
			err = send(conn, reply)
		}
		switch {
		case errors.Is(err, io.EOF), errors.Is(err, unix.ECONNRESET), errors.Is(err, unix.EPIPE):
			return nil
		case err != nil:
			return err
		}
	}
}

func (s *Server) detach() {
	s.Lock.Lock()
	defer s.Lock.Unlock()
	s.Bus.Unmap(0, ^uint64(0))
	s.memory.close()
	s.Interrupts.disconnect()
	s.Device.Reset()
}

// answer handles a request and builds its reply in buffer.
func (s *Server) answer(request *message, buffer []byte) []byte {
	s.Lock.Lock()
	defer s.Lock.Unlock()

	flags := uint32(flagReply)
	reply, errno := s.handle(request, buffer[:headerSize])
	if errno != 0 {
		reply, flags = buffer[:headerSize], flagReply|flagError
	}
	order.PutUint16(reply, request.id)
	order.PutUint16(reply[2:], uint16(request.command))
	order.PutUint32(reply[4:], uint32(len(reply)))
	order.PutUint32(reply[8:], flags)
	order.PutUint32(reply[12:], uint32(errno))
	return reply
}

func send(conn *net.UnixConn, reply []byte) error {
	if err := conn.SetWriteDeadline(time.Now().Add(replyTimeout)); err != nil {
		return err
	}
	_, err := conn.Write(reply)
	return err
}

// receiver reads messages and the descriptors that come with their first byte.
type receiver struct {
	conn            *net.UnixConn
	buffer, control []byte
}

func (r *receiver) next() (message, error) {
	var m message
	n, controlLength, _, _, err := r.conn.ReadMsgUnix(r.buffer[:headerSize], r.control)
	if err != nil {
		return m, err
	}
	if controlLength > 0 {
		m.files = descriptors(r.control[:controlLength])
	}
	if _, err := io.ReadFull(r.conn, r.buffer[n:headerSize]); err != nil {
		return m, err
	}
	size := order.Uint32(r.buffer[4:])
	if size < headerSize || size > maxMessage {
		return m, fmt.Errorf("a vfio-user message of %d bytes is outside %d to %d", size, headerSize, maxMessage)
	}
	m.id, m.command, m.flags = order.Uint16(r.buffer), command(order.Uint16(r.buffer[2:])), order.Uint32(r.buffer[8:])
	m.body = r.buffer[headerSize:size]
	_, err = io.ReadFull(r.conn, m.body)
	return m, err
}

func descriptors(control []byte) []int {
	// The kernel wrote these messages, so they parse.
	messages, _ := unix.ParseSocketControlMessage(control)
	var files []int
	for i := range messages {
		if some, err := unix.ParseUnixRights(&messages[i]); err == nil {
			files = append(files, some...)
		}
	}
	return files
}

func closeAll(files []int) {
	for _, file := range files {
		if file >= 0 {
			_ = unix.Close(file) // nothing was written that closing could lose
		}
	}
}
