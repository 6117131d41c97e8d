package mmio

import (
	"math/bits"
	"sync/atomic"
	"unsafe"
)

// What the assembly knows of a WQE. The package's tests hold these to package prm.
const (
	blockSize   = 64
	blockShift  = 6
	indexOffset = 1
	flagsOffset = 11
)

// A Register is one doorbell register of a UAR page, whose two halves take turns.
// Its users must be serialised, since the turn belongs to the register.
type Register struct {
	page   unsafe.Pointer // nil if soft
	offset uint64         // of the current half
	half   uint64
	soft   *SoftLane
	_      [32]byte // two threads' registers share no cache line
}

// NewRegister returns the register of size bytes at offset in a mapped UAR page.
// Size 0 means an uncached page, which takes doorbells at one place.
func NewRegister(page []byte, offset, size int) *Register {
	_ = page[offset+max(size, 8)-1]
	return &Register{page: unsafe.Pointer(&page[0]), offset: uint64(offset), half: uint64(size / 2)}
}

// NewSoftRegister is [NewRegister] for a register whose stores go to lane.
func NewSoftRegister(lane *SoftLane, offset, size int) *Register {
	return &Register{soft: lane, offset: uint64(offset), half: uint64(size / 2)}
}

// A Sender announces the WQEs of one send ring through a register.
// Positions are free-running counts of 64-byte blocks.
type Sender struct {
	ring     unsafe.Pointer
	mask     uint64 // the ring's size in bytes, less one
	record   *uint32
	register *Register
}

// NewSender binds a ring, whose size is a power of two, to its doorbell record and register.
func NewSender(ring []byte, record *uint32, register *Register) Sender {
	return Sender{ring: unsafe.Pointer(&ring[0]), mask: uint64(len(ring) - 1), record: record, register: register}
}

// Block returns the block at a position.
func (s *Sender) Block(position uint32) *[blockSize]byte {
	return (*[blockSize]byte)(unsafe.Add(s.ring, uint64(position)<<blockShift&s.mask))
}

// Stamp gives count WQEs of the given size, which lie in the ring from head on,
// their index and flags. It returns the position after them.
func (s *Sender) Stamp(head, blocks uint32, count int, flags uint8) uint32 {
	ring, mask := s.ring, s.mask
	for ; count > 0; count-- {
		wqe := unsafe.Add(ring, uint64(head)<<blockShift&mask)
		*(*uint16)(unsafe.Add(wqe, indexOffset)) = bits.ReverseBytes16(uint16(head))
		*(*uint8)(unsafe.Add(wqe, flagsOffset)) = flags
		head += blocks
	}
	return head
}

// Doorbell announces everything before head with the first 8 bytes of the WQE at last.
func (s *Sender) Doorbell(last, head uint32) {
	if s.register.soft != nil {
		s.announceSoftly(last, head, 8)
		return
	}
	doorbell(s, last, head)
}

// BlueFlame stamps count WQEs as [Sender.Stamp] does, and announces each on its
// own by copying it whole to the register. Count is at least 1, and a WQE fits half the register.
func (s *Sender) BlueFlame(head, blocks uint32, count int, flags uint8) {
	if s.register.soft != nil {
		s.blueFlameSoftly(head, blocks, count, flags)
		return
	}
	blueFlame(s, head, blocks, count, flags)
}

func (s *Sender) blueFlameSoftly(head, blocks uint32, count int, flags uint8) {
	for range count {
		next := s.Stamp(head, blocks, 1, flags)
		s.announceSoftly(head, next, int(blocks)*blockSize)
		head = next
	}
}

// announceSoftly gives the lane what the register would get: size bytes of the WQE at position.
func (s *Sender) announceSoftly(position, head uint32, size int) {
	PublishRecord(s.record, head&0xffff)
	ring := unsafe.Slice((*byte)(s.ring), s.mask+1)
	start := int(uint64(position) << blockShift & s.mask)
	end := min(start+size, len(ring))
	r := s.register
	r.soft.Store(int(r.offset), ring[start:end], ring[:start+size-end])
	r.offset ^= r.half
}

//go:noescape
func doorbell(s *Sender, last, head uint32)

//go:noescape
func blueFlame(s *Sender, head, blocks uint32, count int, flags uint8)

// Store writes data, which is 8 bytes or whole blocks, at offset in a mapped UAR
// page, in ascending order between barriers B and C.
func Store(page []byte, offset int, data []byte) {
	_ = page[offset+len(data)-1]
	if len(data) != 8 && len(data)%blockSize != 0 || offset%8 != 0 {
		panic("mmio: a register takes 8 aligned bytes or whole blocks")
	}
	store(&page[offset], &data[0], len(data))
}

//go:noescape
func store(to, from *byte, size int)

// ReadBarrier keeps reads of a completion and its payload after the read of its owner bit.
func ReadBarrier()

// Word returns the aligned 32-bit word at offset in memory that an adapter shares.
func Word(shared []byte, offset int) *uint32 {
	return (*uint32)(unsafe.Pointer((*[4]byte)(shared[offset:])))
}

// LoadByte reads a byte that an adapter may be writing. The compiler would hoist
// a plain read out of a loop, and sync/atomic has no byte load.
func LoadByte(p *byte) byte {
	within := uintptr(unsafe.Pointer(p)) & 3
	return byte(atomic.LoadUint32((*uint32)(unsafe.Add(unsafe.Pointer(p), -within))) >> (8 * within))
}
