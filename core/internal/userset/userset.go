// Package userset remembers which streams have used a block. Every operation takes constant time, however many there are.
package userset

import (
	"maps"
	"slices"
)

// few is the size up to which a set is a plain list, and is not worth a sweep.
const few = 8

// Set is a set of users, which its owner guards. The zero value is empty, and so is nil for reading.
type Set[S comparable] struct {
	list    []S // up to few; then all are in index
	index   map[S]struct{}
	sweepAt int
}

// Has reports whether s is a user.
func (u *Set[S]) Has(s S) bool {
	if u == nil {
		return false
	}
	_, indexed := u.index[s]
	return indexed || slices.Contains(u.list, s)
}

// Add adds a user, and reports whether it is new.
func (u *Set[S]) Add(s S) bool {
	switch {
	case u.Has(s):
		return false
	case u.index != nil:
		u.index[s] = struct{}{}
	case len(u.list) < few:
		u.list = append(u.list, s)
	default:
		u.index = map[S]struct{}{s: {}}
		for _, s := range u.list {
			u.index[s] = struct{}{}
		}
		u.list = nil
	}
	return true
}

// Remove removes a user, and reports whether it was one.
func (u *Set[S]) Remove(s S) bool {
	if !u.Has(s) {
		return false
	}
	delete(u.index, s)
	u.list = slices.DeleteFunc(u.list, func(other S) bool { return other == s })
	u.sweepAt = max(u.sweepAt-2, 0)
	return true
}

// AppendTo appends the users to list, in no order.
func (u *Set[S]) AppendTo(list []S) []S {
	if u == nil {
		return list
	}
	return slices.AppendSeq(append(list, u.list...), maps.Keys(u.index))
}

// SweepDue reports, once each time that the set has doubled, that its owner should look for users to remove.
func (u *Set[S]) SweepDue() bool {
	n := len(u.list) + len(u.index)
	if n < max(u.sweepAt, few) {
		return false
	}
	u.sweepAt = 2 * n
	return true
}
