package hostmem

import (
	"unsafe"

	"golang.org/x/sys/unix"
)

// Address returns the virtual address of memory's first byte.
func Address(memory []byte) uint64 {
	return uint64(uintptr(unsafe.Pointer(unsafe.SliceData(memory))))
}

// Prefer asks that untouched pages come from a NUMA node; a negative node asks
// nothing. It is only advice, as containers commonly forbid the call.
func Prefer(memory []byte, node int) {
	const (
		mpolPreferred = 1 // MPOL_PREFERRED
		maxNodes      = 1024
	)
	if node < 0 || node >= maxNodes {
		return
	}
	var mask [maxNodes / 64]uint64
	mask[node/64] = 1 << (node % 64)
	// The kernel reads one bit fewer than it is told.
	_, _, _ = unix.Syscall6(unix.SYS_MBIND, uintptr(unsafe.Pointer(unsafe.SliceData(memory))), uintptr(len(memory)),
		mpolPreferred, uintptr(unsafe.Pointer(&mask)), maxNodes+1, 0)
}
