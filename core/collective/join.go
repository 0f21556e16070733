package collective

import (
	"context"
	"errors"
	"fmt"
	"math"
	"sync"

	"github.com/cudagen/cudagen/core"
	"github.com/cudagen/cudagen/generated/nccl"
)

// Join makes device a rank of the group that id names, and returns once all size ranks have joined, or ctx is done.
// ctx has no effect after that. Each rank needs a GPU of its own, and all need the same release of NCCL.
func Join(ctx context.Context, device *core.Device, id ID, rank, size int) (*Group, error) {
	if err := checkJoin(ctx, device); err != nil {
		return nil, err
	}
	switch {
	case id == ID{}:
		return nil, errorf(core.ErrArgument, "the ID is zero; make one with NewID, and give it to every rank")
	case size < 1 || size > math.MaxInt32 || rank < 0 || rank >= size:
		return nil, errorf(core.ErrRange, "rank %d of %d", rank, size)
	}
	if _, _, err := nccl.Loaded(); err != nil {
		return nil, fmt.Errorf("collective: %w", err)
	}
	g, err := newGroup(device, id, rank, size)
	if err != nil {
		return nil, err
	}
	cancel := func() { g.fail(errors.Join(ctx.Err(), ownCause(ctx))) }
	stop := context.AfterFunc(ctx, cancel)
	joined := make(chan error, 1)
	go func() { joined <- device.Do(func() error { return g.join(id) }) }()
	select {
	case err = <-joined:
	case <-g.ending: // NCCL may take seconds to notice
	}
	if !stop() {
		cancel()
	}
	g.roll.seal()
	if err == nil {
		err = g.Err()
	}
	if err != nil {
		g.fail(err)
		warn(g.Close())
		return nil, fmt.Errorf("%w; %s", err, advice(err))
	}
	g.joined = true
	return g, nil
}

// advice gives the usual causes of a join's failure.
func advice(err error) string {
	if errors.Is(err, nccl.ErrInvalidUsage) {
		return "every rank needs a GPU of its own, and the same release of NCCL"
	}
	return "it may be that not every rank has joined, or that the ID is of an earlier run"
}

// ownCause returns the cause that ctx was cancelled with, if it was given one.
func ownCause(ctx context.Context) error {
	if cause := context.Cause(ctx); !errors.Is(ctx.Err(), cause) {
		return cause
	}
	return nil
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

func (g *Group) join(id ID) error {
	config := nccl.NewConfig()
	config.Blocking = 0 // a call that blocks cannot be aborted safely
	return call([]*Group{g}, func() (err error) {
		g.comm, err = nccl.CommInitRankConfig(int32(g.size), nccl.UniqueID{Internal: id}, int32(g.rank), config)
		return err
	})
}

// JoinDevices makes a group of this process's own GPUs, and returns its ranks in their order. Give each rank a goroutine, or
// submit each step for all of them in one [Batch]: one goroutine that takes them in turn would wait for itself.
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
	id, err := NewID()
	if err != nil {
		return nil, err
	}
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
