package driver

import (
	"maps"
	"slices"
)

// A Table issues the handles of one [Device], and knows which objects use
// which. The zero Table is empty. Its owner does the locking.
type Table struct {
	last    Handle
	entries map[Handle]*entry
}

type entry struct {
	object any
	uses   []Handle
	users  int
}

// Add stores an object that keeps others in use; zero handles among them are skipped.
func (t *Table) Add(object any, uses ...Handle) Handle {
	if t.entries == nil {
		t.entries = map[Handle]*entry{}
	}
	added := &entry{object: object}
	for _, handle := range uses {
		if used := t.entries[handle]; used != nil {
			used.users++
			added.uses = append(added.uses, handle)
		}
	}
	t.last++
	t.entries[t.last] = added
	return t.last
}

// Lookup returns the object that a handle names, if it is a T.
func Lookup[T any, H ~uint32](t *Table, handle H) (T, error) {
	if found := t.entries[Handle(handle)]; found != nil {
		if object, ok := found.object.(T); ok {
			return object, nil
		}
	}
	var none T
	return none, Errorf(CodeInvalid, "handle %d names no %T", handle, handle)
}

// Remove passes an object that nothing uses to destroy, and forgets it if that succeeds.
func (t *Table) Remove(handle Handle, destroy func(object any) error) error {
	found := t.entries[handle]
	if found == nil {
		return Errorf(CodeInvalid, "handle %d names no object", handle)
	}
	if found.users > 0 {
		return Errorf(CodeBusy, "the object is still in use by %d more", found.users)
	}
	if err := destroy(found.object); err != nil {
		return err
	}
	for _, used := range found.uses {
		t.entries[used].users--
	}
	delete(t.entries, handle)
	return nil
}

// Handles returns the live handles, newest first: an order in which they can be removed.
func (t *Table) Handles() []Handle {
	handles := slices.Sorted(maps.Keys(t.entries))
	slices.Reverse(handles)
	return handles
}
