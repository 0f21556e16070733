//go:build linux || windows

package suite

import (
	"errors"
	"fmt"
	"io"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cudagen/cudagen/core"
	"github.com/cudagen/cudagen/generated/cuda"
	"github.com/cudagen/cudagen/internal/simdriver"
)

// trial is one run of a script in which one driver call fails. The step that meets the failure is made again and must then
// work, which shows that its objects were left usable, or for Close cleanly closed.
type trial struct {
	*rig
	t      *testing.T
	failed error
	opened []io.Closer
}

func (x *trial) do(steps ...func() error) {
	x.t.Helper()
	for _, step := range steps {
		if err := step(); err != nil {
			x.failed = errors.Join(x.failed, err)
			require.NoError(x.t, step(), "after %v", err)
		}
	}
}

// get is do for a step with a result. One that has a Close is closed as part of the trial.
func get[T any](x *trial, step func() (T, error)) (value T) {
	x.t.Helper()
	x.do(func() (err error) {
		value, err = step()
		return err
	})
	if closer, ok := any(value).(io.Closer); ok {
		x.opened = append(x.opened, closer)
	}
	return value
}

func (x *trial) newStream() *core.Stream {
	return get(x, func() (*core.Stream, error) { return x.device.NewStream(nil) })
}

func (x *trial) newPool(options *core.PoolOptions) *core.Pool {
	return get(x, func() (*core.Pool, error) { return x.device.NewPool(options) })
}

func (x *trial) alloc(resource core.MemoryResource, n int) core.Buffer[uint32] {
	return get(x, func() (core.Buffer[uint32], error) { return core.Alloc[uint32](resource, x.stream, n) })
}

// filled returns a buffer that counts up from 0.
func (x *trial) filled(resource core.MemoryResource, n int) core.Buffer[uint32] {
	b := x.alloc(resource, n)
	x.do(func() error { return b.Upload(x.stream, sequence(0, n)) })
	return b
}

func (x *trial) expect(s *core.Stream, b core.Buffer[uint32], first uint32) {
	x.t.Helper()
	have := make([]uint32, b.Len())
	x.do(func() error { return b.Download(s, have) })
	for i, value := range have {
		if value != first+uint32(i) {
			x.t.Fatalf("element %d is %d, counting up from %d", i, value, first)
		}
	}
}

func (x *trial) adder() adder {
	module := get(x, func() (*core.Module, error) { return x.device.LoadModule([]byte(addPTX)) })
	return adder{get(x, func() (*core.Kernel, error) { return module.Kernel("add") })}
}

// script is some use of core. It needs a driver of a version at least.
type script struct {
	name  string
	since cuda.Version
	run   func(*trial)
}

// try runs a script with its nth driver call failing, and reports whether it made that many.
func (s script) try(t *testing.T, nth int, after simdriver.Calls) bool {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	x, logged := &trial{rig: newRig(t), t: t}, captureLogs(t)
	sim.Fail(simdriver.Fault{Nth: nth, Code: int(cuda.ErrUnknown), After: after})
	defer sim.Disarm() // also if the script skips or fails
	s.run(x)
	for _, closer := range x.opened { // oldest first, so that most are closed before what depends on them
		x.do(closer.Close)
	}
	x.do(x.stream.Close, x.pool.Close, x.device.Close) // which waits for what was put off
	symbol, fired := sim.Disarm()
	assert.Zero(t, sim.Thread(), "the thread's context and capture mode after %s failed", symbol)
	switch {
	case !fired:
		require.NoError(t, x.failed)
	case x.failed == nil: // the call was a release that had been put off, or put the thread back, and was made again
		for limit := time.Now().Add(10 * time.Second); !strings.Contains(logged.String(), symbol) && time.Now().Before(limit); {
			time.Sleep(time.Millisecond) // the poller may be about to log it
		}
		assert.Contains(t, logged.String(), symbol, "a failure went unreported")
	default:
		require.ErrorIs(t, x.failed, cuda.ErrUnknown)
		require.ErrorContains(t, x.failed, symbol)
	}
	return fired
}

// A release fails after its effect, so that trying it again shows as the use of a stale handle. One that fails before can only leak.
func TestEveryDriverCallFailsInTurn(t *testing.T) {
	needSim(t)
	for _, s := range scripts {
		t.Run(s.name, func(t *testing.T) {
			needVersion(t, s.since)
			s.sweep(t, simdriver.Releases)
			if strings.Contains(s.name, "transfers") {
				s.sweep(t, simdriver.Releases|simdriver.Submissions)
			}
		})
	}
}

func (s script) sweep(t *testing.T, after simdriver.Calls) {
	for nth, more := 1, true; more && !t.Failed(); nth++ {
		more = false
		t.Run(fmt.Sprint(nth), func(t *testing.T) { more = s.try(t, nth, after) })
	}
}
