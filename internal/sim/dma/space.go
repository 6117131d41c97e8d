// Package dma is the software adapter's only way to memory. An adapter reaches
// what was put into its [Space], whether that is this process's memory, a proxy
// client's or a guest's, and nothing else: a bus address is never a pointer.
package dma

import (
	"fmt"
	"math"
	"slices"
	"sort"
)

// A Space maps bus addresses to memory. The zero value is empty.
type Space struct {
	regions []region // in order of address
	// epoch counts removals, so that a Buffer knows when its window is stale.
	epoch uint64
}

type region struct {
	address uint64
	memory  []byte
}

func (r region) end() uint64 { return r.address + uint64(len(r.memory)) }

// Map makes memory reachable at address. The two must be aligned alike within
// 8 bytes, and the range must be vacant.
func (s *Space) Map(address uint64, memory []byte) error {
	length := uint64(len(memory))
	switch {
	case length == 0 || address > math.MaxUint64-length:
		return fmt.Errorf("cannot map %d bytes at bus address %#x", length, address)
	case (hostAddress(memory)-address)%8 != 0:
		return fmt.Errorf("bus address %#x is not aligned like its memory", address)
	}
	i := s.firstEndingAfter(address)
	if i < len(s.regions) && s.regions[i].address < address+length {
		return fmt.Errorf("%d bytes at bus address %#x overlap an earlier mapping", length, address)
	}
	s.regions = slices.Insert(s.regions, i, region{address, memory})
	return nil
}

// Place maps memory at a vacant bus address and returns it. The address keeps
// the low 48 bits of the memory's own, so page lists may use any page size. The
// same memory may be placed more than once.
func (s *Space) Place(memory []byte) (uint64, error) {
	const layer = 1 << 48
	if len(memory) > 0 {
		for address := layer | hostAddress(memory)%layer; address >= layer; address += layer {
			if s.Map(address, memory) == nil {
				return address, nil
			}
		}
	}
	return 0, fmt.Errorf("no bus address is left for %d bytes", len(memory))
}

// Unmap removes every mapping that overlaps the range. The adapter never
// touches that memory again, even through objects that still name it.
func (s *Space) Unmap(address, length uint64) {
	end := address + min(length, math.MaxUint64-address)
	first := s.firstEndingAfter(address)
	last := first
	for last < len(s.regions) && s.regions[last].address < end {
		last++
	}
	s.regions = slices.Delete(s.regions, first, last)
	s.epoch++
}

// Chunk returns the memory at address: at most limit bytes, fewer where a
// mapping ends, and nil where there is none.
func (s *Space) Chunk(address, limit uint64) []byte {
	r, ok := s.find(address)
	if !ok {
		return nil
	}
	rest := r.memory[address-r.address:]
	return rest[:min(limit, uint64(len(rest)))]
}

// Read fills dst from address and reports whether all of it was mapped.
func (s *Space) Read(address uint64, dst []byte) bool {
	buffer := s.Range(address, uint64(len(dst)))
	return buffer.Read(0, dst)
}

// Write stores src at address and reports whether all of it was mapped.
func (s *Space) Write(address uint64, src []byte) bool {
	buffer := s.Range(address, uint64(len(src)))
	return buffer.Write(0, src)
}

func (s *Space) find(address uint64) (region, bool) {
	i := s.firstEndingAfter(address)
	if i == len(s.regions) || s.regions[i].address > address {
		return region{}, false
	}
	return s.regions[i], true
}

func (s *Space) firstEndingAfter(address uint64) int {
	return sort.Search(len(s.regions), func(i int) bool { return s.regions[i].end() > address })
}
