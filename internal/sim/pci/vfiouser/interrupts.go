//go:build linux

package vfiouser

import (
	"slices"

	"golang.org/x/sys/unix"
)

// Interrupts are a device's MSI-X vectors. The client emulates their table and masks.
type Interrupts struct {
	files []int // an eventfd for each vector, or -1
}

// NewInterrupts returns count vectors that lead nowhere yet.
func NewInterrupts(count int) *Interrupts {
	return &Interrupts{files: slices.Repeat([]int{-1}, count)}
}

// Raise interrupts the guest, if it has set the vector up.
func (i *Interrupts) Raise(vector int) {
	if vector < len(i.files) && i.files[vector] >= 0 {
		var one [8]byte
		order.PutUint64(one[:], 1)
		// A full counter means that an interrupt is pending already.
		_, _ = unix.Write(i.files[vector], one[:])
	}
}

func (i *Interrupts) disconnect() {
	for vector := range i.files {
		i.set(vector, -1)
	}
}

func (i *Interrupts) set(vector, file int) {
	closeAll(i.files[vector : vector+1])
	i.files[vector] = file
	if file >= 0 {
		_ = unix.SetNonblock(file, true) // cannot fail on an open descriptor
	}
}
