//go:build linux

package bench

import (
	"github.com/mlx5ctl/mlx5ctl/pkg/bench/result"
	"github.com/mlx5ctl/mlx5ctl/pkg/dataplane"
)

// opcodeOf returns what a Spec's messages are posted as.
func opcodeOf(spec result.Spec) dataplane.Op {
	swaps := spec.AtomicType == result.AtomicCompareSwap || spec.AtomicType == result.AtomicMaskedCompareSwap
	switch {
	case spec.Op == result.OpSend && spec.Immediate:
		return dataplane.OpSendImm
	case spec.Op == result.OpSend:
		return dataplane.OpSend
	case spec.Op == result.OpWrite && spec.Immediate:
		return dataplane.OpWriteImm
	case spec.Op == result.OpWrite:
		return dataplane.OpWrite
	case spec.Op != result.OpAtomic:
		return dataplane.OpRead // which is also how a UMR is verified
	case needsMaskedAtomics(spec) && swaps:
		return dataplane.OpMaskedCompareSwap
	case needsMaskedAtomics(spec):
		return dataplane.OpMaskedFetchAdd
	case swaps:
		return dataplane.OpCompareSwap
	}
	return dataplane.OpFetchAdd
}

// needsMaskedAtomics also holds for any 4-byte atomic, as only the masked operations have that size.
func needsMaskedAtomics(spec result.Spec) bool {
	return spec.Op == result.OpAtomic &&
		(spec.SizeBytes == 4 || spec.AtomicType == result.AtomicMaskedFetchAdd || spec.AtomicType == result.AtomicMaskedCompareSwap)
}

// request describes the message that uses one of a flow's slots. local has room for one segment.
func (t *thread) request(f *flow, slot int, local []dataplane.Segment) dataplane.Request {
	offset, size := slot*t.layout.stride, t.spec.SizeBytes
	r := dataplane.Request{Op: t.opcode, Remote: f.remote, To: f.to}
	if !t.spec.PingPong() {
		r.Remote.Addr += uint64(offset)
	}
	if t.spec.Op == result.OpAtomic {
		r.Atomic = plainOperands(t.opcode)
	}
	if t.spec.Inlined() {
		r.Inline = t.source.bytes[f.source+offset:][:size]
	} else {
		local[0] = t.source.segment(f.source+offset, size)
		r.Local = local
	}
	return r
}

// add writes the requests of one message to the ring. Under --verify it gives the
// message its content, or spoils the place where content is to arrive.
func (l *lane) add(message uint64, flags dataplane.Flags, id uint64) error {
	t := l.thread
	f, number := l.locate(message)
	slot := int(number % uint64(t.layout.slots))
	offset, size := f.source+slot*t.layout.stride, t.spec.SizeBytes
	if t.spec.Op == result.OpUMR {
		return l.addUMR(f, slot, flags, id)
	}
	r := t.request(f, slot, t.segment[:])
	r.Flags, r.ID, r.Immediate = flags, id, uint32(number)
	switch {
	case !l.verify:
	case t.spec.Op == result.OpAtomic:
		r.Atomic = f.atomic.next(t.spec, f.mine, number)
		t.source.edit(offset, size, &t.scratch, func(data []byte) { f.atomic.spoil(data, number) })
	case t.spec.Op == result.OpRead:
		t.source.edit(offset, size, &t.scratch, func(data []byte) { f.theirs.spoil(data, uint64(slot)) })
	default:
		t.source.edit(offset, size, &t.scratch, func(data []byte) { f.mine.fill(data, number) })
	}
	if t.opcode == dataplane.OpWrite && t.spec.PingPong() {
		*t.source.byteAt(offset + size - 1) = byte(number + 1)
	}
	if !t.layout.readsBack {
		return l.queue.Add(&r)
	}
	r.Flags = 0
	if err := l.queue.Add(&r); err != nil {
		return err
	}
	offset += t.layout.slots * t.layout.stride
	t.source.edit(offset, size, &t.scratch, func(data []byte) { f.mine.spoil(data, number) })
	t.segment[0] = t.source.segment(offset, size)
	r.Op, r.Flags, r.Inline, r.Local = dataplane.OpRead, flags, nil, t.segment[:]
	return l.queue.Add(&r)
}

// addUMR lays a flow's key over one of its slots, and frees the key again. Under
// --verify a read from the other end passes through the key in between.
func (l *lane) addUMR(f *flow, slot int, flags dataplane.Flags, id uint64) error {
	t := l.thread
	view := t.slotView(f, slot)
	view.scatter.describe(&f.key, t.source.segment(view.base, 0))
	if err := l.queue.Add(&dataplane.Request{Op: dataplane.OpUMR, Key: &f.key}); err != nil {
		return err
	}
	if l.verify {
		view.edit(0, t.spec.SizeBytes, &t.scratch, func(data []byte) { f.theirs.spoil(data, uint64(slot)) })
		t.segment[0] = dataplane.Segment{Length: uint32(t.spec.SizeBytes), Key: f.key.Key}
		read := dataplane.Request{Op: dataplane.OpRead, Local: t.segment[:], Remote: f.remote}
		read.Remote.Addr += uint64(slot * t.layout.stride)
		if err := l.queue.Add(&read); err != nil {
			return err
		}
		flags |= dataplane.Fence
	}
	return l.queue.Add(&dataplane.Request{Op: dataplane.OpInvalidate, Key: &f.key, Flags: flags, ID: id})
}

// slotView returns a slot of a umr benchmark as its key shows it.
func (t *thread) slotView(f *flow, slot int) area {
	return area{
		bytes: t.source.bytes, base: f.source + slot*(t.layout.sourceSpan/t.layout.slots),
		scatter: newScatter(t.spec.Key, t.spec.SizeBytes),
	}
}

// confirm checks what the messages that were just retired brought back.
func (l *lane) confirm(count uint64) error {
	t := l.thread
	for message := l.done - count; message < l.done; message++ {
		f, number := l.locate(message)
		slot := int(number % uint64(t.layout.slots))
		offset, size := f.source+slot*t.layout.stride, t.spec.SizeBytes
		var fault *corruptError
		switch t.spec.Op {
		case result.OpSend: // the receiver checks it
		case result.OpWrite:
			fault = f.mine.check(t.source.read(offset+t.layout.slots*t.layout.stride, size, &t.scratch), number, 0)
		case result.OpRead:
			fault = f.theirs.check(t.source.read(offset, size, &t.scratch), uint64(slot), 0)
		case result.OpAtomic:
			fault = f.atomic.check(l.queue.AtomicResult(t.source.read(offset, size, &t.scratch)), number)
		case result.OpUMR:
			view := t.slotView(f, slot)
			fault = f.theirs.check(view.read(0, size, &t.scratch), uint64(slot), 0)
		}
		if fault != nil {
			return fault.in(f, number)
		}
	}
	return nil
}
