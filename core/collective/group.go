package collective

import (
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cudagen/cudagen/core"
	"github.com/cudagen/cudagen/generated/nccl"
)

// watchPeriod is how often a group looks for a failure.
var watchPeriod = 25 * time.Millisecond

const (
	// pollPeriod is the longest pause of a call that waits for NCCL or for a peer.
	pollPeriod = 3 * time.Millisecond
	// endPatience bounds the wait for NCCL to free a communicator, which in turn waits for the ranks of this machine, for
	// graphs that use it, and for the device. It goes on in the background after that.
	endPatience = 3 * time.Second
)

// Group is one rank's membership of a group of GPUs.
type Group struct {
	rank, size int
	serial     uint64 // a batch takes its groups' turns in this order
	device     *core.Device
	ownsDevice bool
	joined     bool // set before the user has the group
	dependency *core.Dependency
	roll       *roll
	closed     atomic.Bool

	turn sync.Mutex // held for a whole submission; taken before mu
	mu   sync.Mutex // guards comm, and every call with it
	comm nccl.Comm  // does not block; 0 before the join and once it is being freed

	endOnce       sync.Once
	ending, ended chan struct{}
}

var lastSerial atomic.Uint64

// newGroup returns a group without a communicator. Closing it undoes this.
func newGroup(device *core.Device, id ID, rank, size int) (*Group, error) {
	roll, err := openRoll(id, rank, size)
	if err != nil {
		return nil, err
	}
	g := &Group{
		rank: rank, size: size, serial: lastSerial.Add(1), device: device, roll: roll,
		ending: make(chan struct{}), ended: make(chan struct{}),
	}
	g.dependency = core.NewDependency(&core.DependencyOptions{Track: true, Release: g.release, Verify: g.verify})
	if err := g.startWatching(); err != nil {
		roll.seal()
		return nil, errors.Join(err, g.dependency.Close(), roll.close())
	}
	return g, nil
}

// Rank returns this member's number, from 0.
func (g *Group) Rank() int { return g.rank }

// Size returns the number of ranks.
func (g *Group) Size() int { return g.size }

// Device returns the device that the group was joined with, or the one that [JoinJob] opened.
func (g *Group) Device() *core.Device { return g.device }

// Err returns nil until the group fails, and then why it has.
func (g *Group) Err() error {
	if err := g.check(); err != nil {
		return err
	}
	return g.dependency.Err()
}

func (g *Group) check() error {
	if g == nil || g.dependency == nil {
		return errorf(core.ErrArgument, "the group is nil, or was not made by joining")
	}
	return nil
}

// Abort fails the group, without waiting: its streams drain, and an operation that is waiting for other ranks returns.
// It is the way out when a peer is alive but stuck, as in context.AfterFunc(ctx, group.Abort). Close must still follow.
func (g *Group) Abort() {
	if g.check() == nil {
		g.fail(errors.New("it was aborted"))
	}
}

// Close leaves the group. It does not wait for operations: if any has not finished, the group fails as on [Group.Abort], so wait
// for the streams first. A graph that captured an operation keeps the group until it is closed too.
func (g *Group) Close() error {
	if g.check() != nil || g.closed.Swap(true) {
		return nil
	}
	if g.turn.TryLock() {
		defer g.turn.Unlock()
		g.failPending()
	} else {
		g.fail(errClosedEarly)
	}
	err := g.dependency.Close()
	if g.ownsDevice {
		err = errors.Join(err, g.device.Close())
	}
	return err
}

var errClosedEarly = errors.New("it was closed with work pending")

func (g *Group) failPending() {
	if g.dependency.Busy() {
		g.fail(errClosedEarly)
	}
}

// release runs once the group and its graphs are closed. Work that is left running could not be failed after it.
func (g *Group) release() error {
	g.failPending()
	g.end()
	if g.joined { // a join that was given up obeys its context, and leaves NCCL to finish in the background
		g.awaitEnd()
	}
	return nil
}

// fail marks the unfinished work first, since aborting the communicator makes it end as if it had succeeded.
func (g *Group) fail(cause error) {
	g.dependency.Fail(g.failure(cause))
	g.end()
}

func (g *Group) failure(cause error) error {
	return fmt.Errorf("collective: rank %d of %d: %w: %w", g.rank, g.size, ErrFailed, cause)
}

// verify keeps a process that has stood still, and so has missed a peer's failure, from taking what that left for a result.
func (g *Group) verify() error {
	if g.roll.spoilt() {
		return g.failure(errors.New("a rank gave it up while another was not answering"))
	}
	return nil
}

func (g *Group) end() { g.endOnce.Do(func() { close(g.ending) }) }

func (g *Group) awaitEnd() {
	select {
	case <-g.ended:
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
			return g.watch(period)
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

// watch looks for failures until the group ends, and then frees the communicator.
func (g *Group) watch(period time.Duration) error {
	ticker := time.NewTicker(period)
	defer ticker.Stop()
	for {
		select {
		case <-g.ending:
			return errors.Join(g.free(), g.roll.close())
		case <-ticker.C:
			if err := errors.Join(g.roll.check(), g.idleStatus()); err != nil {
				g.fail(err)
			}
		}
	}
}

// idleStatus is status, unless a call has the communicator, and so looks for itself.
func (g *Group) idleStatus() error {
	if !g.mu.TryLock() {
		return nil
	}
	defer g.mu.Unlock()
	_, err := g.status()
	return err
}

// status reports whether NCCL is still at work on the last call, or why it has failed. mu is held.
func (g *Group) status() (inProgress bool, err error) {
	if g.comm == 0 {
		return false, nil
	}
	state, err := nccl.CommGetAsyncError(g.comm)
	if err == nil && state != nccl.Success && state != nccl.ErrInProgress {
		err = fmt.Errorf("nccl: %w", state)
	}
	if err != nil {
		return false, explained(err)
	}
	return state == nccl.ErrInProgress, nil
}

func (g *Group) free() error {
	failed := g.dependency.Err() != nil
	if failed {
		g.roll.announceFailure()
	}
	g.mu.Lock()
	if !failed {
		_, err := g.status()
		failed = err != nil
	}
	comm := g.comm
	g.comm = 0
	g.mu.Unlock()
	switch {
	case comm == 0:
		return nil
	case failed:
		return started(nccl.CommAbort(comm))
	}
	return started(nccl.CommDestroy(comm)) // which sends what is still on its way to the peers
}

// started is the result of a call that NCCL may go on with after it has returned.
func started(err error) error {
	if err == nil || errors.Is(err, nccl.ErrInProgress) {
		return nil
	}
	return explained(err)
}

// call makes calls with the groups' communicators, on a locked thread, and waits until NCCL is done with them. The groups are in
// the order of their serials. Any failure is that of them all, and is returned only once NCCL has stopped using what it was given.
func call(groups []*Group, f func() error) error {
	for _, g := range groups {
		g.mu.Lock()
	}
	if err := firstFailure(groups); err != nil {
		unlock(groups)
		return err
	}
	err := started(f())
	if err == nil {
		err = settle(groups)
	}
	if err == nil {
		unlock(groups)
		return nil
	}
	for _, g := range groups {
		g.fail(err)
	}
	unlock(groups)
	for _, g := range groups {
		g.awaitEnd()
	}
	return firstFailure(groups)
}

func unlock(groups []*Group) {
	for _, g := range groups {
		g.mu.Unlock()
	}
}

func firstFailure(groups []*Group) error {
	for _, g := range groups {
		if err := g.dependency.Err(); err != nil {
			return err
		}
	}
	return nil
}

// spinTime covers an ordinary submission, which NCCL hands to a thread of its own. Go's shortest sleep takes longer than that.
const spinTime = time.Millisecond

func settle(groups []*Group) error {
	start := time.Now()
	for _, g := range groups {
		for {
			inProgress, err := g.status()
			if err != nil {
				return err
			}
			if !inProgress {
				break
			}
			if err := firstFailure(groups); err != nil {
				return err
			}
			if waited := time.Since(start); waited > spinTime {
				time.Sleep(min(waited/8, pollPeriod))
			} else {
				yield()
			}
		}
	}
	return nil
}
