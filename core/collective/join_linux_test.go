package collective_test

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cudagen/cudagen/core"
	"github.com/cudagen/cudagen/core/collective"
	"github.com/cudagen/cudagen/generated/nccl"
	"github.com/cudagen/cudagen/internal/simdriver"
)

func (r *rank) soon() context.Context {
	ctx, cancel := context.WithTimeout(r.ctx, 300*time.Millisecond)
	r.Cleanup(cancel)
	return ctx
}

func TestJoinObeysItsContext(t *testing.T) {
	world{size: 1}.run(t, func(r *rank) {
		shm := t.TempDir()
		collective.Apart(shm)
		id := must(collective.NewID())(t)
		cancelled, cancel := context.WithCancel(r.ctx)
		cancel()
		require.ErrorIs(r, errOf(collective.Join(cancelled, r.device, id, 0, 1)), context.Canceled)
		require.ErrorIs(r, errOf(collective.Join(r.ctx, nil, id, 0, 1)), core.ErrArgument)
		require.ErrorContains(r, errOf(collective.Join(r.ctx, r.device, collective.ID{}, 0, 1)), "the ID is zero")
		require.ErrorContains(r, errOf(collective.Join(r.ctx, r.device, id, 2, 2)), "out of range: rank 2 of 2")

		start := time.Now()
		require.ErrorIs(r, errOf(collective.Join(r.soon(), r.device, id, 0, 2)), context.DeadlineExceeded)
		r.Log("a join with 300 ms returned after", time.Since(start))

		ctx, cancel := context.WithCancel(r.ctx)
		id = must(collective.NewID())(t)
		g := keep(collective.Join(ctx, r.device, id, 0, 1))(t)
		cancel()
		r.sum(g)
		require.NoError(r, g.Close())
		assert.Empty(r, must(os.ReadDir(shm))(t))
	})
}

func TestAStaleIDFailsWithoutADeadline(t *testing.T) {
	world{size: 2, dies: []int{1}}.run(t, func(r *rank) {
		if r.n == 1 {
			r.post("id", must(must(collective.NewID())(t).MarshalText())(t))
			r.die()
		}
		var id collective.ID
		require.NoError(r, id.UnmarshalText(r.await("id")))
		r.awaitDeath(1)
		err := r.failed(func(ctx context.Context) error { return errOf(collective.Join(ctx, r.device, id, 1, 2)) })
		require.NotErrorIs(r, err, context.DeadlineExceeded)
		require.ErrorContains(r, err, "the ID is of an earlier run")
		r.sum(r.join(1))
	})
}

func TestAJoinThatNCCLRefusesBlamesNoID(t *testing.T) {
	needSim(t)
	world{size: 1}.run(t, func(r *rank) {
		sim.Fail(simdriver.Fault{Nth: 1, Symbol: "ncclCommInitRankConfig", Code: int(nccl.ErrInvalidUsage)})
		err := errOf(collective.Join(r.ctx, r.device, must(collective.NewID())(t), 0, 1))
		require.ErrorIs(r, err, nccl.ErrInvalidUsage)
		require.ErrorContains(r, err, "the same release of NCCL")
		assert.NotContains(r, err.Error(), "earlier run")
	})
}

func torchrun(n int, more ...string) []string {
	return append(more, fmt.Sprint("RANK=", n), "WORLD_SIZE=2", "LOCAL_RANK=0", "MASTER_ADDR=127.0.0.1")
}

func TestJoinJob(t *testing.T) {
	t.Parallel()
	free := freePort(t)
	for name, env := range map[string]func(int) []string{
		"srun": func(n int) []string {
			return []string{fmt.Sprint("SLURM_PROCID=", n), "SLURM_STEP_NUM_TASKS=2", "SLURM_LOCALID=0", "SLURM_JOB_ID=7", "SLURM_STEP_ID=0"}
		},
		"mpirun": func(n int) []string { // in a batch script, whose variables it inherits
			return []string{fmt.Sprint("OMPI_COMM_WORLD_RANK=", n), "OMPI_COMM_WORLD_SIZE=2", "OMPI_COMM_WORLD_LOCAL_RANK=0", "PMIX_NAMESPACE=a", "SLURM_PROCID=0", "SLURM_LOCALID=0"}
		},
		"torchrun-on-two-machines": func(n int) []string {
			return torchrun(n, "LOCAL_WORLD_SIZE=1", fmt.Sprint("MASTER_PORT=", free-1))
		},
	} {
		t.Run(name, func(t *testing.T) {
			world{size: 2, env: env}.run(t, func(r *rank) {
				work := filepath.Join(r.dir, "work")
				if name == "torchrun-on-two-machines" {
					work += fmt.Sprint(r.n) // they share no folder
				}
				require.NoError(r, os.MkdirAll(work, 0o700))
				require.NoError(r, os.Chdir(work))
				for round := range 2 {
					g := keep(collective.JoinJob(r.ctx, nil))(t)
					assert.Equal(r, []int{r.n, 2, 0}, []int{g.Rank(), g.Size(), g.Device().Info().Ordinal})
					r.sum(g)
					require.NoError(r, g.Close())
					require.ErrorIs(r, g.Device().Err(), core.ErrClosed)
					r.meet(fmt.Sprint("closed", round))
				}
				assert.Empty(r, os.Getenv("NCCL_COMM_ID"))
				assert.Empty(r, must(os.ReadDir("."))(t))
			})
		})
	}
}

// The third process stands for rank 0 of an earlier run of the same job, which had handed out its ID when it was killed.
func TestAnEarlierRunDoesNotDisturbAJob(t *testing.T) {
	env := func(n int) []string { return torchrun(n%2, "LOCAL_WORLD_SIZE=2", "MASTER_PORT=29500") }
	world{size: 3, env: env, dies: []int{2}}.run(t, func(r *rank) {
		collective.Apart(r.dir)
		options := &collective.JobOptions{Device: r.device, Dir: r.dir}
		if r.n == 2 {
			go func() { _, _ = collective.JoinJob(r.ctx, options) }()
			var folders []string
			require.Eventually(r, func() bool {
				folders, _ = filepath.Glob(filepath.Join(r.dir, ".cudagen-join-*"))
				return len(folders) == 1
			}, patience, time.Millisecond)
			stale := filepath.Join(folders[0], "ask1")
			require.NoError(r, os.WriteFile(stale, nil, 0o600))
			require.Eventually(r, func() bool { return len(must(os.ReadFile(stale))(t)) > 0 }, patience, time.Millisecond)
			r.die()
		}
		if r.awaitDeath(2); r.n == 1 {
			require.ErrorContains(r, errOf(collective.JoinJob(r.soon(), options)), "rank 0 has not answered")
			r.post("alone", nil)
		}
		r.await("alone")
		r.sum(keep(collective.JoinJob(r.ctx, options))(t))
	})
}

func TestACuPyRank(t *testing.T) {
	if !onGPU {
		t.Skip("this needs a GPU")
	}
	if err := exec.Command("python3", "-c", "import importlib.util as u; assert u.find_spec('cupy')").Run(); err != nil {
		t.Skip("this needs python3 with CuPy")
	}
	const script = `
import ctypes, os, sys, time
import cupy, numpy
from cupy.cuda import nccl
def version(path):
    code = ctypes.c_int()
    ctypes.CDLL(path).ncclGetVersion(ctypes.byref(code))
    return code.value
wanted = nccl.get_version()
mapped = [line.split(None, 5)[5].strip() for line in open("/proc/self/maps") if "/libnccl.so" in line]
with open(os.path.join(sys.argv[1], "draft1"), "w") as draft:
    draft.write(next(path for path in mapped if version(path) == wanted))
os.rename(draft.name, os.path.join(sys.argv[1], "library"))
name = os.path.join(sys.argv[1], "id1")
while not os.path.exists(name):
    time.sleep(0.01)
comm = nccl.NcclCommunicator(2, bytes.fromhex(open(name).read().split("-")[1]), 1)
x = cupy.asarray(numpy.array([2, 10], dtype=numpy.float32))
comm.allReduce(x.data.ptr, x.data.ptr, x.size, nccl.NCCL_FLOAT32, nccl.NCCL_SUM, cupy.cuda.Stream.null.ptr)
print("CuPy", cupy.__version__, "with NCCL", nccl.get_version(), "has", x.get())
assert x.get().tolist() == [3, 20]
comm.destroy()
`
	python := func(dir string) *exec.Cmd {
		ctx, cancel := context.WithTimeout(t.Context(), 3*patience)
		t.Cleanup(cancel)
		return exec.CommandContext(ctx, "python3", "-c", script, dir)
	}
	world{size: 2, other: python, foreign: true}.run(t, func(r *rank) {
		require.NoError(r, nccl.Load(string(r.await("library")))) // NCCL refuses ranks of two releases, and the system may have another
		r.sum(r.join(2))
	})
}
