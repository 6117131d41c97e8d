package dev

import (
	"github.com/mlx5ctl/mlx5ctl/internal/driver"
	"github.com/mlx5ctl/mlx5ctl/pkg/dataplane"
)

// keyed is how WQEs name any kind of memory.
type keyed struct {
	keys driver.KeyReply
	// address is that of the first byte, and 0 for memory that is zero-based.
	address uint64
}

// LKey returns the key for this adapter's own WQEs.
func (k *keyed) LKey() dataplane.LKey { return k.keys.LKey }

// RKey returns the key for a peer's WQEs.
func (k *keyed) RKey() dataplane.RKey { return k.keys.RKey }

// Segment describes length bytes at offset, for this adapter's WQEs.
func (k *keyed) Segment(offset, length int) dataplane.Segment {
	return dataplane.Segment{Addr: k.address + uint64(offset), Length: uint32(length), Key: k.keys.LKey}
}

// Remote describes the byte at offset, for a peer's WQEs.
func (k *keyed) Remote(offset int) dataplane.Remote {
	return dataplane.Remote{Addr: k.address + uint64(offset), Key: k.keys.RKey}
}
