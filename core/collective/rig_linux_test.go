package collective_test

import (
	"bytes"
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cudagen/cudagen/core"
	"github.com/cudagen/cudagen/core/collective"
	"github.com/cudagen/cudagen/core/coretest"
	"github.com/cudagen/cudagen/internal/simdriver"
)

// The suite runs on the simulated driver and NCCL, or on the real ones if CUDAGEN_GPU is 1. Each rank is a process, since only
// so can two share a GPU: they pass for machines that talk over loopback.
var onGPU = !coretest.Simulated()

const (
	rankEnv = "TEST_RANK"
	dirEnv  = "TEST_DIR"
	// patience is what "within seconds" means, with room for a busy machine.
	patience = 20 * time.Second
)

func TestMain(m *testing.M) {
	if os.Getenv(dirEnv) == "" {
		for name, value := range map[string]string{
			"NCCL_SOCKET_IFNAME": "lo", "NCCL_NET": "Socket", "NCCL_IB_DISABLE": "1", "NCCL_RAS_ENABLE": "0",
			"GORACE": os.Getenv("GORACE") + " atexit_sleep_ms=0", // or each rank idles for a second as it ends
		} {
			if err := os.Setenv(name, value); err != nil {
				panic(err)
			}
		}
	}
	if !onGPU { // most of a test's time is spent waiting for a peer or a timeout; the command line overrides this
		if err := flag.Set("test.parallel", "6"); err != nil {
			panic(err)
		}
	}
	os.Exit(m.Run())
}

var sim *simdriver.Control // in a rank, and nil on a GPU

func needSim(t *testing.T) {
	t.Helper()
	if onGPU {
		t.Skip("this needs the simulated libraries")
	}
}

// rank is what a process of a test starts from. All of it is closed when the test ends.
type rank struct {
	*testing.T
	n, size int
	dir     string
	ctx     context.Context
	device  *core.Device
	stream  *core.Stream
	pool    *core.Pool
	joins   int
	options collective.JoinOptions
}

// world is how a test's processes are started.
type world struct {
	size    int
	env     func(rank int) []string
	direct  bool                       // the simulated ranks are as if on one machine's GPUs, where NCCL reports nothing
	apart   bool                       // the ranks know of each other only through NCCL, as on several machines
	foreign bool                       // they join with ForeignRanks
	dies    []int                      // the ranks that are to be killed
	other   func(dir string) *exec.Cmd // starts the last rank, if it is not in Go
}

// run runs the test again in a process for each rank, and there calls f.
func (w world) run(t *testing.T, f func(*rank)) {
	t.Helper()
	if w.direct {
		needSim(t)
	}
	if !onGPU {
		simdriver.Build(t) // once, and not in each rank
	}
	if n := os.Getenv(rankEnv); n != "" {
		if w.apart {
			collective.Apart(t.TempDir())
		}
		r := newRank(t, must(strconv.Atoi(n))(t), w.size)
		r.options.ForeignRanks = w.foreign
		f(r)
		return
	}
	t.Parallel()
	dir, limit := t.TempDir(), 3*patience
	if deadline, ok := t.Deadline(); ok {
		limit = min(limit, time.Until(deadline)*9/10) // so that a rank that hangs says where
	}
	var ranks sync.WaitGroup
	for n := range w.size {
		pattern := "^" + strings.ReplaceAll(t.Name(), "/", "$/^") + "$"
		cmd := exec.CommandContext(t.Context(), must(os.Executable())(t), "-test.run", pattern, "-test.v", "-test.timeout", limit.String())
		if w.other != nil && n == w.size-1 {
			cmd = w.other(dir)
		}
		cmd.Env = append(os.Environ(), fmt.Sprint(rankEnv, "=", n), dirEnv+"="+dir, fmt.Sprint("NCCL_HOSTID=host", n))
		if w.direct {
			cmd.Env = append(cmd.Env, "NCCL_NET=")
		}
		if w.env != nil {
			cmd.Env = append(cmd.Env, w.env(n)...)
		}
		ranks.Go(func() {
			out, err := cmd.CombinedOutput()
			err = errors.Join(err, os.WriteFile(filepath.Join(dir, fmt.Sprint("ended", n)), nil, 0o600))
			t.Logf("rank %d:\n%s", n, out)
			if slices.Contains(w.dies, n) {
				assert.EqualError(t, err, "signal: killed", "rank %d", n)
			} else {
				assert.NoError(t, err, "rank %d", n)
				assert.False(t, bytes.Contains(out, []byte("no tests to run")) || bytes.Contains(out, []byte("WARN collective")), "rank %d", n)
			}
		})
	}
	ranks.Wait()
}

func newRank(t *testing.T, n, size int) *rank {
	t.Helper()
	if !onGPU {
		sim = must(simdriver.Open(simdriver.Build(t)))(t)
		before := sim.Live()
		t.Cleanup(func() { // a group keeps the context until NCCL is done, which coretest does not see
			assert.EventuallyWithT(t, func(c *assert.CollectT) { assert.Equal(c, before, sim.Live()) }, patience, time.Millisecond)
		})
	}
	ctx, cancel := context.WithTimeout(context.Background(), 2*patience)
	t.Cleanup(cancel)
	r := &rank{T: t, n: n, size: size, dir: os.Getenv(dirEnv), ctx: ctx, device: coretest.Device(t)}
	r.stream, r.pool = r.newStream(), keep(r.device.NewPool(&core.PoolOptions{MaxSize: 256 << 20}))(t)
	return r
}

func (r *rank) newStream() *core.Stream { return keep(r.device.NewStream(nil))(r.T) }

// post leaves a note for the other ranks.
func (r *rank) post(name string, text []byte) {
	draft := filepath.Join(r.dir, fmt.Sprint("draft", r.n))
	require.NoError(r, os.WriteFile(draft, text, 0o600))
	require.NoError(r, os.Rename(draft, filepath.Join(r.dir, name)))
}

func (r *rank) posted(name string) bool { return errOf(os.Stat(filepath.Join(r.dir, name))) == nil }

func (r *rank) await(name string) (text []byte) {
	r.Helper()
	require.Eventually(r, func() bool {
		var err error
		text, err = os.ReadFile(filepath.Join(r.dir, name))
		return err == nil
	}, 2*patience, 2*time.Millisecond, "waiting for %q", name)
	return text
}

// meet returns once every rank has called it.
func (r *rank) meet(name string) {
	r.Helper()
	r.post(fmt.Sprint(name, r.n), nil)
	for n := range r.size {
		r.await(fmt.Sprint(name, n))
	}
}

// join joins the first size ranks in a new group.
func (r *rank) join(size int) *collective.Group {
	r.Helper()
	return keep(collective.JoinWithOptions(r.ctx, r.device, r.nextID(), r.n, size, &r.options))(r.T)
}

// nextID returns a new ID of rank 0's.
func (r *rank) nextID() (id collective.ID) {
	r.Helper()
	r.joins++
	name := fmt.Sprint("id", r.joins)
	if r.n == 0 {
		r.post(name, must(must(collective.NewID())(r.T).MarshalText())(r.T))
	}
	require.NoError(r, id.UnmarshalText(r.await(name)))
	return id
}

// sum checks an all-reduce, which also connects the ranks.
func (r *rank) sum(g *collective.Group) {
	r.Helper()
	x := upload(r, float32(g.Rank()+1), 10)
	require.NoError(r, collective.AllReduce(g, r.stream, x, x, collective.Sum))
	size := float32(g.Size())
	assert.Equal(r, []float32{size * (size + 1) / 2, 10 * size}, download(r, x))
}

// failed checks that a wait ends with the group's failure, and not with its deadline.
func (r *rank) failed(wait func(context.Context) error) error {
	r.Helper()
	ctx, cancel := context.WithTimeout(r.ctx, patience)
	defer cancel()
	start := time.Now()
	err := wait(ctx)
	r.Logf("after %v: %v", time.Since(start).Round(time.Millisecond), err)
	require.ErrorIs(r, err, collective.ErrFailed)
	return err
}

func (r *rank) die() {
	require.NoError(r, syscall.Kill(os.Getpid(), syscall.SIGKILL))
	select {}
}

func (r *rank) awaitDeath(n int) { r.await(fmt.Sprint("ended", n)) }

func upload[T any](r *rank, values ...T) core.Buffer[T] {
	r.Helper()
	b := keep(core.Alloc[T](r.pool, r.stream, len(values)))(r.T)
	require.NoError(r, b.Upload(r.stream, values))
	return b
}

func zeros[T any](r *rank, n int) core.Buffer[T] { return upload(r, make([]T, n)...) }

func download[T any](r *rank, b core.Buffer[T]) []T {
	r.Helper()
	values := make([]T, b.Len())
	require.NoError(r, b.DownloadContext(r.ctx, r.stream, values))
	return values
}

func must[T any](value T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		require.NoError(t, err)
		return value
	}
}

// keep is must for a result that is closed when the test ends.
func keep[T io.Closer](value T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		require.NoError(t, err)
		t.Cleanup(func() { assert.NoError(t, value.Close()) })
		return value
	}
}

func errOf[T any](_ T, err error) error { return err }
