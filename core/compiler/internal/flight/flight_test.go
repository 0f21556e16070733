package flight

import (
	"context"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

type rig struct {
	group           Group[string, int]
	starts, stopped atomic.Int32
	finish          chan struct{}
}

// ask returns once the caller waits.
func (r *rig) ask(t *testing.T, key string) (result chan int, cancel func()) {
	ctx, cancel := context.WithCancel(t.Context())
	result = make(chan int, 1)
	go func() {
		value, err := r.group.Do(ctx, key, func(ctx context.Context) (int, error) {
			n := r.starts.Add(1)
			defer context.AfterFunc(ctx, func() { r.stopped.Add(1) })()
			<-r.finish // as work that cannot be stopped does
			return int(n), nil
		})
		assert.Equal(t, ctx.Err(), err)
		result <- value
	}()
	synctest.Wait()
	return result, cancel
}

func TestCallersShareWorkAndLeaveOneByOne(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := rig{finish: make(chan struct{})}
		first, cancel := r.ask(t, "a")
		second, _ := r.ask(t, "a")
		other, _ := r.ask(t, "b")
		require.EqualValues(t, 2, r.starts.Load())
		cancel()
		assert.Zero(t, <-first)
		synctest.Wait()
		assert.Zero(t, r.stopped.Load())
		close(r.finish)
		assert.Equal(t, []int{1, 2}, []int{<-second, <-other})
		later, _ := r.ask(t, "a")
		assert.Equal(t, 3, <-later)
		assert.Empty(t, r.group.calls)
	})
}

func TestAbandonedWorkIsStoppedAndNotJoined(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := rig{finish: make(chan struct{})}
		first, cancel := r.ask(t, "a")
		cancel()
		<-first
		second, _ := r.ask(t, "a")
		assert.EqualValues(t, 1, r.stopped.Load())
		close(r.finish)
		assert.Equal(t, 2, <-second)
	})
}
