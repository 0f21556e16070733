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
	// Name tells the job apart from all others that run at the same time with the same Dir, and is the same for every rank.
	// It is needed only where the launcher gives no such name, as under a script of your own that sets no MASTER_PORT.
	Name string
}

// commID is the variable with which NCCL's own bootstrap needs no exchange: it makes every rank's ID from the address there.
const commID = "NCCL_COMM_ID"

// JoinJob is [Join] for all the processes that srun, mpirun or torchrun started together, whose variables give the rank and the size.
//
// The ID passes through a shared folder, in a way that nothing left by an earlier run can disturb. Jobs that share the folder are
// told apart by what their launchers call them, and a job without such a name is refused. No folder is needed if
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
	if o.Name != "" {
		j.name, j.named = j.name+"\x00"+o.Name, true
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
	m := member{rank: j.rank, size: j.size, job: j.name}
	shared, folder := j.size > 1 && os.Getenv(commID) == "", folderOf(dir, j.name)
	if shared && !j.named {
		return nil, errorf(core.ErrArgument, "nothing tells this job apart from others in its folder, whose ranks it could join; "+
			"give each job its own JobOptions.Name or NCCL_COMM_ID, or, with RANK and WORLD_SIZE, its own MASTER_PORT")
	}
	var err error
	if shared && j.rank != 0 {
		if m.id, err = folder.ask(ctx); err != nil {
			return nil, err
		}
		return m.join(ctx, device)
	}
	var meeting *meeting
	if m.id, meeting, err = newID(); err != nil {
		return nil, err
	}
	defer meeting.cancel("rank 0 has given up the join")
	if shared {
		var stop func()
		if ctx, stop, err = folder.answer(ctx, m.id); err != nil {
			return nil, err
		}
		defer stop()
	}
	return m.join(ctx, device)
}
