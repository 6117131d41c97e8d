// Package logtext finds messages in logs as people paste them: it skips quickly
// what cannot matter, undoes escapes and quoting, and matches patterns across
// wrapped lines.
package logtext

import (
	"bytes"
	"encoding/binary"
	"slices"
)

const (
	gramSize  = 4
	hashBits  = 15
	lowerCase = 0x20202020

	// MinPhrase is the length from which a phrase is sure to be sampled.
	MinPhrase = 2*gramSize - 1

	maxFiller = 24 // bytes that may lie between two letters of a phrase
	zeroPairs = 12 // in a run that counts as part of a hex dump
)

// zeroRuns are the ways in which hex dumps write a row of zeros.
var zeroRuns = []string{"00000000", "00 00 00", "00,00,00", "00, 00, 00,", "0x00 0x00", "0x00\t0x00", "0x00,0x00", "0x00, 0x00,"}

// A Sieve finds the places in a log that deserve a close look: its phrases, and
// runs of zeros as in a hex dump. It compares letters alone, in either case, so
// it finds a phrase that is wrapped or spaced oddly, as long as MinPhrase bytes
// of it are intact. It may report a place where there is nothing.
//
// It reads one word in every four bytes, and looks further only if that word
// occurs in a phrase.
type Sieve struct {
	table   [1 << hashBits]uint16 // index into buckets; 0 is empty
	buckets [][]anchor
}

// An anchor is one word of a phrase, with the letters on each side of its start.
type anchor struct {
	gram          uint32
	before, after []byte // both nil for a run of zeros
}

// NewSieve returns a sieve for phrases of at least [MinPhrase] bytes.
func NewSieve(phrases []string) *Sieve {
	s := &Sieve{buckets: make([][]anchor, 1)}
	for _, phrase := range slices.Compact(slices.Sorted(slices.Values(phrases))) {
		for i := range len(phrase) - gramSize + 1 {
			s.add(phrase[i:], anchor{before: letters(phrase[:i]), after: letters(phrase[i:])})
		}
	}
	for _, run := range zeroRuns {
		for i := range len(run) - gramSize + 1 {
			s.add(run[i:], anchor{})
		}
	}
	return s
}

func (s *Sieve) add(text string, a anchor) {
	a.gram = binary.LittleEndian.Uint32([]byte(text)) | lowerCase
	slot := &s.table[hash(a.gram)]
	if *slot == 0 {
		*slot = uint16(len(s.buckets))
		s.buckets = append(s.buckets, nil)
	}
	if a.after == nil && slices.ContainsFunc(s.buckets[*slot], func(b anchor) bool { return b.gram == a.gram && b.after == nil }) {
		return
	}
	s.buckets[*slot] = append(s.buckets[*slot], a)
}

func hash(gram uint32) uint32 { return gram * 0x9e3779b1 >> (32 - hashBits) }

func letters(text string) []byte {
	kept := []byte{}
	for _, c := range []byte(text) {
		if IsLetter(c) {
			kept = append(kept, c|0x20)
		}
	}
	return kept
}

// Find returns a position within the first find in text[from:], or -1.
func (s *Sieve) Find(text []byte, from int) int {
	for i := from; i+gramSize <= len(text); i += gramSize {
		gram := binary.LittleEndian.Uint32(text[i:]) | lowerCase
		if slot := s.table[hash(gram)]; slot != 0 && confirm(s.buckets[slot], gram, text, i) {
			return i
		}
	}
	return -1
}

func confirm(anchors []anchor, gram uint32, text []byte, at int) bool {
	for i := range anchors {
		switch a := &anchors[i]; {
		case a.gram != gram:
		case a.after == nil:
			if countZeroPairs(text, at, 1)+countZeroPairs(text, at-1, -1) >= zeroPairs {
				return true
			}
		case spells(text, at, 1, a.after) && spells(text, at-1, -1, a.before):
			return true
		}
	}
	return false
}

// spells reports whether the letters of text, read from at in the direction of
// step, are those wanted. An escape holds letters of its own, so one that
// interrupts gets the benefit of the doubt.
func spells(text []byte, at, step int, want []byte) bool {
	for n := range want {
		if step < 0 {
			n = len(want) - 1 - n
		}
		filler := 0
		for ; uint(at) < uint(len(text)) && !IsLetter(text[at]) && filler < maxFiller; at += step {
			filler++
		}
		if uint(at) >= uint(len(text)) {
			return false
		}
		if text[at]|0x20 != want[n] {
			return inEscape(text, at)
		}
		at += step
	}
	return true
}

// inEscape reports whether the letter at text[at] ends a colour code, or is part
// of an escape of JSON or quoted-printable.
func inEscape(text []byte, at int) bool {
	switch text[at] {
	case 'm', 'K':
		return bytes.HasSuffix(bytes.TrimRight(text[max(0, at-12):at], "0123456789;"), []byte("\x1b["))
	case 'n', 'r', 't', 'u':
		return at > 0 && text[at-1] == '\\'
	case 'A', 'C', 'D':
		return at > 1 && (text[at-1] == '=' || text[at-2] == '=')
	}
	return false
}

// countZeroPairs counts "00" from at in the direction of step, over the separators of hex dumps.
func countZeroPairs(text []byte, at, step int) int {
	pairs, half := 0, false
	for end := at + step*16*zeroPairs; at != end && uint(at) < uint(len(text)) && pairs < zeroPairs; at += step {
		switch c := text[at]; {
		case c == '0':
			if half {
				pairs++
			}
			half = !half
		case c <= ' ' || c == ',' || c|0x20 == 'x' || c == '>' || c == '=' || c >= 0x80:
			half = false
		default:
			return pairs
		}
	}
	return pairs
}

// IsLetter reports whether c is an ASCII letter.
func IsLetter(c byte) bool { return (c|0x20)-'a' < 26 }

// IsDigit reports whether c is a decimal digit.
func IsDigit(c byte) bool { return c-'0' < 10 }

// IsHex reports whether c is a hexadecimal digit.
func IsHex(c byte) bool { return IsDigit(c) || (c|0x20)-'a' < 6 }

// IsWord reports whether c can be part of a C identifier.
func IsWord(c byte) bool { return IsLetter(c) || IsDigit(c) || c == '_' }

// At returns text[i], or a line break if that is out of range.
func At(text []byte, i int) byte {
	if uint(i) < uint(len(text)) {
		return text[i]
	}
	return '\n'
}
