package core

import (
	"errors"
)

// close closes a region. It takes over the caller's hold on the stream, which is nil to mean the allocation stream.
func (r region) close(on *Stream) error {
	if b := r.block; b != nil && !r.view {
		if b.refs.AdvanceIdle(r.generation) {
			b.freeOn = on
			return b.free()
		}
		if b.refs.CloseAt(r.generation) {
			b.freeOn = on
			return b.release()
		}
	}
	if on != nil {
		on.drop()
	}
	return nil
}

func (b *block) release() error {
	if !b.refs.Release() {
		return nil
	}
	return b.retire()
}

// retire frees a closed block that its last holder has let go of.
func (b *block) retire() error {
	b.refs.Advance()
	return b.free()
}

func (b *block) drop() {
	if b.refs.Release() {
		warn(b.retire())
	}
}

// free frees a block that has no holder, and has moved on to a generation that no Buffer has.
func (b *block) free() error {
	s := b.allocStream
	if b.traced != nil {
		b.untrack()
	}
	// A pool's Free deals with any capture itself.
	if b.freeOn != nil || b.users != nil || b.pool == nil || b.capture != nil {
		return b.freeInOrder()
	}
	var err error
	freed := false
	if b.direct && !b.refs.Exhausted() {
		if freed, err = s.quickFree(b); freed && err == nil {
			return nil
		}
	}
	if freed {
		err = errors.Join(err, b.pool.release())
	} else if failed := b.callFree(s); err == nil {
		err = failed
	}
	b.recycle()
	if s.refs.Release() {
		err = errors.Join(err, s.destroy())
	}
	return err
}

func (b *block) callFree(s *Stream) error {
	if b.Free == nil {
		return nil
	}
	if !b.direct {
		s.freeing.Add(1)
		defer s.freeing.Add(-1)
	}
	return b.Free(s, b.Ptr, b.size)
}

// freeInOrder makes the stream of the free wait for every other that used the block. During a capture the driver frees only
// the graph's own memory, so anything else waits for the capture's end.
func (b *block) freeInOrder() error {
	on, streams := b.allocStream, append(b.users.AppendTo(nil), b.allocStream)
	if b.freeOn != nil {
		on, streams = b.freeOn, append(streams, b.freeOn)
	}
	var failed error
	for failures := 0; ; {
		postponed, err := b.order(on, streams)
		if postponed {
			return failed
		}
		if err == nil {
			break
		}
		if errors.Is(err, ErrCapturing) {
			continue // a capture began or ended meanwhile
		}
		if failures++; failures == 2 {
			b.Free = nil // work may still be using the memory, so it is kept
			if b.pool != nil && b.size > 0 {
				defer b.pool.drop()
			}
			break
		}
		failed = err
	}
	failed = errors.Join(failed, b.callFree(on))
	b.users, b.freeOn, b.launch = nil, nil, nil
	b.recent.Store(nil)
	b.recycle()
	for _, s := range streams {
		failed = errors.Join(failed, s.release())
	}
	return failed
}

func (b *block) order(on *Stream, streams []*Stream) (postponed bool, err error) {
	within := on.capture.Load()
	if within == nil || within != b.capture {
		if postponed, err = on.postponeIfCapturing(b.freeInOrder); postponed || err != nil {
			return postponed, err
		}
		within = nil
	}
	markers := make([]*marker, 0, 4)
	defer func() { dropAll(markers) }()
	for _, s := range streams {
		var m *marker
		switch {
		case s == on:
		case within != nil:
			err = within.link(on, s)
		default:
			if m, err = s.mark(); err == nil {
				markers = append(markers, m)
			}
		}
		if errors.Is(err, ErrCapturing) {
			postponed, _ = s.postponeIfCapturing(b.freeInOrder)
		}
		if err != nil {
			return postponed, err
		}
	}
	if err := on.waitForAll(markers); err != nil {
		return false, err
	}
	if b.pool != nil && b.size > 0 && within == nil {
		return false, b.pool.followPeers(on)
	}
	return false, nil
}

func (b *block) recycle() {
	b.Allocation, b.allocStream, b.host, b.direct, b.cache, b.ticket = Allocation{}, nil, nil, false, nil, nil
	if !b.refs.Exhausted() {
		spareBlocks.Put(b)
	}
}
