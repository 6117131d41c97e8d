//go:build linux

package vfiouser

import (
	"fmt"

	"golang.org/x/sys/unix"
)

type command uint16

const (
	commandVersion     command = 1
	commandDMAMap      command = 2
	commandDMAUnmap    command = 3
	commandDeviceInfo  command = 4
	commandRegionInfo  command = 5
	commandIRQInfo     command = 7
	commandSetIRQs     command = 8
	commandRegionRead  command = 9
	commandRegionWrite command = 10
	commandReset       command = 13
)

// These are from linux/vfio.h.
const (
	deviceCanReset = 1 << 0
	deviceIsPCI    = 1 << 1
	regionCount    = 9
	readWrite      = 1<<0 | 1<<1 // of regions and of DMA mappings
	unmapAll       = 1 << 1

	irqIndexMSIX  = 2
	irqIndexCount = 5
	irqHasEventfd = 1 << 0
	irqSetNone    = 1 << 0
	irqSetEventfd = 1 << 2
	irqSetTrigger = 1 << 5
)

// A handler appends the body of its reply to out.
type handler func(s *Server, m *message, out []byte) ([]byte, unix.Errno)

var handlers = map[command]struct {
	bodySize int
	run      handler
}{
	commandVersion:     {4, (*Server).version},
	commandDMAMap:      {32, (*Server).mapMemory},
	commandDMAUnmap:    {24, (*Server).unmapMemory},
	commandDeviceInfo:  {16, (*Server).deviceInfo},
	commandRegionInfo:  {32, (*Server).regionInfo},
	commandIRQInfo:     {16, (*Server).irqInfo},
	commandSetIRQs:     {20, (*Server).setIRQs},
	commandRegionRead:  {accessSize, (*Server).read},
	commandRegionWrite: {accessSize, (*Server).write},
	commandReset:       {0, (*Server).reset},
}

func (s *Server) handle(m *message, out []byte) ([]byte, unix.Errno) {
	h, known := handlers[m.command]
	switch {
	case !known:
		return nil, unix.ENOTSUP
	case m.flags&flagTypeMask != 0, len(m.body) < h.bodySize:
		return nil, unix.EINVAL
	}
	return h.run(s, m, out)
}

func words(out []byte, values ...uint32) []byte {
	for _, value := range values {
		out = order.AppendUint32(out, value)
	}
	return out
}

func (*Server) version(m *message, out []byte) ([]byte, unix.Errno) {
	if major := order.Uint16(m.body); major != 0 {
		return nil, unix.ENOTSUP
	}
	const capabilities = `{"capabilities":{"max_msg_fds":%d,"max_data_xfer_size":%d}}` + "\x00"
	return fmt.Appendf(words(out, 0), capabilities, maxFiles, maxTransfer), 0
}

func (s *Server) mapMemory(m *message, out []byte) ([]byte, unix.Errno) {
	// ROMs and other devices' registers are announced too; no DMA goes there.
	if len(m.files) != 1 || order.Uint32(m.body[4:])&readWrite != readWrite {
		return out, 0
	}
	offset, address, size := order.Uint64(m.body[8:]), order.Uint64(m.body[16:]), order.Uint64(m.body[24:])
	memory, errno := s.memory.part(m.files[0], offset, size)
	if errno == 0 && s.Bus.Map(address, memory) != nil {
		errno = unix.EEXIST
	}
	return out, errno
}

func (s *Server) unmapMemory(m *message, out []byte) ([]byte, unix.Errno) {
	address, size := order.Uint64(m.body[8:]), order.Uint64(m.body[16:])
	if order.Uint32(m.body[4:])&unmapAll != 0 {
		address, size = 0, ^uint64(0)
	}
	s.Bus.Unmap(address, size)
	return append(out, m.body[:24]...), 0
}

func (*Server) deviceInfo(_ *message, out []byte) ([]byte, unix.Errno) {
	return words(out, 16, deviceCanReset|deviceIsPCI, regionCount, irqIndexCount), 0
}

// regionInfo offers no region for mapping, so that the device sees every store.
func (s *Server) regionInfo(m *message, out []byte) ([]byte, unix.Errno) {
	index := order.Uint32(m.body[8:])
	if index >= regionCount {
		return nil, unix.EINVAL
	}
	var flags uint32
	size := s.Device.Size(Region(index))
	if size > 0 {
		flags = readWrite
	}
	return order.AppendUint64(order.AppendUint64(words(out, 32, flags, index, 0), size), 0), 0
}

func (s *Server) irqInfo(m *message, out []byte) ([]byte, unix.Errno) {
	switch index := order.Uint32(m.body[8:]); {
	case index == irqIndexMSIX:
		return words(out, 16, irqHasEventfd, index, uint32(len(s.Interrupts.files))), 0
	case index < irqIndexCount:
		return words(out, 16, 0, index, 0), 0
	}
	return nil, unix.EINVAL
}

func (s *Server) setIRQs(m *message, out []byte) ([]byte, unix.Errno) {
	flags, index := order.Uint32(m.body[4:]), order.Uint32(m.body[8:])
	start, count := uint64(order.Uint32(m.body[12:])), uint64(order.Uint32(m.body[16:]))
	switch {
	case flags == irqSetTrigger|irqSetNone && count == 0:
		if index == irqIndexMSIX {
			s.Interrupts.disconnect()
		}
		return out, 0
	case flags != irqSetTrigger|irqSetEventfd, index != irqIndexMSIX,
		start+count > uint64(len(s.Interrupts.files)),
		len(m.files) != 0 && uint64(len(m.files)) != count:
		return nil, unix.EINVAL
	}
	for i := range count {
		file := -1
		if len(m.files) != 0 {
			file = m.files[i]
		}
		s.Interrupts.set(int(start+i), file)
	}
	m.files = nil
	return out, 0
}

// accessSize covers the offset, region and count that start a read or a write.
const accessSize = 16

func (s *Server) access(body []byte) (region Region, offset uint64, count int, ok bool) {
	offset, region = order.Uint64(body), Region(order.Uint32(body[8:]))
	length, size := uint64(order.Uint32(body[12:])), s.Device.Size(region)
	return region, offset, int(length), length > 0 && length <= maxTransfer && offset < size && length <= size-offset
}

func (s *Server) read(m *message, out []byte) ([]byte, unix.Errno) {
	region, offset, count, ok := s.access(m.body)
	if !ok {
		return nil, unix.EINVAL
	}
	out = append(append(out, m.body[:accessSize]...), make([]byte, count)...)
	s.Device.Read(region, offset, out[len(out)-count:])
	return out, 0
}

func (s *Server) write(m *message, out []byte) ([]byte, unix.Errno) {
	region, offset, count, ok := s.access(m.body)
	if !ok || count != len(m.body)-accessSize {
		return nil, unix.EINVAL
	}
	s.Device.Write(region, offset, m.body[accessSize:])
	return append(out, m.body[:accessSize]...), 0
}

func (s *Server) reset(_ *message, out []byte) ([]byte, unix.Errno) {
	s.Device.Reset()
	return out, 0
}
