package core

import (
	"errors"

	"github.com/cudagen/cudagen/generated/cuda"
)

// A pool that may reuse what other streams have freed searches them all whenever a stream has no block of its own: a quarter of a
// millisecond for 1,000 streams, under the pool's lock. One that may not holds on to each stream's frees until it is waited for,
// which can multiply what it reserves. So among many streams a pool of our own turns selective: the driver searches only for
// a large allocation, and for one that would otherwise fail.
const (
	manyStreams = 32
	searchFrom  = 1 << 20
)

// selectiveReuse is the state of a selective pool, which configuring guards.
type selectiveReuse struct {
	whenDone, byWaiting bool // the settings that a search has
	searches            int  // in progress
}

func (p *Pool) searchesFor(size uint64) bool { return size >= searchFrom && p.selective.Load() }

func (p *Pool) adaptToStreams() error {
	if p.origin != owned || p.selective.Load() || p.device.streams.count.Load() <= manyStreams {
		return nil
	}
	configuring.Lock()
	defer configuring.Unlock()
	return p.device.do(func() error {
		settings, err := p.settings()
		if err != nil {
			return err
		}
		p.selective.Store(true)
		return p.apply(settings)
	})
}

func (p *Pool) beginSearch() error {
	configuring.Lock()
	defer configuring.Unlock()
	p.reuse.searches++
	err := p.device.do(p.applyReuse)
	if err != nil {
		p.reuse.searches--
	}
	return err
}

func (p *Pool) endSearch() {
	configuring.Lock()
	defer configuring.Unlock()
	p.reuse.searches--
	warn(p.device.do(p.applyReuse))
}

// applyReuse tells the driver whether a selective pool is to search now.
func (p *Pool) applyReuse() error {
	whenDone, byWaiting := p.reuse.policies()
	return errors.Join(
		p.setPolicy(cuda.MemPoolAttrReuseAllowOpportunistic, whenDone),
		p.setPolicy(cuda.MemPoolAttrReuseAllowInternalDependencies, byWaiting),
	)
}

func (r *selectiveReuse) policies() (whenDone, byWaiting bool) {
	return r.searches > 0 && r.whenDone, r.searches > 0 && r.byWaiting
}
