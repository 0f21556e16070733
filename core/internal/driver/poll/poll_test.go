package poll

import (
	"context"
	"io"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func condition(ask func() (bool, error)) Goal {
	return Goal{Counter: new(atomic.Uint64), Number: 1, Ask: ask}
}

func newPoller(t *testing.T) *Poller {
	p, err := New(func(f func() error) error { return f() }, nil)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, p.Close()) })
	return p
}

func TestEachOfManyWaitersGetsItsOwnAnswer(t *testing.T) {
	p := newPoller(t)
	var open atomic.Bool
	var group sync.WaitGroup
	ctx, cancel := context.WithCancel(t.Context())
	for i := range 300 {
		group.Go(func() {
			want, waitIn := []error{nil, io.EOF, context.Canceled}[i%3], t.Context()
			if i%3 == 2 {
				waitIn = ctx
			}
			assert.Equal(t, want, p.Wait(waitIn, condition(func() (bool, error) {
				if !open.Load() || i%3 == 2 {
					return false, nil
				}
				return want == nil, want
			})))
		})
	}
	require.Eventually(t, func() bool { return p.waiting.Load() == 300 }, 10*time.Second, time.Millisecond)
	open.Store(true)
	require.Eventually(t, func() bool { return p.waiting.Load() == 100 }, 10*time.Second, time.Millisecond)
	cancel()
	group.Wait()
}

func TestABlockedPollerMissesNoDeadline(t *testing.T) {
	p := newPoller(t)
	blocked, resume := make(chan struct{}), make(chan struct{})
	var once sync.Once
	defer close(resume)
	ctx, cancel := context.WithCancel(t.Context())
	go func() {
		<-blocked
		cancel()
	}()
	require.ErrorIs(t, p.Wait(ctx, condition(func() (bool, error) {
		p.mu.Lock()
		polled := p.running
		p.mu.Unlock()
		if polled {
			once.Do(func() { close(blocked) })
			<-resume
		}
		return false, nil
	})), context.Canceled)
}

func TestAThreadThatCannotBeSetUpFailsTheWaiters(t *testing.T) {
	p := newPoller(t)
	var calls atomic.Int32
	p.around = func(f func() error) error {
		if calls.Add(1) > 2 {
			return io.EOF
		}
		return f()
	}
	require.ErrorIs(t, p.Wait(t.Context(), condition(func() (bool, error) { return false, nil })), io.EOF)
}

func TestAWatchEndsWhenAnotherWaitRaisesItsCounter(t *testing.T) {
	p := newPoller(t)
	var counter atomic.Uint64
	watched := make(chan error)
	go func() {
		watched <- p.Watch(t.Context(), Goal{Counter: &counter, Number: 3, Ask: func() (bool, error) { return false, nil }})
	}()
	require.NoError(t, p.Wait(t.Context(), Goal{Counter: &counter, Number: 5, Ask: func() (bool, error) { return true, nil }}))
	require.NoError(t, <-watched)
	assert.EqualValues(t, 5, counter.Load())
}
