package collective

import (
	"context"
	"errors"
	"fmt"
	"os"
	"runtime"
	"sync"
	"sync/atomic"
	"time"
	"unsafe"

	"github.com/cudagen/cudagen/core"
	"github.com/cudagen/cudagen/generated/nccl"
)

// JoinOptions configures [JoinWithOptions].
type JoinOptions struct {
	// ForeignRanks says that the group has ranks which use NCCL without this package, as from Python, or that ranks of one machine
	// run as different users. Every rank in Go must then set it. Nothing checks that the ranks agree on an operation, and between
	// the GPUs of one machine what such a rank leaves when it aborts can pass for a result.
	ForeignRanks bool
}

// member is a rank's place in the group that it is to join.
type member struct {
	id         ID
	rank, size int
	job        string // tells apart jobs that were given one address
	foreign    bool
}

// Join makes device a rank of the group that id names, and returns once all size ranks have joined, one has given up, or ctx
// is done. ctx has no effect after that. Each rank needs a GPU of its own, and all need the same release of NCCL.
func Join(ctx context.Context, device *core.Device, id ID, rank, size int) (*Group, error) {
	return JoinWithOptions(ctx, device, id, rank, size, nil)
}

// JoinWithOptions is [Join] with options.
func JoinWithOptions(ctx context.Context, device *core.Device, id ID, rank, size int, options *JoinOptions) (*Group, error) {
	return member{id: id, rank: rank, size: size, foreign: options != nil && options.ForeignRanks}.join(ctx, device)
}

func (m member) join(ctx context.Context, device *core.Device) (*Group, error) {
	if err := checkJoin(ctx, device); err != nil {
		return nil, err
	}
	switch {
	case m.id == ID{}:
		return nil, errorf(core.ErrArgument, "the ID is zero; make one with NewID, and give it to every rank")
	case m.size < 1 || m.size > maxRanks || m.rank < 0 || m.rank >= m.size:
		return nil, errorf(core.ErrRange, "rank %d of %d", m.rank, m.size)
	}
	if err := forbidBlocking(); err != nil {
		return nil, err
	}
	g, err := m.meet(ctx, device)
	if err != nil {
		return nil, err
	}
	cancel := func() { g.fail(interrupted(ctx)) }
	stop := context.AfterFunc(ctx, cancel)
	joined := make(chan error, 1)
	go func() { joined <- device.Do(func() error { return g.connect(m) }) }()
	select {
	case err = <-joined:
	case <-g.ending: // NCCL may take seconds to notice
	}
	if !stop() {
		cancel()
	}
	g.presence.seal()
	if err == nil {
		err = g.Err()
	}
	if err != nil {
		g.fail(err)
		warn(g.Close())
		if errors.Is(err, nccl.ErrInvalidUsage) {
			err = fmt.Errorf("%w; every rank needs a GPU of its own, and the same release of NCCL", err)
		}
		return nil, err
	}
	g.joined = true
	return g, nil
}

// meet returns a group without communicators, once all ranks have arrived.
func (m member) meet(ctx context.Context, device *core.Device) (g *Group, err error) {
	met, err := m.attend(ctx)
	if err != nil {
		return nil, err
	}
	p, err := openPresence(m.id, m.rank, m.size)
	if err == nil || !met.Neighbours && !errors.Is(err, core.ErrArgument) {
		if m.foreign {
			warn(err)
		}
		g, err = newGroup(device, m, p, met.link)
	}
	if err != nil {
		met.link.announceFailure(false)
		return nil, errors.Join(err, met.link.close())
	}
	return g, nil
}

func checkJoin(ctx context.Context, device *core.Device) error {
	switch {
	case ctx == nil || device == nil:
		return errorf(core.ErrArgument, "the context or the device is nil")
	case ctx.Err() != nil:
		return fmt.Errorf("collective: joining: %w", ctx.Err())
	}
	return device.Err()
}

// blocking is the variable with which NCCL overrides a communicator's configuration. A call that blocks cannot be aborted.
const blocking = "NCCL_COMM_BLOCKING"

// forbidBlocking empties the variable before NCCL reads it. One that is set, though empty, also keeps out NCCL's configuration files.
func forbidBlocking() error {
	if value, set := os.LookupEnv(blocking); set && (value == "" || value == "0") {
		return nil
	}
	return os.Setenv(blocking, "")
}

// split is where NCCL writes a communicator of the checker's, after the call that asks for it has returned.
type split struct {
	comm   *uintptr
	pinner runtime.Pinner
}

// take returns the communicator once, and otherwise 0.
func (s *split) take() nccl.Comm {
	if s.comm == nil {
		return 0
	}
	return nccl.Comm(atomic.SwapUintptr(s.comm, 0))
}

// connect makes the group's communicators.
func (g *Group) connect(m member) error {
	g.calling.Store(true)
	defer g.calling.Store(false)
	config := nccl.NewConfig()
	config.Blocking = 0
	err := callNCCL([]*Group{g}, func() error {
		if err := g.checker.open(); err != nil {
			return err
		}
		err := grouped(func() (err error) {
			g.comms[forData], err = nccl.CommInitRankConfig(int32(g.size), nccl.UniqueID{Internal: m.id}, int32(g.rank), config)
			return err
		})
		if err == nil { // and not that it is in progress
			return fmt.Errorf("%w: other code has used NCCL with %s=1, under which nothing can be aborted; unset it", errors.ErrUnsupported, blocking)
		}
		return err
	})
	if err != nil || g.checker == nil {
		return err
	}
	config.MinCTAs, config.MaxCTAs = 1, 2 // blocks, each of which has buffers
	if err := g.splitOff(forChecks, config); err != nil {
		return err
	}
	return g.splitOff(forAnswers, config)
}

func (g *Group) splitOff(use int, config *nccl.Config) error {
	alone := []*Group{g}
	err := callNCCL(alone, func() error {
		g.split.comm = new(uintptr)
		g.split.pinner.Pin(g.split.comm)
		return nccl.CommSplitRaw(g.comms[forData], 0, int32(g.rank), (*nccl.Comm)(unsafe.Pointer(g.split.comm)), config)
	})
	for made := false; err == nil && !made; {
		err = callNCCL(alone, func() error {
			g.comms[use] = g.split.take()
			if made = g.comms[use] != 0; !made {
				time.Sleep(pollPeriod)
			}
			return nil
		})
	}
	return err
}

// JoinDevices makes a group of this process's own GPUs, and returns its ranks in their order. Give each rank a goroutine, or
// submit each step for all of them in one [Batch]: one goroutine that takes them in turn would wait for itself.
// Several GPUs need NCCL 2.23; with an older one the error matches [errors.ErrUnsupported].
func JoinDevices(ctx context.Context, devices ...*core.Device) ([]*Group, error) {
	if len(devices) == 0 {
		return nil, errorf(core.ErrArgument, "there are no devices")
	}
	seen := map[int]int{}
	for rank, d := range devices {
		if err := checkJoin(ctx, d); err != nil {
			return nil, err
		}
		ordinal := d.Info().Ordinal
		if other, ok := seen[ordinal]; ok {
			return nil, errorf(core.ErrArgument, "ranks %d and %d are both GPU %d", other, rank, ordinal)
		}
		seen[ordinal] = rank
	}
	id, meeting, err := newID()
	if err != nil {
		return nil, err
	}
	defer meeting.cancel("the join was given up")
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	var (
		groups  = make([]*Group, len(devices))
		joining sync.WaitGroup
		first   sync.Once
	)
	for rank, d := range devices {
		joining.Go(func() {
			var failed error
			if groups[rank], failed = Join(ctx, d, id, rank, len(devices)); failed != nil {
				first.Do(func() { err = failed })
				cancel()
			}
		})
	}
	joining.Wait()
	if err == nil {
		return groups, nil
	}
	for _, g := range groups {
		g.Abort()
		err = errors.Join(err, g.Close())
	}
	return nil, err
}
