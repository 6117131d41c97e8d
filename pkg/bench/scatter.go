//go:build linux

package bench

import (
	"math/bits"

	"github.com/mlx5ctl/mlx5ctl/pkg/bench/result"
	"github.com/mlx5ctl/mlx5ctl/pkg/dataplane"
)

const (
	// keyEntries is the most that the list or pattern of a key has.
	keyEntries = 4
	// An interleaved key alternates between two strands, leaving a gap after each piece.
	strandPiece, strandGap = 256, 64
	// ksmEntries bounds a KSM key, whose entries are at least a page.
	ksmEntries, ksmLeastPiece = 64, 4096
	// pieceAlignment keeps an atomic's word within one piece.
	pieceAlignment = 8
)

// A scatter is how an indirect key spreads the bytes that it covers over memory:
// in equal pieces, out of order, so that a wrong translation cannot go unnoticed.
// The zero scatter is that of a direct key.
type scatter struct {
	kind          result.KeyKind
	piece, pieces int
}

// newScatter covers at least size bytes.
func newScatter(kind result.KeyKind, size int) scatter {
	s := scatter{kind: kind}
	switch kind {
	case result.KeyList:
		s.piece = roundUp(ceilDivide(size, keyEntries), pieceAlignment)
	case result.KeyKSM:
		s.piece = max(1<<bits.Len(uint(ceilDivide(size, ksmEntries)-1)), ksmLeastPiece)
	case result.KeyInterleaved:
		s.piece = min(roundUp(ceilDivide(size, 2), pieceAlignment), strandPiece)
		s.pieces = roundUp(ceilDivide(size, s.piece), 2)
		return s
	default:
		return scatter{}
	}
	s.pieces = ceilDivide(size, s.piece)
	return s
}

func ceilDivide(n, by int) int { return (n + by - 1) / by }

// backing returns the bytes of memory under the key.
func (s scatter) backing() int {
	if s.kind == result.KeyInterleaved {
		return s.pieces * (s.piece + strandGap)
	}
	return s.pieces * s.piece
}

// place returns where in that memory a piece lies.
func (s scatter) place(piece int) int {
	if s.kind == result.KeyInterleaved {
		return piece%2*(s.backing()/2) + piece/2*(s.piece+strandGap)
	}
	return (s.pieces - 1 - piece) * s.piece
}

// describe gives layout the list or pattern that spreads a key over the memory from start on.
func (s scatter) describe(layout *dataplane.KeyLayout, start dataplane.Segment) {
	layout.List, layout.Pattern = layout.List[:0], layout.Pattern[:0]
	if s.kind == result.KeyInterleaved {
		for strand := range 2 {
			layout.Pattern = append(layout.Pattern,
				dataplane.Strand{Addr: start.Addr + uint64(s.place(strand)), Key: start.Key, Length: uint16(s.piece), Skip: strandGap})
		}
		layout.Repeat = uint32(s.pieces / 2)
		return
	}
	for piece := range s.pieces {
		layout.List = append(layout.List, dataplane.Segment{Addr: start.Addr + uint64(s.place(piece)), Length: uint32(s.piece), Key: start.Key})
	}
}
