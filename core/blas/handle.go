package blas

import (
	"cmp"
	"errors"
	"fmt"
	"sync"

	"github.com/cudagen/cudagen/core"
	"github.com/cudagen/cudagen/generated/cuda"
)

// Handle is a stream to submit operations to, and the scratch memory that they share. Its calls take turns,
// so give each stream its own.
type Handle struct {
	stream   *core.Stream
	options  Options // with the defaults filled in
	sessions *sessions

	// mu guards the rest, and is held throughout a submission: one operation may be several kernels that pass results through the workspace.
	mu        sync.Mutex
	closed    bool
	workspace core.Buffer[byte] // of work that is not captured
	captured  core.Buffer[byte] // of the capture whose ID is capture
	capture   uint64
}

// Options configures a handle.
type Options struct {
	// Resource gives the workspace. It is the device's default resource unless set, and must stay open while the handle is in use.
	Resource core.MemoryResource
	// WorkspaceSize is in bytes, and at least 64 KiB: by default 32 MiB from compute capability 9.0 on, and 4 MiB below. A small one rules out some fast kernels.
	// A graph may run beside the handle's other work, so each capture takes another workspace, which its graph holds.
	WorkspaceSize int
	// TF32 lets products of float32 matrices round their inputs to 11 bits, and run on tensor cores.
	TF32 bool
}

// New makes a handle with the default options. The first loads cuBLAS: without it the error matches cublas.ErrNoLibrary,
// and says how to install it.
func New(s *core.Stream) (*Handle, error) { return NewWithOptions(s, nil) }

// NewWithOptions is [New] with options, which may be nil.
func NewWithOptions(s *core.Stream, options *Options) (*Handle, error) {
	h := &Handle{stream: s, options: *cmp.Or(options, &Options{})}
	if err := s.Do(func(core.Work) error { return h.setUp() }); err != nil {
		return nil, err
	}
	if err := h.do(func(*session) error { return nil }); err != nil { // so that what is missing shows now
		return nil, errors.Join(err, h.Close())
	}
	return h, nil
}

// minWorkspace is ample for Dot and Nrm2, which fail without room for their partial sums.
const minWorkspace = 64 << 10

func (h *Handle) setUp() (err error) {
	o, device := &h.options, h.stream.Device()
	switch {
	case o.WorkspaceSize >= minWorkspace:
	case o.WorkspaceSize != 0:
		return errorf(core.ErrRange, "a workspace of %d bytes, and cuBLAS needs at least %d", o.WorkspaceSize, minWorkspace)
	case device.Info().Major >= 9:
		o.WorkspaceSize = 32 << 20
	default:
		o.WorkspaceSize = 4 << 20
	}
	if o.Resource == nil {
		if o.Resource, err = device.DefaultResource(); err != nil {
			return err
		}
	}
	h.sessions, err = currentSessions()
	return err
}

// Close frees the workspace, without waiting. Work that was submitted still runs, and graphs can still be launched.
func (h *Handle) Close() error {
	if h == nil {
		return nil
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	h.closed = true
	return errors.Join(h.workspace.Close(), h.captured.Close())
}

// do runs f with a session that is set to the handle's stream and workspace.
func (h *Handle) do(f func(*session) error, buffers ...core.Buffer[byte]) error {
	if err := h.lock(); err != nil {
		return err
	}
	defer h.mu.Unlock()
	return h.stream.Do(func(w core.Work) error {
		workspace, err := h.workspaceFor(w)
		if err != nil {
			return fmt.Errorf("blas: taking a workspace: %w", err)
		}
		s, err := h.sessions.take()
		if err != nil {
			return err
		}
		defer h.sessions.put(s)
		if err := s.aim(target{h, w.Handle(), workspace.Ptr(), workspace.Size()}); err != nil {
			return err
		}
		return f(s)
	}, buffers...)
}

// lock takes mu, unless the handle cannot be used.
func (h *Handle) lock() error {
	if h == nil || h.stream == nil {
		return errorf(core.ErrArgument, "the handle is nil or was never opened")
	}
	h.mu.Lock()
	if h.closed {
		h.mu.Unlock()
		return errorf(core.ErrClosed, "the handle is closed")
	}
	return nil
}

// usable is all that there is to an operation on no elements.
func (h *Handle) usable() error {
	err := h.lock()
	if err == nil {
		h.mu.Unlock()
	}
	return err
}

// inGraph is depended on by captured work. That refuses a capture by other code, whose graph could not hold the workspace.
var inGraph = core.NewDependency(nil)

func (h *Handle) workspaceFor(w core.Work) (workspace core.Buffer[byte], err error) {
	//nolint:staticcheck // every driver has this form, and 12.0 has no other
	status, capture, _, _, err := cuda.StreamGetCaptureInfo(w.Handle())
	if err != nil {
		return workspace, err
	}
	direct := status == cuda.StreamCaptureStatusNone
	if h.captured.Len() > 0 && (direct || capture != h.capture) {
		ended := h.captured
		h.captured = core.Buffer[byte]{}
		if err := ended.Close(); err != nil {
			return workspace, err
		}
	}
	if direct {
		if h.workspace.Len() == 0 {
			h.workspace, err = core.Alloc[byte](h.options.Resource, h.stream, h.options.WorkspaceSize)
		}
		return h.workspace, err
	}
	if err := w.DependOn(inGraph); err != nil {
		return workspace, err
	}
	if h.captured.Len() == 0 {
		// On the stream that is being captured a pool would give graph memory, which every launch allocates again.
		outside, err := h.stream.Device().NewStream(nil)
		if err != nil {
			return workspace, err
		}
		defer outside.Close()
		if h.captured, err = core.Alloc[byte](h.options.Resource, outside, h.options.WorkspaceSize); err != nil {
			return workspace, err
		}
		h.capture = capture
	}
	return h.captured, h.captured.UseOn(h.stream)
}
