package dma

import "encoding/binary"

// PageEntrySize is the size of one big-endian address in a page list.
const PageEntrySize = 8

// A Buffer is a run of bytes laid over pages of a [Space]. It remembers the
// last stretch that it resolved, so repeated access costs no search. The zero
// value is empty.
type Buffer struct {
	window      []byte // the buffer's bytes from windowStart on
	windowStart uint64
	epoch       uint64
	space       *Space

	pages     []byte // nil when the buffer is contiguous on the bus
	pageShift uint
	start     uint64 // the offset into the pages, or else the bus address
	length    uint64
}

// Range returns the buffer of length bytes at a bus address.
func (s *Space) Range(address, length uint64) Buffer {
	return Buffer{space: s, start: address, length: length}
}

// Pages returns the buffer that a list of pages makes. It keeps the list, and
// ignores the low byte of each entry, which holds flags.
func (s *Space) Pages(list []byte, pageShift uint) Buffer {
	count := uint64(len(list) / PageEntrySize)
	if count == 0 || pageShift >= 64 || count<<pageShift>>pageShift != count {
		return Buffer{}
	}
	b := Buffer{space: s, pages: list, pageShift: pageShift, length: count << pageShift}
	for i := uint64(1); i < count; i++ {
		if b.page(i) != b.page(0)+i<<pageShift {
			return b
		}
	}
	return s.Range(b.page(0), b.length)
}

func (b *Buffer) page(i uint64) uint64 {
	return binary.BigEndian.Uint64(b.pages[i*PageEntrySize:]) &^ 0xff
}

// Len returns the buffer's size in bytes.
func (b *Buffer) Len() uint64 { return b.length }

// Slice returns part of the buffer, and whether the buffer holds all of it.
func (b *Buffer) Slice(offset, length uint64) (Buffer, bool) {
	if offset > b.length || length > b.length-offset {
		return Buffer{}, false
	}
	return Buffer{space: b.space, pages: b.pages, pageShift: b.pageShift, start: b.start + offset, length: length}, true
}

// Chunk returns the bytes at offset: at most limit, fewer where they stop being
// contiguous, and nil if they are outside the buffer or not mapped.
func (b *Buffer) Chunk(offset, limit uint64) []byte {
	if offset-b.windowStart >= uint64(len(b.window)) || b.epoch != b.space.epoch {
		if !b.moveWindow(offset) {
			return nil
		}
	}
	rest := b.window[offset-b.windowStart:]
	return rest[:min(limit, uint64(len(rest)))]
}

// Cached returns n bytes at offset if the stretch that was last resolved holds
// them all, else nil. It is the cheap first try before [Buffer.Chunk].
func (b *Buffer) Cached(offset, n uint64) []byte {
	at := offset - b.windowStart
	if at < uint64(len(b.window)) && n <= uint64(len(b.window))-at && b.epoch == b.space.epoch {
		return b.window[at : at+n]
	}
	return nil
}

func (b *Buffer) moveWindow(offset uint64) bool {
	b.window = nil
	if offset >= b.length {
		return false
	}
	address, before, after := b.start+offset, offset, b.length-offset
	if b.pages != nil {
		pageSize := uint64(1) << b.pageShift
		inPage := address % pageSize
		address = b.page(address>>b.pageShift) + inPage
		before, after = min(before, inPage), min(after, pageSize-inPage)
	}
	r, ok := b.space.find(address)
	if !ok {
		return false
	}
	at := address - r.address
	before, after = min(before, at), min(after, r.end()-address)
	b.window, b.windowStart, b.epoch = r.memory[at-before:at+after], offset-before, b.space.epoch
	return true
}

// Read fills dst from offset and reports whether it could.
func (b *Buffer) Read(offset uint64, dst []byte) bool {
	for len(dst) > 0 {
		n := copy(dst, b.Chunk(offset, uint64(len(dst))))
		if n == 0 {
			return false
		}
		dst, offset = dst[n:], offset+uint64(n)
	}
	return true
}

// Write stores src at offset and reports whether it could.
func (b *Buffer) Write(offset uint64, src []byte) bool {
	for len(src) > 0 {
		n := copy(b.Chunk(offset, uint64(len(src))), src)
		if n == 0 {
			return false
		}
		src, offset = src[n:], offset+uint64(n)
	}
	return true
}
