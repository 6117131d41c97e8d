//go:build linux

package vfiouser

import (
	"slices"

	"golang.org/x/sys/unix"
)

const (
	maxWindows     = 1024
	maxMemoryFiles = 64
)

// Memory is the guest's RAM as a device may reach it. The zero value has none.
type Memory struct {
	windows []window
	// files stay mapped until Close, even when no window is left on them, since
	// a device may still hold slices of them.
	files map[fileID][]byte
}

type fileID struct{ device, inode uint64 }

type window struct {
	address uint64
	bytes   []byte
}

// At returns the guest's memory at a bus address, or nil unless all of it is there.
func (m *Memory) At(address uint64, length int) []byte {
	for _, w := range m.windows {
		offset, size := address-w.address, uint64(len(w.bytes))
		if offset < size && uint64(length) <= size-offset {
			end := offset + uint64(length)
			return w.bytes[offset:end:end]
		}
	}
	return nil
}

// Close unmaps everything. No slice that At returned may be used afterwards.
func (m *Memory) Close() {
	for _, mapping := range m.files {
		_ = unix.Munmap(mapping) // fails only for what is not a mapping
	}
	*m = Memory{}
}

func (m *Memory) add(file int, offset, address, size uint64) unix.Errno {
	if len(m.windows) == maxWindows {
		return unix.ENOSPC
	}
	mapping, errno := m.mapWhole(file)
	if errno != 0 {
		return errno
	}
	if limit := uint64(len(mapping)); size == 0 || offset > limit || size > limit-offset || address+size < address {
		return unix.EINVAL
	}
	if slices.ContainsFunc(m.windows, func(w window) bool { return w.overlaps(address, size) }) {
		return unix.EEXIST
	}
	m.windows = append(m.windows, window{address, mapping[offset : offset+size]})
	// Nearly all DMA goes to the largest.
	slices.SortFunc(m.windows, func(a, b window) int { return len(b.bytes) - len(a.bytes) })
	return 0
}

func (m *Memory) mapWhole(file int) ([]byte, unix.Errno) {
	var stat unix.Stat_t
	if unix.Fstat(file, &stat) != nil {
		return nil, unix.EBADF
	}
	id := fileID{stat.Dev, stat.Ino}
	if mapping, ok := m.files[id]; ok {
		return mapping, 0
	}
	if len(m.files) == maxMemoryFiles {
		return nil, unix.ENOSPC
	}
	mapping, err := unix.Mmap(file, 0, int(stat.Size), unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED)
	if err != nil {
		return nil, unix.EINVAL
	}
	if m.files == nil {
		m.files = map[fileID][]byte{}
	}
	m.files[id] = mapping
	return mapping, 0
}

func (m *Memory) remove(address, size uint64) {
	m.windows = slices.DeleteFunc(m.windows, func(w window) bool { return w.overlaps(address, size) })
}

func (w window) overlaps(address, size uint64) bool {
	return w.address-address < size || address-w.address < uint64(len(w.bytes))
}
