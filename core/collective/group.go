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

// DefaultTimeout is how long a group waits without progress before it fails: see [Group.SetTimeout].
const DefaultTimeout = 10 * time.Minute

// A group's communicators.
const forData, forChecks, forAnswers = 0, 1, 2

// Group is one rank's membership of a group of GPUs.
type Group struct {
	rank, size int
	serial     uint64 // a batch takes its groups' turns in this order
	device     *core.Device
	ownsDevice bool
	foreign    bool // it has ranks that do not use this package
	joined     bool // set before the user has the group
	dependency *core.Dependency
	presence   *presence
	link       *link
	checker    *checker // nil for a lone rank, and with foreign ones
	split      split
	closed     atomic.Bool

	timeout  atomic.Int64  // a time.Duration
	calling  atomic.Bool   // a join or a submission is under way
	finished atomic.Uint64 // grows as work is seen to have ended

	turn  sync.Mutex   // held for a whole submission; taken before mu
	mu    sync.Mutex   // guards comms, and every call with them
	comms [3]nccl.Comm // they do not block; 0 before the join and once they are being freed

	endOnce sync.Once
	// These are closed as the group starts to end, once its communicators are freed, once it and its graphs are closed, and at last.
	ending, freed, released, ended chan struct{}
}

var lastSerial atomic.Uint64

// newGroup returns a group without a communicator, which takes over the presence, and the link if it succeeds.
func newGroup(device *core.Device, m member, p *presence, l *link) (*Group, error) {
	g := &Group{
		rank: m.rank, size: m.size, foreign: m.foreign, serial: lastSerial.Add(1), device: device, presence: p, link: l,
		ending: make(chan struct{}), freed: make(chan struct{}), released: make(chan struct{}), ended: make(chan struct{}),
	}
	if m.size > 1 && !m.foreign {
		g.checker = new(checker)
	}
	g.timeout.Store(int64(DefaultTimeout))
	g.dependency = core.NewDependency(&core.DependencyOptions{Track: true, Release: g.release, Verify: g.verify})
	if err := g.startWatching(); err != nil {
		p.seal()
		return nil, errors.Join(err, g.dependency.Close(), p.close())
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

// SetTimeout sets how long this rank may have operations pending, none of which gets any further, before the group fails with
// [ErrNoProgress]. Time that an operation spends behind other work on its stream counts too. It applies at once, to pending
// operations as well. With 0 or less the rank waits for ever.
func (g *Group) SetTimeout(limit time.Duration) {
	if g.check() == nil {
		g.timeout.Store(int64(limit))
	}
}

// Abort fails the group, without waiting: its streams drain, and an operation that is waiting for other ranks returns.
// context.AfterFunc(ctx, group.Abort) ties a group to a context. Close must still follow.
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
	close(g.released)
	if g.joined { // a join that was given up obeys its context, and leaves NCCL to finish in the background
		await(g.ended)
	}
	return nil
}

// fail marks the unfinished work first, since aborting the communicator makes it end as if it had succeeded.
func (g *Group) fail(cause error) {
	g.dependency.Fail(failure(g.rank, g.size, cause))
	g.end()
}

func failure(rank, size int, cause error) error {
	return fmt.Errorf("collective: rank %d of %d: %w: %w", rank, size, ErrFailed, cause)
}

// verify is asked about work that has ended, before any wait reports that.
func (g *Group) verify() error {
	g.finished.Add(1)
	if err := g.verdict(); err != nil {
		return failure(g.rank, g.size, err)
	}
	return nil
}

// verdict returns why work that ends now has no result, or nil. A process that has stood still may have missed a peer's failure,
// which leaves garbage in the check too.
func (g *Group) verdict() error {
	if g.presence.spoilt() || g.link.spoilt() {
		return errors.New("a rank gave it up while another was not answering")
	}
	return g.checker.disagreement()
}

func (g *Group) end() { g.endOnce.Do(func() { close(g.ending) }) }
