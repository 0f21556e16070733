package core

import (
	"context"

	"github.com/cudagen/cudagen/core/internal/userset"
)

// knows reports whether s is a user.
func (b *block) knows(s *Stream) bool {
	if b.recent.Load() == s {
		return true
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.users.Has(s)
}

// addUser makes a stream, which the caller holds and has ordered after the allocation, one that the free waits for.
func (b *block) addUser(s *Stream) {
	b.mu.Lock()
	if b.users == nil {
		b.users = new(userset.Set[*Stream])
	}
	if b.users.Add(s) {
		s.refs.Retain()
	}
	b.recent.Store(s)
	sweep := b.users.SweepDue()
	b.mu.Unlock()
	if sweep {
		b.forgetClosedUsers()
	}
}

// forgetClosedUsers keeps a buffer that outlives many streams from holding them all: the allocation stream waits for them instead.
func (b *block) forgetClosedUsers() {
	streams := b.streams()
	defer dropAll(streams)
	for _, s := range streams[1:] {
		if !s.finished() || b.allocStream.follow(s, nil) != nil {
			continue
		}
		b.mu.Lock()
		removed := b.users.Remove(s)
		b.launch.replace(s, b.allocStream)
		b.mu.Unlock()
		if removed {
			s.drop()
		}
	}
}

// streams returns the allocation stream and then the users, each held.
func (b *block) streams() []*Stream {
	b.mu.Lock()
	defer b.mu.Unlock()
	streams := b.users.AppendTo([]*Stream{b.allocStream})
	for _, s := range streams {
		s.refs.Retain()
	}
	return streams
}

func dropAll[T interface{ drop() }](held []T) {
	for _, h := range held {
		h.drop()
	}
}

// settle waits until the work that has been submitted to the block's streams is done.
func (b *block) settle() error {
	streams := b.streams()
	defer dropAll(streams)
	markers := make([]*marker, 0, len(streams))
	defer func() { dropAll(markers) }()
	for _, s := range streams {
		m, err := s.mark()
		if err != nil {
			return err
		}
		markers = append(markers, m)
	}
	for _, m := range markers {
		if err := m.wait(context.Background()); err != nil {
			return err
		}
	}
	return nil
}
