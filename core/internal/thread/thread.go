// Package thread runs a function with a setting that the driver keeps for each thread: a context, or a capture mode.
// The setting is changed only on a locked thread, and is put back before that is unlocked.
package thread

import "runtime"

// Setting is one kind of a thread's state.
type Setting[T any] struct {
	Set     func(value T) (previous T, err error)
	Restore func(previous T) // a failure does not undo the function's work, so it has no result
}

// Run runs f with the setting at value, and restores it, also if f panics. f does not run if the setting cannot be made.
func (s *Setting[T]) Run(value T, f func() error) error {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	previous, err := s.Set(value)
	if err != nil {
		return err
	}
	defer s.Restore(previous)
	return f()
}
