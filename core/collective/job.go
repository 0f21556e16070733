package collective

import (
	"cmp"
	"context"
	"errors"
	"os"

	"github.com/cudagen/cudagen/core"
)

// JobOptions configures [JoinJob].
type JobOptions struct {
	// Device is this rank's GPU. By default it is the one whose ordinal is the rank's number on its machine, or the only one
	// that the process can see. That is opened as [Group.Device], and closed with the group.
	Device *core.Device
	// Dir is a folder that every rank can write to, and nobody else: the ID passes through it. By default it is the working one.
	Dir string
}

// commID is the variable with which NCCL's own bootstrap needs no exchange: it makes every rank's ID from the address there.
const commID = "NCCL_COMM_ID"

// JoinJob is [Join] for all the processes that srun, mpirun or torchrun started together, whose variables give the rank and the size.
//
// The ID passes through a shared folder, in a way that nothing left by an earlier run can disturb. No folder is needed if
// NCCL_COMM_ID is a host:port at which rank 0 can listen. Under torchrun on several machines, and without a Dir, that variable
// is set during the call, to MASTER_ADDR and the port after MASTER_PORT.
//
// Call it again for another group, or after a failure, but never twice at once.
func JoinJob(ctx context.Context, options *JobOptions) (*Group, error) {
	o := *cmp.Or(options, new(JobOptions))
	j, err := findJob()
	if err != nil {
		return nil, err
	}
	if o.Device != nil {
		return j.join(ctx, o.Device, o.Dir)
	}
	device, err := j.openDevice()
	if err != nil {
		return nil, err
	}
	g, err := j.join(ctx, device, o.Dir)
	if err != nil {
		return nil, errors.Join(err, device.Close())
	}
	g.ownsDevice = true
	return g, nil
}

func (j job) openDevice() (*core.Device, error) {
	devices, err := core.Devices()
	switch {
	case err != nil:
		return nil, err
	case len(devices) == 1: // the launcher has given each process its own
		return core.OpenDevice(0)
	case j.localRank >= len(devices):
		return nil, errorf(core.ErrRange, "this is process %d of its machine, counting from 0, and it can see %d GPUs", j.localRank, len(devices))
	}
	return core.OpenDevice(j.localRank)
}

func (j job) join(ctx context.Context, device *core.Device, dir string) (*Group, error) {
	if err := checkJoin(ctx, device); err != nil {
		return nil, err
	}
	if dir == "" && os.Getenv(commID) == "" {
		address, err := j.masterAddress()
		if err == nil && address != "" {
			err = os.Setenv(commID, address)
			defer func() { warn(os.Unsetenv(commID)) }()
		}
		if err != nil {
			return nil, err
		}
	}
	shared := j.size > 1 && os.Getenv(commID) == ""
	desk := deskOf(dir, j.name)
	if shared && j.rank != 0 {
		id, err := desk.ask(ctx)
		if err != nil {
			return nil, err
		}
		return Join(ctx, device, id, j.rank, j.size)
	}
	id, err := NewID()
	if err != nil {
		return nil, err
	}
	if shared {
		var stop func()
		if ctx, stop, err = desk.answer(ctx, id); err != nil {
			return nil, err
		}
		defer stop()
	}
	return Join(ctx, device, id, j.rank, j.size)
}
