package memory

import (
	"errors"
	"sync"
	"sync/atomic"

	"github.com/cudagen/cudagen/core/internal/driver"
	"github.com/cudagen/cudagen/generated/cuda"
)

// Settings is core.PoolSettings.
type Settings struct {
	ReleaseThreshold                               uint64
	ReuseAfterEvent, ReuseWhenDone, ReuseByWaiting bool
}

func (s *Settings) policies() map[cuda.MemPoolAttribute]*bool {
	return map[cuda.MemPoolAttribute]*bool{
		cuda.MemPoolAttrReuseFollowEventDependencies:   &s.ReuseAfterEvent,
		cuda.MemPoolAttrReuseAllowOpportunistic:        &s.ReuseWhenDone,
		cuda.MemPoolAttrReuseAllowInternalDependencies: &s.ReuseByWaiting,
	}
}

// Pool is the settings and access of one of the driver's pools, as one of its users changes them.
//
// A pool that may reuse what other streams have freed searches them all whenever a stream has no block of its own: a quarter of a
// millisecond for 1,000 streams, under the pool's lock. One that may not holds on to each stream's frees until it is waited for,
// which can multiply what it reserves. So among many streams a pool can turn selective: the driver then searches only when it is told to.
type Pool struct {
	Context   *driver.Context
	Handle    cuda.MemoryPool
	Selective atomic.Bool

	// configuring guards these.
	wanted   Settings // of a selective pool
	searches int      // in progress
	changed  map[int]*change
}

// change is something about a pool that the last of those who have changed it puts back: a device's access, by its ordinal, or the
// settings. They share it, since one that came later finds what an earlier one has set.
type change struct {
	putBack  func(*Pool) error
	changers int
}

const theSettings = -1

type changeKey struct {
	pool cuda.MemoryPool
	what int
}

var (
	configuring sync.Mutex // guards changes, and the settings and access of every pool
	changes     = map[changeKey]*change{}
)

func (p *Pool) configure(f func() error) error {
	configuring.Lock()
	defer configuring.Unlock()
	return p.Context.Call(driver.Aside, f)
}

func (p *Pool) willChange(what int, putBack func(*Pool) error) {
	if p.changed[what] != nil {
		return
	}
	key := changeKey{p.Handle, what}
	if changes[key] == nil {
		changes[key] = &change{putBack: putBack}
	}
	if p.changed == nil {
		p.changed = map[int]*change{}
	}
	p.changed[what] = changes[key]
	changes[key].changers++
}

// PutBack undoes what nobody else has changed too. The driver recycles handles, and the next pool would inherit this one's access.
func (p *Pool) PutBack() (err error) {
	configuring.Lock()
	defer configuring.Unlock()
	for what, c := range p.changed {
		if c.changers--; c.changers == 0 {
			delete(changes, changeKey{p.Handle, what})
			err = errors.Join(err, driver.Twice(func() error { return p.Context.Call(driver.Aside, func() error { return c.putBack(p) }) }))
		}
	}
	return err
}

// Settings returns the settings.
func (p *Pool) Settings() (s Settings, err error) {
	err = p.configure(func() (err error) {
		s, err = p.settings()
		return err
	})
	return s, err
}

func (p *Pool) settings() (s Settings, err error) {
	for attribute, policy := range s.policies() {
		value, err := cuda.MemPoolGetAttribute(p.Handle, attribute)
		if err != nil {
			return Settings{}, err
		}
		*policy = value != 0
	}
	if p.Selective.Load() {
		s.ReuseWhenDone, s.ReuseByWaiting = p.wanted.ReuseWhenDone, p.wanted.ReuseByWaiting
	}
	s.ReleaseThreshold, err = cuda.MemPoolGetAttribute(p.Handle, cuda.MemPoolAttrReleaseThreshold)
	return s, err
}

// Swap replaces the settings if they are still the old ones. Those of a borrowed pool are put back in the end.
func (p *Pool) Swap(old, settings Settings, borrowed bool) (swapped bool, err error) {
	err = p.configure(func() error {
		now, err := p.settings()
		if swapped = now == old; err != nil || !swapped {
			return err
		}
		if borrowed {
			p.willChange(theSettings, func(last *Pool) error { return last.apply(old) })
		}
		if err := p.apply(settings); err != nil {
			return errors.Join(err, p.apply(old))
		}
		return nil
	})
	return swapped, err
}

func (p *Pool) apply(s Settings) error {
	p.wanted = s
	if err := errors.Join(p.setPolicy(cuda.MemPoolAttrReuseFollowEventDependencies, s.ReuseAfterEvent), p.applySearch()); err != nil {
		return err
	}
	return cuda.MemPoolSetAttribute(p.Handle, cuda.MemPoolAttrReleaseThreshold, s.ReleaseThreshold)
}

func (p *Pool) applySearch() error {
	on := p.searches > 0 || !p.Selective.Load()
	return errors.Join(
		p.setPolicy(cuda.MemPoolAttrReuseAllowOpportunistic, on && p.wanted.ReuseWhenDone),
		p.setPolicy(cuda.MemPoolAttrReuseAllowInternalDependencies, on && p.wanted.ReuseByWaiting),
	)
}

func (p *Pool) setPolicy(attribute cuda.MemPoolAttribute, on bool) error {
	var value uint64
	if on {
		value = 1
	}
	return cuda.MemPoolSetAttribute(p.Handle, attribute, value)
}

// TurnSelective makes the pool selective.
func (p *Pool) TurnSelective() error {
	return p.configure(func() (err error) {
		if p.wanted, err = p.settings(); err != nil {
			return err
		}
		p.Selective.Store(true)
		return p.applySearch()
	})
}

// Searching runs f while a selective pool searches.
func (p *Pool) Searching(f func() error) error {
	count := func(n int) error {
		configuring.Lock()
		defer configuring.Unlock()
		p.searches += n
		return p.Context.Call(driver.Aside, p.applySearch)
	}
	defer func() { driver.Warn(count(-1)) }()
	if err := count(1); err != nil {
		return err
	}
	return f()
}

func device(ordinal int) *cuda.MemLocation {
	return &cuda.MemLocation{Type: cuda.MemLocationTypeDevice, ID: int32(ordinal)}
}

// Access reports whether a device can read and write the pool's memory.
func (p *Pool) Access(ordinal int) (bool, error) {
	flags, err := driver.Get(p.Context, func() (cuda.MemAccessFlags, error) { return cuda.MemPoolGetAccess(p.Handle, device(ordinal)) })
	return flags == cuda.MemAccessFlagsProtReadWrite, err
}

// SetAccess changes a device's access until PutBack.
func (p *Pool) SetAccess(ordinal int, granted bool) error {
	return p.configure(func() error {
		found, err := p.Access(ordinal)
		if err == nil {
			err = p.setAccess(ordinal, granted)
		}
		if err == nil {
			p.willChange(ordinal, func(last *Pool) error { return last.setAccess(ordinal, found) })
		}
		return err
	})
}

// Grant gives a device access that no PutBack takes away.
func (p *Pool) Grant(ordinal int) error {
	return p.configure(func() error {
		grant := func(p *Pool) error { return p.setAccess(ordinal, true) }
		if c := changes[changeKey{p.Handle, ordinal}]; c != nil {
			c.putBack = grant
		}
		return grant(p)
	})
}

func (p *Pool) setAccess(ordinal int, granted bool) error {
	access := cuda.MemAccessDesc{Location: *device(ordinal)}
	if granted {
		access.Flags = cuda.MemAccessFlagsProtReadWrite
	}
	return cuda.MemPoolSetAccess(p.Handle, []cuda.MemAccessDesc{access})
}
