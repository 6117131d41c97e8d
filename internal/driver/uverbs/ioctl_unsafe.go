//go:build linux

package uverbs

import (
	"encoding/binary"
	"math"
	"runtime"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/mlx5ctl/mlx5ctl/internal/driver/uverbs/abi"
)

// maxAttrs is more than any method here passes.
const maxAttrs = 16

// An attr is one argument or result of a method. It holds its buffer as a real
// pointer; the address becomes an integer only while the buffer is pinned.
type attr struct {
	id      abi.AttrID
	size    int
	data    uint64
	buffer  []byte
	created *uint32
}

// bytesOf views a value that holds no pointers as the bytes that the kernel sees.
func bytesOf[T any](value *T) []byte {
	return unsafe.Slice((*byte)(unsafe.Pointer(value)), unsafe.Sizeof(*value))
}

// in passes a value. Constants and flags are passed as a uint64.
func in[T any](id abi.AttrID, value T) attr { return inBytes(id, bytesOf(&value)) }

func inBytes(id abi.AttrID, value []byte) attr {
	var inline [8]byte
	if len(value) > len(inline) {
		return attr{id: id, size: len(value), buffer: value}
	}
	copy(inline[:], value)
	return attr{id: id, size: len(value), data: binary.NativeEndian.Uint64(inline[:])}
}

// out receives a value, which travels by address however small it is.
func out[T any](id abi.AttrID, value *T) attr { return outBytes(id, bytesOf(value)) }

func outBytes(id abi.AttrID, value []byte) attr {
	return attr{id: id, size: len(value), buffer: value}
}

// ref passes an object by its kernel handle or its descriptor.
func ref(id abi.AttrID, handle uint32) attr { return attr{id: id, data: uint64(handle)} }

// created receives the kernel handle or the descriptor of a new object.
func created(id abi.AttrID, handle *uint32) attr { return attr{id: id, created: handle} }

type request struct {
	header abi.Header
	attrs  [maxAttrs]abi.Attr
}

// encode fills r, which is valid until pinner is unpinned.
func (r *request) encode(pinner *runtime.Pinner, object abi.Object, method abi.Method, attrs []attr) error {
	r.header = abi.Header{
		Length:   uint16(unsafe.Sizeof(r.header) + uintptr(len(attrs))*unsafe.Sizeof(abi.Attr{})),
		Object:   object,
		Method:   method,
		NumAttrs: uint16(len(attrs)),
		Driver:   abi.DriverMLX5,
	}
	for i, a := range attrs {
		if a.size > math.MaxUint16 {
			return unix.E2BIG
		}
		// Without the flag, a kernel silently ignores an attribute that it does not know.
		r.attrs[i] = abi.Attr{ID: a.id, Len: uint16(a.size), Flags: abi.AttrMandatory, Data: a.data}
		if len(a.buffer) > 0 {
			pinner.Pin(&a.buffer[0])
			r.attrs[i].Data = uint64(uintptr(unsafe.Pointer(&a.buffer[0])))
		}
	}
	return nil
}

// A node is an open /dev/infiniband/uverbsN.
type node int

// call runs a method, and fails with a bare errno.
func (n node) call(object abi.Object, method abi.Method, attrs ...attr) error {
	var pinner runtime.Pinner
	defer pinner.Unpin()
	var r request
	if err := r.encode(&pinner, object, method, attrs); err != nil {
		return err
	}
	// The kernel writes new handles into r, which the conversion in the call's
	// own argument list keeps in place.
	if _, _, errno := unix.Syscall(unix.SYS_IOCTL, uintptr(n), abi.Ioctl, uintptr(unsafe.Pointer(&r))); errno != 0 {
		return errno
	}
	for i, a := range attrs {
		if a.created != nil {
			*a.created = uint32(r.attrs[i].Data)
		}
	}
	return nil
}

// invoke runs a command that has no method of its own. The request goes without
// the header that write(2) needs, and the driver's parts go in attributes of their own.
func invoke[Request, Reply any](n node, command abi.Command, request Request, reply *Reply, driverParts ...attr) error {
	return n.call(abi.ObjectDevice, abi.MethodInvokeWrite, append([]attr{
		in(abi.AttrWriteCmd, uint64(command)),
		in(abi.AttrCoreIn, request),
		out(abi.AttrCoreOut, reply),
	}, driverParts...)...)
}
