package core

import (
	"errors"
	"math"
	"slices"
)

// close closes a region. It takes over the caller's hold on the stream, which is nil to mean the home stream.
func (r region) close(on *Stream) error {
	for b := r.block; b != nil && !r.view; {
		state := b.life.state.Load()
		if !r.live(state) {
			break
		}
		if uint32(state) == 0 && b.life.state.CompareAndSwap(state, state+oneGeneration) {
			b.freeOn = on
			return b.free()
		}
		if b.life.state.CompareAndSwap(state, state+closedBit+oneHolder) {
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
	if !b.life.release() {
		return nil
	}
	return b.retire()
}

// retire frees a closed block that its last holder has let go of.
func (b *block) retire() error {
	b.life.state.Add(oneGeneration - closedBit)
	return b.free()
}

func (b *block) drop() {
	if b.life.release() {
		warn(b.retire())
	}
}

const oneGeneration = 1 << 32

// lastGeneration reports whether a block has been used as often as it can be, since no generation comes twice.
func (b *block) lastGeneration() bool { return b.life.state.Load()>>32 == math.MaxUint32 }

// free frees a block that has no holder, and has moved on to a generation that no Buffer has.
func (b *block) free() error {
	s := b.home
	if b.tracer != nil {
		b.tracer.remove(b)
	}
	// A pool's Free deals with any capture itself.
	if b.freeOn != nil || b.users != nil || b.pool == nil || b.capture != nil {
		return b.freeInOrder()
	}
	var err error
	if b.direct && !b.lastGeneration() {
		var freed bool
		if freed, err = s.quickFree(b); freed {
			return nil
		}
	}
	if failed := b.callFree(s); err == nil {
		err = failed
	}
	b.recycle()
	if s.life.release() {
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
	on, streams := b.home, append(slices.Clip(b.users), b.home)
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
	for _, s := range streams {
		if s == on {
			continue
		}
		if err := on.follow(s, within); errors.Is(err, ErrCapturing) {
			postponed, _ = s.postponeIfCapturing(b.freeInOrder)
			return postponed, err
		} else if err != nil {
			return false, err
		}
	}
	if b.pool != nil && b.size > 0 && within == nil {
		return false, b.pool.followPeers(on)
	}
	return false, nil
}

func (b *block) recycle() {
	b.Allocation, b.home, b.host, b.direct, b.cache, b.ticket = Allocation{}, nil, nil, false, nil, nil
	if !b.lastGeneration() {
		spareBlocks.Put(b)
	}
}
