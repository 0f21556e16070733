package blas

import (
	"sync"
	"time"

	"github.com/cudagen/cudagen/generated/cublas"
	"github.com/cudagen/cudagen/generated/cublaslt"
	"github.com/cudagen/cudagen/generated/cuda"
)

// session is the libraries' own handles, which a call borrows. They are never destroyed: that waits for the whole device,
// which ruins every capture on it. Nor does each Handle have its own, since each takes megabytes of the device's memory.
type session struct {
	alpha, beta scalar // of the product that is being submitted

	blas cublas.Handle
	lt   cublaslt.Handle
	mode cublas.PointerMode

	plans  map[problem]*plan
	recent *plan

	target    target
	workspace cuda.DevicePtr // the aligned part of the target's
	size      uint64
}

// target is what a session was last set to.
type target struct {
	owner     *Handle // since a stream's handle and an address may both come round again
	stream    cuda.Stream
	workspace cuda.DevicePtr
	size      uint64
}

// maxAlignment is what the libraries need of a workspace, and the most that they use of an operand.
const maxAlignment = 256

func newSession() (*session, error) {
	handle, err := cublas.Create()
	if err != nil {
		return nil, err
	}
	lt, err := cublaslt.Create()
	if err != nil {
		return nil, err
	}
	// Otherwise the partial sums of a long product may be added up in 16 bits.
	return &session{blas: handle, lt: lt, plans: map[problem]*plan{}}, cublas.SetMathMode(handle, cublas.MathDisallowReducedPrecisionReduction)
}

func (s *session) aim(t target) error {
	if s.target == t {
		return nil
	}
	s.target = target{}
	if err := cublas.SetStream(s.blas, t.stream); err != nil { // which forgets the workspace
		return err
	}
	skipped := -t.workspace % maxAlignment
	s.workspace, s.size = t.workspace+skipped, t.size-min(t.size, uint64(skipped))
	if err := cublas.SetWorkspace(s.blas, s.workspace, s.size); err != nil {
		return err
	}
	s.target = t
	return nil
}

// scalarsAt says where the next call's scalars are.
func (s *session) scalarsAt(mode cublas.PointerMode) (err error) {
	if s.mode != mode {
		if err = cublas.SetPointerMode(s.blas, mode); err == nil {
			s.mode = mode
		}
	}
	return err
}

// More callers than usualSessions only wait for the driver's locks. But a call can block for any time, behind a stream whose
// queue is full, so a caller that has waited in vain makes another.
const (
	usualSessions = 4
	maxSessions   = 64
	patience      = 100 * time.Millisecond
)

// sessions is those of one context.
type sessions struct {
	idle chan *session

	head sync.Mutex // held by the first of the callers that found none idle; guards made
	made int
}

var contexts sync.Map // a context's ID, which unlike its handle is never used again, to *sessions

func currentSessions() (*sessions, error) {
	id, err := cuda.CtxGetID(0)
	if err != nil {
		return nil, err
	}
	known, _ := contexts.LoadOrStore(id, &sessions{idle: make(chan *session, maxSessions)})
	return known.(*sessions), nil
}

// take returns a session that nobody else is using. The context is current, and put must follow.
func (p *sessions) take() (*session, error) {
	select {
	case s := <-p.idle:
		return s, nil
	default:
	}
	p.head.Lock()
	defer p.head.Unlock()
	if p.made >= usualSessions {
		var tooLong <-chan time.Time
		if p.made < maxSessions {
			tooLong = time.After(patience)
		}
		select {
		case s := <-p.idle:
			return s, nil
		case <-tooLong:
		}
	}
	s, err := newSession()
	if err == nil {
		p.made++
	}
	return s, err
}

func (p *sessions) put(s *session) { p.idle <- s }
