//go:build linux

package bench

import (
	"math"

	"github.com/mlx5ctl/mlx5ctl/pkg/bench/result"
	"github.com/mlx5ctl/mlx5ctl/pkg/dataplane"
)

// plainOperands add one, or swap zero for zero, over the whole width.
func plainOperands(op dataplane.Op) dataplane.Atomic {
	if op == dataplane.OpFetchAdd || op == dataplane.OpMaskedFetchAdd {
		return dataplane.Atomic{Value: 1}
	}
	return dataplane.Atomic{Mask: math.MaxUint64, CompareMask: math.MaxUint64}
}

// An atomicModel follows the words that one flow's atomics act on, one to a slot
// and zero at first, so as to know what each operation must return.
type atomicModel struct {
	// value is each word after its last operation, and before is what it was before that.
	value, before []uint64
}

func newAtomicModel(slots int) atomicModel {
	room := roundUp(slots, cacheLine/8) // whole cache lines, which no other thread's share
	return atomicModel{value: make([]uint64, slots, room), before: make([]uint64, slots, room)}
}

func (m *atomicModel) slot(message uint64) int { return int(message % uint64(len(m.value))) }

// next makes up the operands of a message, and applies them. One swap in four is made to fail.
func (m *atomicModel) next(spec result.Spec, p pattern, message uint64) dataplane.Atomic {
	slot := m.slot(message)
	width := uint64(math.MaxUint64) >> (64 - 8*spec.SizeBytes)
	// The high half of a word of the pattern is the better mixed.
	random := func(i int) uint64 { word := p.word(message, i); return (word ^ word>>32) & width }
	old := m.value[slot]
	a := dataplane.Atomic{Value: random(0)}
	switch spec.AtomicType {
	case result.AtomicMaskedFetchAdd:
		a.Mask = random(1) & random(2) & random(3)
		fallthrough
	case result.AtomicFetchAdd:
		m.value[slot] = addFields(old, a.Value, a.Mask) & width
	default:
		a.Mask, a.CompareMask = width, width
		if spec.AtomicType == result.AtomicMaskedCompareSwap {
			a.Mask, a.CompareMask = random(1), random(2)|1
		}
		a.Compare = old&a.CompareMask | random(3)&^a.CompareMask
		if random(4)%4 == 0 {
			a.Compare ^= 1
		} else {
			m.value[slot] = old&^a.Mask | a.Value&a.Mask
		}
	}
	m.before[slot] = old
	return a
}

// addFields adds without carrying out of the bits that are set in tops.
func addFields(a, b, tops uint64) uint64 { return (a&^tops + b&^tops) ^ (a^b)&tops }

// spoil fills the place of a reply with what cannot be that reply, in either byte order.
func (m *atomicModel) spoil(reply []byte, message uint64) {
	for i := range reply {
		reply[i] = ^byte(m.before[m.slot(message)])
	}
}

func (m *atomicModel) check(got, message uint64) *corruptError {
	if want := m.before[m.slot(message)]; got != want {
		return corruptf("the atomic returned %#x and should have returned %#x", got, want)
	}
	return nil
}
