package dma

import (
	"bytes"
	"encoding/binary"
	"math"
	"testing"

	"pgregory.net/rapid"
)

func TestMapRefusesBadRanges(t *testing.T) {
	var s Space
	memory := make([]byte, 64)
	if err := s.Map(0x1000, memory); err != nil {
		t.Fatal(err)
	}
	for _, address := range []uint64{0x1000, 0x1038, 0xfc8, 0x2001, math.MaxUint64 - 7} {
		if s.Map(address, memory) == nil {
			t.Errorf("mapped at %#x", address)
		}
	}
	if s.Map(0x3000, nil) == nil {
		t.Error("mapped nothing")
	}
}

func TestPlaceTakesTheSameMemoryTwice(t *testing.T) {
	var s Space
	memory := make([]byte, 64)
	first, err1 := s.Place(memory)
	second, err2 := s.Place(memory[3:])
	if err1 != nil || err2 != nil || (second-first)%(1<<48) != 3 {
		t.Fatalf("placed at %#x (%v) and %#x (%v)", first, err1, second, err2)
	}
	s.Unmap(first, 64)
	if s.Write(first, []byte{1}) || !s.Write(second, []byte{2}) || memory[3] != 2 {
		t.Errorf("after unmapping the first, memory = %v", memory[:4])
	}
}

func TestWordsMustBeAligned(t *testing.T) {
	var s Space
	if err := s.Map(0, append(make([]byte, 0, 16), 1, 2, 3, 4, 5, 6, 7, 8)); err != nil {
		t.Fatal(err)
	}
	b := s.Range(0, 16)
	for offset, want := range map[uint64]uint32{4: 0x05060708, 1: 0, 8: 0} {
		if got, ok := b.LoadWord(offset); got != want || ok != (want != 0) {
			t.Errorf("word at %d = %#x, %v", offset, got, ok)
		}
	}
}

// Reads through a page list equal reads of a flat copy, until a page is unmapped.
func TestBuffersMatchAFlatReference(t *testing.T) {
	const shift, size, frames = 8, 1 << 8, 6
	rapid.Check(t, func(t *rapid.T) {
		var s Space
		frame := func(n int) []byte { return bytes.Repeat([]byte{byte(n), byte(n + 100), 7, 9}, size/4) }
		for n := range frames {
			if err := s.Map(uint64(n*size), frame(n)); err != nil {
				t.Fatal(err)
			}
		}
		var list, flat []byte
		order := rapid.SliceOfN(rapid.IntRange(0, frames-1), 1, 5).Draw(t, "pages")
		for _, n := range order {
			list, flat = binary.BigEndian.AppendUint64(list, uint64(n*size|3)), append(flat, frame(n)...)
		}
		pages, start := s.Pages(list, shift), rapid.IntRange(0, len(flat)-1).Draw(t, "start")
		b, _ := pages.Slice(uint64(start), uint64(len(flat)-start))
		gone := map[int]bool{}
		for range 10 {
			if n := rapid.IntRange(0, 4*frames).Draw(t, "unmapped"); n < frames {
				s.Unmap(uint64(n*size+5), 1)
				gone[n] = true
			}
			at, got := rapid.IntRange(start, len(flat)).Draw(t, "at"), make([]byte, rapid.IntRange(1, 2*size).Draw(t, "length"))
			want := at+len(got) <= len(flat)
			for i := at; want && i < at+len(got); i++ {
				want = !gone[order[i/size]]
			}
			if ok := b.Read(uint64(at-start), got); ok != want || ok && !bytes.Equal(got, flat[at:][:len(got)]) {
				t.Fatalf("read = %v, %v; want success: %v", got, ok, want)
			}
		}
	})
}
