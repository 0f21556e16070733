package collective_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cudagen/cudagen/core/collective"
	"github.com/cudagen/cudagen/core/coretest"
	"github.com/cudagen/cudagen/generated/nccl"
	"github.com/cudagen/cudagen/internal/simdriver"
	"github.com/cudagen/cudagen/tests/fixture"
)

func openSockets() (n int) {
	names, _ := filepath.Glob("/proc/self/fd/*")
	for _, name := range names {
		if target, _ := os.Readlink(name); strings.HasPrefix(target, "socket:") {
			n++
		}
	}
	return n
}

// freePort takes one from below those that the system hands to any socket, which would not stay free.
func freePort(t *testing.T) (port int) {
	t.Helper()
	require.Eventually(t, func() bool {
		port = 10000 + rand.IntN(19000)
		listener, err := net.Listen("tcp", fmt.Sprint("127.0.0.1:", port))
		return err == nil && listener.Close() == nil
	}, patience, time.Millisecond)
	return port
}

func TestFailedJoinsLeaveNoSockets(t *testing.T) {
	world{size: 1}.run(t, func(r *rank) {
		before, used := openSockets(), collective.ID{}
		for rank := range 2 {
			used = must(collective.NewID())(t)
			require.ErrorIs(r, errOf(collective.Join(r.soon(), r.device, used, rank, 3)), context.DeadlineExceeded)
		}
		require.ErrorContains(r, errOf(collective.Join(r.ctx, r.device, used, 0, 3)), "has been used")
		for _, variable := range torchrun(0, "MASTER_PORT=29500") {
			name, value, _ := strings.Cut(variable, "=")
			require.NoError(r, os.Setenv(name, value))
		}
		options := &collective.JobOptions{Device: r.device, Dir: filepath.Join(r.dir, "missing")}
		require.ErrorIs(r, errOf(collective.JoinJob(r.ctx, options)), os.ErrNotExist)
		require.NoError(r, os.Setenv("NCCL_COMM_ID", fmt.Sprint("127.0.0.1:", freePort(t))))
		for range 2 { // the port is free again
			require.ErrorIs(r, errOf(collective.JoinJob(r.soon(), options)), context.DeadlineExceeded)
		}
		assert.EventuallyWithT(r, func(c *assert.CollectT) { assert.Equal(c, before, openSockets()) }, patience, time.Millisecond)
	})
}

func TestAClosedGroupLeavesNoSockets(t *testing.T) {
	needSim(t)
	world{size: 2}.run(t, func(r *rank) {
		before, g := openSockets(), r.join(2)
		r.sum(g)
		r.meet("summed")
		require.NoError(r, g.Close())
		assert.EventuallyWithT(r, func(c *assert.CollectT) { assert.Equal(c, before, openSockets()) }, patience, time.Millisecond)
	})
}

func TestRanksThatDoNotFitAreAllRefused(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		world
		place func(n int) (rank, size int)
		text  string
	}{
		"size":  {place: func(n int) (int, int) { return n, 2 + n }, text: "joins a group of"},
		"twice": {place: func(int) (int, int) { return 0, 2 }, text: "rank 0 has joined twice"},
		"release": {
			world: world{direct: true, env: func(n int) []string { return []string{fmt.Sprint("CUDAGEN_SIM_NCCL_VERSION=", 22803+6*n)} }},
			text:  "all need the same release",
		},
		"unwatched": {
			world: world{apart: true, env: oneMachine},
			text:  "ranks 0 and 1 are on one machine, and cannot see each other fail",
		},
	} {
		t.Run(name, func(t *testing.T) {
			c.size = 2
			c.run(t, func(r *rank) {
				rank, size := r.n, 2
				if c.place != nil {
					rank, size = c.place(r.n)
				}
				require.ErrorContains(r, errOf(collective.Join(r.ctx, r.device, r.nextID(), rank, size)), c.text)
				r.meet("refused")
			})
		})
	}
}

func TestARankThatGivesUpEndsTheJoin(t *testing.T) {
	world{size: 1}.run(t, func(r *rank) {
		id, other := must(collective.NewID())(t), make(chan error)
		ctx, cancel := context.WithCancel(r.ctx)
		go func() { other <- errOf(collective.Join(ctx, r.device, id, 1, 12)) }()
		go func() { other <- errOf(collective.Join(r.ctx, r.device, id, 0, 12)) }()
		time.AfterFunc(time.Second, cancel)
		err := errors.Join(<-other, <-other)
		require.ErrorIs(r, err, context.Canceled)
		require.NotErrorIs(r, err, context.DeadlineExceeded)
		assert.Regexp(r, `rank 1 has given up the join, with these ranks missing: (0, )?2, 3, .*, and \d more`, err.Error())
	})
}

// useNCCLDirectly makes and ends a communicator as other code in the process would.
func (r *rank) useNCCLDirectly() {
	require.NoError(r, r.device.Do(func() error {
		comm, err := nccl.CommInitRankConfig(1, must(nccl.GetUniqueID())(r.T), 0, nccl.NewConfig())
		return errors.Join(err, nccl.CommDestroy(comm))
	}))
}

func TestAnIDOfOtherCodeNeedsTheOption(t *testing.T) {
	world{size: 1}.run(t, func(r *rank) {
		id := collective.ID(must(nccl.GetUniqueID())(t).Internal)
		require.ErrorContains(r, errOf(collective.Join(r.ctx, r.device, id, 0, 1)), "needs JoinOptions.ForeignRanks")
		r.sum(keep(collective.JoinWithOptions(r.ctx, r.device, id, 0, 1, &collective.JoinOptions{ForeignRanks: true}))(t))
	})
}

func TestRanksOfOneProcessNeedANewerNCCL(t *testing.T) {
	old := func(int) []string { return []string{"CUDAGEN_SIM_NCCL_VERSION=22203"} }
	world{size: 1, direct: true, env: old}.run(t, func(r *rank) {
		err := errOf(collective.JoinDevices(r.ctx, r.device, coretest.Device(t)))
		require.ErrorIs(r, err, errors.ErrUnsupported)
		require.ErrorContains(r, err, "NCCL 2.22.3 writes straight into the other's buffers")
		r.sum(keep(must(collective.JoinDevices(r.ctx, r.device))(t)[0], nil)(t))
	})
}

func TestAJobWithoutANameIsRefused(t *testing.T) {
	world{size: 2, env: func(n int) []string { return torchrun(n) }}.run(t, func(r *rank) {
		options := &collective.JobOptions{Device: r.device, Dir: r.dir}
		require.ErrorContains(r, errOf(collective.JoinJob(r.ctx, options)), "nothing tells this job apart")
		options.Name = "ours"
		r.sum(keep(collective.JoinJob(r.ctx, options))(t))
	})
}

func TestJobsWithOneAddressDoNotMix(t *testing.T) {
	address := fmt.Sprint("NCCL_COMM_ID=127.0.0.1:", freePort(t))
	env := func(n int) []string { return torchrun(min(n, 1), address, fmt.Sprint("MASTER_PORT=", 29500+n/2)) }
	world{size: 3, env: env}.run(t, func(r *rank) {
		options := &collective.JobOptions{Device: r.device}
		switch r.n {
		case 2:
			require.ErrorContains(r, errOf(collective.JoinJob(r.ctx, options)), "another job is using the address")
			return
		case 1:
			r.awaitDeath(2)
		}
		r.sum(keep(collective.JoinJob(r.ctx, options))(t))
	})
}

// Rank 0 of the first job and rank 1 of the second are there first, and have every chance to take each other for their peers.
func TestJobsOfMPICHInOneFolderDoNotMix(t *testing.T) {
	const jobEnv = "TEST_JOB"
	if job := os.Getenv(jobEnv); job != "" {
		value, n := must(strconv.Atoi(job))(t), must(strconv.Atoi(os.Getenv("PMI_RANK")))(t)
		require.NoError(t, os.Setenv("NCCL_HOSTID", fmt.Sprint("host", n)))
		r := newRank(t, value+n, 2)
		if early := (value == 1) == (n == 0); !early {
			require.Eventually(r, func() bool { return len(must(filepath.Glob(".cudagen-join-*"))(t)) == 2 || r.posted("joined") }, patience, time.Millisecond)
		}
		g, x := keep(collective.JoinJob(r.ctx, &collective.JobOptions{Device: r.device}))(t), upload(r, int32(value))
		r.post("joined", nil)
		require.NoError(r, collective.AllReduce(g, r.stream, x, x, collective.Sum))
		assert.Equal(r, []int32{2 * int32(value)}, download(r, x))
		return
	}
	t.Parallel()
	mpirun := os.Getenv("CUDAGEN_MPIRUN")
	if mpirun == "" {
		mpirun = fixture.MPIRun(t)
	}
	if !onGPU {
		simdriver.Build(t)
	}
	dir, notes := t.TempDir(), t.TempDir()
	var jobs sync.WaitGroup
	for _, value := range []string{"1", "100"} {
		cmd := exec.CommandContext(t.Context(), mpirun, "-launcher", "fork", "-iface", "lo", "-n", "2",
			must(os.Executable())(t), "-test.run", "^"+t.Name()+"$", "-test.v", "-test.timeout", (3 * patience).String())
		cmd.Dir, cmd.Env = dir, append(os.Environ(), jobEnv+"="+value, dirEnv+"="+notes)
		jobs.Go(func() {
			out, err := cmd.CombinedOutput()
			assert.Equal(t, 2, strings.Count(string(out), "--- PASS"), "%s", out)
			assert.NoError(t, err, "%s", out)
		})
	}
	jobs.Wait()
}
