package driver

import (
	"cmp"
	"sync"

	"github.com/cudagen/cudagen/generated/cuda"
)

// The 36th stream of a context, and about every 43rd after it, waits for all running kernels and holds up every other call meanwhile.
// So handles are reused, and made in few steps. On an idle device one takes 20 µs and 0.5 MiB.
const (
	firstStep   = 28  // with core's own, just short of that
	leastStep   = 4   // for a further priority
	largestStep = 256 // besides one for each caller that has come meanwhile
	maxIdle     = 512 // besides those made in advance
)

// Handle is a stream of the driver's, and state that stays with it from one user to the next.
type Handle[T any] struct {
	Stream   cuda.Stream
	State    T
	priority int32
}

// Handles is a context's idle streams.
type Handles[T any] struct {
	context *Context

	mu         sync.Mutex // guards the rest
	kinds      map[int32]*kind[T]
	made, idle int // of all priorities
	keep       int
	step       chan struct{} // closed when the step in progress ends; nil if there is none
}

// kind is the handles of one priority.
type kind[T any] struct {
	idle          []*Handle[T]
	made, waiting int
}

// NewHandles returns an empty set, which is destroyed with the context.
func NewHandles[T any](c *Context) *Handles[T] {
	h := &Handles[T]{context: c, kinds: map[int32]*kind[T]{}, keep: maxIdle}
	c.OnRelease(func() (err error) {
		for _, k := range h.kinds {
			for _, handle := range k.idle {
				err = cmp.Or(err, c.DestroyStream(handle.Stream))
			}
		}
		return err
	})
	return h
}

// CreateStream makes a stream that does not synchronize with the default one.
func (c *Context) CreateStream(priority int32) (cuda.Stream, error) {
	return Get(c, func() (cuda.Stream, error) { return cuda.StreamCreateWithPriority(cuda.StreamNonBlocking, priority) })
}

// DestroyStream destroys one.
func (c *Context) DestroyStream(s cuda.Stream) error {
	return c.Call(Release, func() error { return cuda.StreamDestroy(s) })
}

// lock locks the set once no step is in progress. A request that started during a step could launch a kernel for the step's next
// stall to wait for.
func (h *Handles[T]) lock(priority int32) *kind[T] {
	h.mu.Lock()
	k := h.kinds[priority]
	if k == nil {
		k = new(kind[T])
		h.kinds[priority] = k
	}
	for step := h.step; step != nil; step = h.step {
		k.waiting++
		h.mu.Unlock()
		<-step
		h.mu.Lock()
		k.waiting--
	}
	return k
}

// Take returns an idle handle. Put or Discard must follow.
func (h *Handles[T]) Take(priority int32) (*Handle[T], error) {
	k := h.lock(priority)
	defer h.mu.Unlock()
	if len(k.idle) == 0 {
		err := h.grow(k, priority, min(max(3*k.made, firstStep-h.made, leastStep), largestStep))
		if len(k.idle) == 0 {
			return nil, err
		}
		Warn(err)
	}
	handle := k.idle[len(k.idle)-1]
	k.idle, h.idle = k.idle[:len(k.idle)-1], h.idle-1
	return handle, nil
}

// Prepare makes handles until n are idle, and keeps that many from then on.
func (h *Handles[T]) Prepare(priority int32, n int) error {
	k := h.lock(priority)
	defer h.mu.Unlock()
	err := h.grow(k, priority, n)
	h.keep = max(h.keep, h.idle+maxIdle)
	return err
}

// grow makes handles until there are n besides those that are waited for. mu is held, except while the driver is called.
func (h *Handles[T]) grow(k *kind[T], priority int32, n int) error {
	h.step = make(chan struct{})
	defer func() {
		close(h.step)
		h.step = nil
	}()
	for len(k.idle) < n+k.waiting {
		h.mu.Unlock()
		stream, err := h.context.CreateStream(priority)
		h.mu.Lock()
		if err != nil {
			return err
		}
		k.idle = append(k.idle, &Handle[T]{Stream: stream, priority: priority})
		k.made, h.made, h.idle = k.made+1, h.made+1, h.idle+1
	}
	return nil
}

// Put gives back a handle whose work has finished. If enough are idle it reports false, and Discard must follow.
func (h *Handles[T]) Put(handle *Handle[T]) bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.idle >= h.keep {
		return false
	}
	k := h.kinds[handle.priority]
	k.idle, h.idle = append(k.idle, handle), h.idle+1
	return true
}

// Discard destroys a handle.
func (h *Handles[T]) Discard(handle *Handle[T]) error {
	h.mu.Lock()
	h.kinds[handle.priority].made--
	h.made--
	h.mu.Unlock()
	return h.context.DestroyStream(handle.Stream)
}
