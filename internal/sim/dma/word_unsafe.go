package dma

import (
	"encoding/binary"
	"sync/atomic"
	"unsafe"
)

const wordSize = 4

func hostAddress(memory []byte) uint64 {
	return uint64(uintptr(unsafe.Pointer(unsafe.SliceData(memory))))
}

func word(memory []byte) *uint32 {
	if len(memory) < wordSize || hostAddress(memory)%wordSize != 0 {
		return nil
	}
	return (*uint32)(unsafe.Pointer(unsafe.SliceData(memory)))
}

// LoadWord reads a big-endian word that software publishes, such as a doorbell
// record, ahead of any later read. It fails if the word is unmapped or unaligned.
func (b *Buffer) LoadWord(offset uint64) (uint32, bool) {
	memory := b.Cached(offset, wordSize)
	if memory == nil {
		memory = b.Chunk(offset, wordSize)
	}
	p := word(memory)
	if p == nil {
		return 0, false
	}
	var bytes [wordSize]byte
	binary.NativeEndian.PutUint32(bytes[:], atomic.LoadUint32(p))
	return binary.BigEndian.Uint32(bytes[:]), true
}

// Publish stores a queue entry so that whoever sees its last word, which holds
// the owner bit, also sees the rest and everything stored before.
func (b *Buffer) Publish(offset uint64, entry []byte) bool {
	body := len(entry) - wordSize
	if !b.Write(offset, entry[:body]) {
		return false
	}
	p := word(b.Chunk(offset+uint64(body), wordSize))
	if p == nil {
		return false
	}
	atomic.StoreUint32(p, binary.NativeEndian.Uint32(entry[body:]))
	return true
}

// CopyTailLast copies the end of a message. Programs poll a write's last bytes,
// and a plain copy may store those first.
func CopyTailLast(dst, src []byte) {
	const tail = 8
	head := len(dst) - tail
	if head < 0 {
		copy(dst, src)
		return
	}
	last := [tail]byte(src[head:])
	if head > 0 {
		copy(dst[:head], src)
		Fence()
	}
	*(*[tail]byte)(dst[head:]) = last
}

// Fence keeps earlier stores ahead of later ones.
func Fence() {
	var word atomic.Uint32
	word.Add(1)
}
