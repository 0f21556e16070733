//go:build linux || windows

package suite

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cudagen/cudagen/core"
	"github.com/cudagen/cudagen/generated/cuda"
)

func TestEventIsDoneOnceItsWorkIs(t *testing.T) {
	r := newRig(t)
	event := keep(r.device.NewEvent(nil))(t)
	assert.True(t, must(event.Done())(t), "before it is recorded")
	for _, ctx := range []context.Context{context.Background(), t.Context()} {
		resume := stall(t, r.stream)
		require.NoError(t, event.Record(r.stream))
		assert.False(t, must(event.Done())(t))
		whenBlocked(resume)
		require.NoError(t, event.Sync(ctx))
		assert.True(t, must(event.Done())(t))
		require.NoError(t, r.device.Do(func() error { return cuda.EventQuery(event.Handle()) }))
	}
}

func TestEventsMeasureTheTimeBetweenThem(t *testing.T) {
	r := newRig(t)
	timed := &core.EventOptions{Timing: true}
	start, end := keep(r.device.NewEvent(timed))(t), keep(r.device.NewEvent(timed))(t)
	began := time.Now()
	require.NoError(t, errors.Join(start.Record(r.stream), start.Sync(t.Context())))
	resume := stall(t, r.stream)
	require.NoError(t, end.Record(r.stream))
	require.ErrorIs(t, errOf(end.Since(start)), cuda.ErrNotReady)
	time.Sleep(20 * time.Millisecond)
	resume()
	require.NoError(t, end.Sync(t.Context()))

	// The bounds are loose, since the two clocks differ: they catch a wrong unit or sign.
	elapsed := must(end.Since(start))(t)
	assert.Greater(t, elapsed, 10*time.Millisecond)
	assert.Less(t, elapsed, 2*time.Since(began))
}
