package engine

// quarantine is how many freed numbers rest before one is used again, so that a
// stale key or queue number is caught and does not name its successor.
const quarantine = 64

// A Table gives numbers to objects and finds them again by indexing.
type Table[T any] struct {
	first uint32
	limit int
	slots []*T
	freed []uint32
}

// NewTable returns a table of at most limit objects, numbered from first.
func NewTable[T any](first uint32, limit int) Table[T] {
	return Table[T]{first: first, limit: limit}
}

// Get returns the object with a number, or nil.
func (t *Table[T]) Get(number uint32) *T {
	if i := uint(number - t.first); i < uint(len(t.slots)) {
		return t.slots[i]
	}
	return nil
}

// Add returns the object's new number, or false if the table is full.
func (t *Table[T]) Add(object *T) (uint32, bool) {
	if len(t.slots) < t.limit && len(t.freed) <= quarantine {
		t.slots = append(t.slots, object)
		return t.first + uint32(len(t.slots)-1), true
	}
	if len(t.freed) == 0 {
		return 0, false
	}
	number := t.freed[0]
	t.freed = t.freed[1:]
	t.slots[number-t.first] = object
	return number, true
}

// Remove frees a number, if it is in use.
func (t *Table[T]) Remove(number uint32) {
	if t.Get(number) != nil {
		t.slots[number-t.first] = nil
		t.freed = append(t.freed, number)
	}
}

// Covers reports whether the table could ever give out number.
func (t *Table[T]) Covers(number uint32) bool { return uint(number-t.first) < uint(t.limit) }
