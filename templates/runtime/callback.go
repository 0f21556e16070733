package bindings

import (
	"sync"

	"github.com/cudagen/cudagen/templates/ffi"
)

// Callback is a Go function that C can call, for a struct that holds a function pointer and its user data.
// The Register method of each callback type returns one.
type Callback struct {
	Func FuncPtr // the function pointer to give to C
	Data uintptr // the user data to give with it
}

// Release lets the Go function be collected. If C calls it afterwards, nothing runs.
func (c Callback) Release() {
	callbacks.Lock()
	defer callbacks.Unlock()
	delete(callbacks.live, c.Data)
}

// callbacks is the handle table. C holds a key, never a Go pointer, and keys are not used twice.
var callbacks struct {
	sync.Mutex
	last    uintptr
	live    map[uintptr]registration
	handles map[word][]Callback // by the handle that the library gave for unregistering; it may give one out again at once
}

type registration struct {
	fn   any
	once bool
}

// entry is the C entry point of a callback type. A process can make few, so each type has one, made on first use.
type entry struct {
	once sync.Once
	ptr  FuncPtr
}

func entryOf[F any](e *entry, run F) FuncPtr {
	e.once.Do(func() { e.ptr = FuncPtr(ffi.NewEntry(run)) })
	return e.ptr
}

func register[F any](ptr FuncPtr, fn F) Callback {
	callbacks.Lock()
	defer callbacks.Unlock()
	if callbacks.live == nil {
		callbacks.live, callbacks.handles = map[uintptr]registration{}, map[word][]Callback{}
	}
	callbacks.last++
	callbacks.live[callbacks.last] = registration{fn: fn}
	return Callback{Func: ptr, Data: callbacks.last}
}

// releaseOnRun makes c release itself when it is called.
func (c Callback) releaseOnRun() {
	callbacks.Lock()
	defer callbacks.Unlock()
	callbacks.live[c.Data] = registration{fn: callbacks.live[c.Data].fn, once: true}
}

// releaseWith makes releaseHandle(handle) release c.
func (c Callback) releaseWith(handle word) {
	callbacks.Lock()
	defer callbacks.Unlock()
	callbacks.handles[handle] = append(callbacks.handles[handle], c)
}

func releaseHandle(handle word) {
	callbacks.Lock()
	defer callbacks.Unlock()
	list := callbacks.handles[handle]
	if len(list) > 0 {
		delete(callbacks.live, list[0].Data)
	}
	if delete(callbacks.handles, handle); len(list) > 1 {
		callbacks.handles[handle] = list[1:]
	}
}

func lookup[F any](data uintptr) (fn F, ok bool) {
	callbacks.Lock()
	defer callbacks.Unlock()
	r := callbacks.live[data]
	if r.once {
		delete(callbacks.live, data)
	}
	fn, ok = r.fn.(F)
	return fn, ok
}

// slot holds the function of a callback type that has no user data, for the length of one call. Such calls take turns.
type slot[F any] struct {
	entry
	mu       sync.Mutex
	fn       F
	panicked any
}

func (s *slot[F]) enter(fn F) {
	s.mu.Lock()
	s.fn = fn
}

// catch keeps a panic from unwinding through the library's frames. leave raises it again.
func (s *slot[F]) catch() {
	if r := recover(); r != nil {
		s.panicked = r
	}
}

func (s *slot[F]) leave() {
	var none F
	panicked := s.panicked
	s.fn, s.panicked = none, nil
	s.mu.Unlock()
	if panicked != nil {
		panic(panicked)
	}
}
