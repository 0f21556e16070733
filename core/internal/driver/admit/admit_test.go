package admit

import (
	"runtime"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestNoMoreThanTheLimitAreInside(t *testing.T) {
	l := New(3, time.Hour)
	var inside atomic.Int32
	var group sync.WaitGroup
	for range 50 {
		group.Go(func() {
			for range 200 {
				pass := l.Enter()
				assert.LessOrEqual(t, inside.Add(1), int32(3))
				runtime.Gosched()
				inside.Add(-1)
				l.Leave(pass)
			}
		})
	}
	group.Wait()
}

func TestBlockedCallersStopCounting(t *testing.T) {
	l := New(2, time.Millisecond)
	blocked := []Pass{l.Enter(), l.Enter()}
	pass := l.Enter()
	require.NotEqual(t, blocked[0], pass)
	l.Leave(blocked[0])
	l.Leave(blocked[1])
	_, second := l.try()
	_, third := l.try()
	assert.Equal(t, []bool{true, false}, []bool{second, third})
}
