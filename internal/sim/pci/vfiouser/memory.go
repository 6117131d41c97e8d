//go:build linux

package vfiouser

import "golang.org/x/sys/unix"

const maxMemoryFiles = 64

// A Bus is told where the guest's RAM lies.
type Bus interface {
	Map(address uint64, memory []byte) error
	Unmap(address, length uint64)
}

// memoryFiles are the files behind the guest's RAM. Each is mapped whole and
// once, since a client remaps parts of them many times as its guest boots.
type memoryFiles map[fileID][]byte

type fileID struct{ device, inode uint64 }

// part returns size bytes of a file from offset.
func (m memoryFiles) part(file int, offset, size uint64) ([]byte, unix.Errno) {
	var stat unix.Stat_t
	if unix.Fstat(file, &stat) != nil {
		return nil, unix.EBADF
	}
	id := fileID{stat.Dev, stat.Ino}
	if m[id] == nil {
		if len(m) == maxMemoryFiles {
			return nil, unix.ENOSPC
		}
		mapping, err := unix.Mmap(file, 0, int(stat.Size), unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED)
		if err != nil {
			return nil, unix.EINVAL
		}
		m[id] = mapping
	}
	if limit := uint64(len(m[id])); offset > limit || size > limit-offset {
		return nil, unix.EINVAL
	}
	return m[id][offset : offset+size], 0
}

func (m memoryFiles) close() {
	for _, mapping := range m {
		_ = unix.Munmap(mapping) // fails only for what is not a mapping
	}
}
