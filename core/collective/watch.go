package collective

import (
	"cmp"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/cudagen/cudagen/generated/nccl"
)

// watchPeriod is how often a group looks for a failure.
var watchPeriod = 25 * time.Millisecond

const (
	// endPatience bounds the wait for NCCL to free a communicator, which in turn waits for the ranks of this machine, for
	// graphs that use it, and for the device. It goes on in the background after that.
	endPatience = 5 * time.Second
	// checkTime is how long a failure may wait for a check to end, so that every rank can name a disagreement.
	checkTime = 250 * time.Millisecond
)

func await(done <-chan struct{}) {
	select {
	case <-done:
	case <-time.After(endPatience):
	}
}

// startWatching runs watch inside Device.Do. That keeps the context until the communicator is freed, which may be after the
// group and the device were closed, and opens nothing that a check for leaks would find meanwhile.
func (g *Group) startWatching() error {
	period, running, refused := watchPeriod, make(chan struct{}), make(chan error)
	go func() {
		defer close(g.ended)
		err := g.device.Do(func() error {
			close(running)
			g.watch(period)
			err := errors.Join(g.free(), g.presence.close(), g.link.close())
			close(g.freed)
			<-g.released // a graph may have the checker's kernels until then
			return errors.Join(err, g.checker.close())
		})
		select {
		case <-running:
			warn(err)
		default:
			refused <- err
		}
	}()
	select {
	case <-running:
		return nil
	case err := <-refused:
		return err
	}
}

// watch looks for failures until the group ends.
func (g *Group) watch(period time.Duration) {
	ticker := time.NewTicker(period)
	defer ticker.Stop()
	clock := stallClock{last: time.Now()}
	for {
		select {
		case <-g.ending:
			return
		case <-ticker.C:
		}
		if err := cmp.Or(g.presence.check(), g.verdict(), clock.check(g)); err != nil {
			g.fail(err)
		} else if err := g.link.check(); err != nil {
			if disagreed, _ := g.link.has(sayDisagreed); disagreed {
				err = g.diagnose(err)
			}
			g.fail(err)
		} else if err := g.idleStatus(); err != nil {
			g.fail(g.diagnose(err))
		}
	}
}

// idleStatus is status, unless a call has the communicators, and so looks for itself.
func (g *Group) idleStatus() error {
	if !g.mu.TryLock() {
		return nil
	}
	defer g.mu.Unlock()
	if g.dependency.Err() != nil { // a call that was given up may still be in progress, and only its own thread may ask about it
		return nil
	}
	_, err := g.status()
	return err
}

// diagnose returns the disagreement that has led to an error of NCCL's, or to another rank's failure, if one has.
func (g *Group) diagnose(err error) error {
	for range checkTime / pollPeriod {
		if _, checking := g.checker.progress(); !checking || g.dependency.Err() != nil {
			break
		}
		time.Sleep(pollPeriod)
	}
	return cmp.Or(g.verdict(), err)
}

// stallClock measures how long a group has had work and has got no further with it.
type stallClock struct {
	steps   uint64
	last    time.Time
	stalled time.Duration
}

func (c *stallClock) check(g *Group) error {
	if g.size == 1 {
		return nil
	}
	waiting := g.dependency.Busy() || g.calling.Load()
	steps, _ := g.checker.progress()
	steps += g.finished.Load()
	c.stalled += min(time.Since(c.last), time.Second) // a job that was suspended has not been waiting
	if c.last = time.Now(); !waiting || steps != c.steps {
		c.steps, c.stalled = steps, 0
	}
	if limit := time.Duration(g.timeout.Load()); limit > 0 && c.stalled > limit {
		return fmt.Errorf("%w for %v: a rank is stuck, or has not submitted its part (Group.SetTimeout allows longer)", ErrNoProgress, limit)
	}
	return nil
}

// free ends the communicators.
func (g *Group) free() error {
	cause := g.dependency.Err()
	if cause != nil {
		d, disagreed := errors.AsType[disagreement](cause)
		g.link.announceFailure(disagreed)
		g.presence.announceFailure(d)
		g.link.awaitOthers()
	}
	g.mu.Lock()
	if cause == nil {
		_, cause = g.status()
	}
	comms := g.comms
	clear(g.comms[:])
	g.mu.Unlock()

	end := func(comm nccl.Comm) error {
		switch {
		case comm == 0:
			return nil
		case cause != nil:
			return started(nccl.CommAbort(comm))
		}
		return started(nccl.CommDestroy(comm)) // which sends what is still on its way to the peers
	}
	defer g.split.pinner.Unpin()
	var errs [len(comms) + 1]error
	var others sync.WaitGroup // each waits for the device, and so for the others' kernels
	for use, comm := range comms {
		if use != forData && comm != 0 {
			others.Go(func() { errs[use] = g.checker.do(func() error { return end(comm) }) })
		}
	}
	errs[forData] = end(comms[forData])
	errs[len(comms)] = end(g.split.take()) // one that was under way is delivered as its parent ends
	others.Wait()
	return errors.Join(errs[:]...)
}
