package core

import (
	"github.com/cudagen/cudagen/core/internal/observe"
	"github.com/cudagen/cudagen/core/internal/order"
)

// enter takes the submit lock for one submission that uses blocks, which the caller holds. The stream first waits for the allocation
// of any that is new to it, and during a capture the graph takes hold of each. If the work cannot be captured, refusal says why.
// leave must follow, unless it fails.
func (s *Stream) enter(refusal string, blocks ...*block) error {
	if s == nil || s.device == nil {
		return s.errUnopened()
	}
	for {
		if err := s.record.Enter(); err != nil {
			return err
		}
		err, c, next := s.check(), s.capture.Load(), 0
		if err == nil && refusal != "" {
			err = s.record.RefuseCapture(refusal)
		}
		for err == nil && next < len(blocks) && (c == nil && blocks[next].isHome(s) || s.mayUse(blocks[next], c)) {
			next++
		}
		if err == nil && next == len(blocks) {
			return nil
		}
		if s.record.Leave(); err != nil {
			return err
		}
		for _, b := range blocks[next:] {
			if err := s.awaitAllocation(b, c); err != nil && s.capture.Load() == c {
				return err
			}
		}
	}
}

// mayUse reports whether the stream's next work comes after a block's allocation. The submit lock is held.
func (s *Stream) mayUse(b *block, c *capture) bool {
	switch {
	case c != nil:
		return c.admits(s, b)
	case b.capture == nil && b.uses.Born.Finished():
		return true
	}
	return s.record.After(b.uses.Needs(&s.record))
}

// awaitAllocation orders the stream after a block's allocation. Until then its memory may be another buffer's.
func (s *Stream) awaitAllocation(b *block, c *capture) error {
	switch {
	case c != nil:
		return c.share(s, b)
	case b.isHome(s):
		return nil
	}
	err := s.record.Follow(b.uses.Needs(&s.record))
	if err == nil {
		b.uses.Note(&s.record, s.record.End(), 0)
	}
	return err
}

// leave numbers the submission, makes it the stream's last use of blocks, and leaves the submit lock. Captured work has no point.
func (s *Stream) leave(length order.Length, blocks ...*block) order.Point {
	p := s.advance(length, blocks)
	s.record.Leave()
	return p
}

func (s *Stream) advance(length order.Length, blocks []*block) (p order.Point) {
	if s.capture.Load() != nil {
		return p
	}
	p = s.record.Advance(length)
	for _, b := range blocks {
		if !b.isHome(s) {
			b.uses.Note(&s.record, p, 0)
		}
	}
	return p
}

// submit submits the driver calls that fill a region, unless that is empty.
func (s *Stream) submit(r region, call func() error) (err error) {
	if err := r.acquire(s); err != nil {
		return err
	}
	defer r.block.drop()
	if err := s.enter("", r.block); err != nil {
		return err
	}
	defer s.leave(lengthOf(r.size), r.block)
	if r.size == 0 {
		return nil
	}
	return s.record.Observe(observe.Op{Kind: observe.Copy, Name: "fill", Bytes: r.size}).End(s.record.Call(0, call))
}

// lengthOf returns how long it takes to copy or set so many bytes.
func lengthOf(size uint64) order.Length {
	if size <= maxQueuedUpload {
		return order.Short
	}
	return order.Long
}

// capturedOutside reports whether other code is capturing the stream. The submit lock is held.
func (s *Stream) capturedOutside() (bool, error) {
	capturing, err := s.record.Capturing()
	return capturing && s.capture.Load() == nil, err
}
