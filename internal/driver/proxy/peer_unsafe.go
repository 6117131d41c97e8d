//go:build linux

package proxy

import (
	"unsafe"

	"golang.org/x/sys/unix"
)

// peerOf asks the kernel who connected. Package unix has no call for SO_PEERGROUPS.
func peerOf(socket int) (Peer, error) {
	credentials, err := unix.GetsockoptUcred(socket, unix.SOL_SOCKET, unix.SO_PEERCRED)
	if err != nil {
		return Peer{}, err
	}
	const gidSize = 4
	groups := make([]uint32, 64)
	for {
		size := uint32(len(groups) * gidSize)
		_, _, errno := unix.Syscall6(unix.SYS_GETSOCKOPT, uintptr(socket), unix.SOL_SOCKET, unix.SO_PEERGROUPS,
			uintptr(unsafe.Pointer(&groups[0])), uintptr(unsafe.Pointer(&size)), 0)
		switch errno {
		case unix.ERANGE: // size is now what it takes
			groups = make([]uint32, size/gidSize)
			continue
		case 0:
			groups = groups[:size/gidSize]
		default:
			groups = nil // only the primary group is known
		}
		return Peer{PID: credentials.Pid, UID: credentials.Uid, groups: append(groups, credentials.Gid)}, nil
	}
}
