package outcome

import (
	"io"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

type end struct {
	done     bool
	released int
}

func (e *end) Done() bool { return e.done }
func (e *end) Release()   { e.released++ }

func begin(t *testing.T, s *Source, h *History) *Ticket {
	t.Helper()
	ticket, err := s.Begin()
	require.NoError(t, err)
	h.Begin(ticket)
	return ticket
}

func TestAFailureReachesExactlyWhatFollowsUnfinishedWork(t *testing.T) {
	var source Source
	var queue, follower, second History
	ends := []*end{{}, {}, {}}
	begin(t, &source, &queue).Submitted(ends[0])
	early := queue.Load()
	begin(t, &source, &queue).Submitted(ends[1])
	follower.Follow(queue.Load())
	open := begin(t, &source, &second)
	ends[0].done = true
	assert.True(t, source.Busy())

	source.Fail(io.EOF)
	source.Fail(io.ErrClosedPipe)
	open.Submitted(ends[2])
	assert.Equal(t, []error{nil, io.EOF, io.EOF, io.EOF}, []error{early.Err(), queue.Load().Err(), follower.Load().Err(), second.Load().Err()})
	assert.Equal(t, []*end{{true, 1}, {false, 1}, {false, 1}}, ends)
	assert.False(t, source.Busy())
	_, err := source.Begin()
	require.ErrorIs(t, err, io.EOF)

	queue.ForgetFailed()
	assert.Nil(t, queue.Load())
	require.ErrorIs(t, follower.Load().Err(), io.EOF)
}

func TestAHistoryStaysSmall(t *testing.T) {
	var source Source
	var queue, follower History
	last := new(end)
	for range 1000 {
		last.done, last = true, new(end)
		begin(t, &source, &queue).Submitted(last)
		follower.Follow(queue.Load())
		follower.Follow(queue.Load())
	}
	assert.Len(t, queue.Load().tickets, 1)
	assert.Len(t, follower.Load().tickets, 1)
	source.Close()
	assert.Equal(t, 1, last.released)
}

func TestWorkThatEndsOnceVerifyObjectsHasFailed(t *testing.T) {
	var verdict error
	source := Source{Verify: func() error { return verdict }}
	var seen, unseen History
	begin(t, &source, &seen).Submitted(&end{done: true})
	begin(t, &source, &unseen).Submitted(&end{done: true}) // which sweeps the first
	require.NoError(t, unseen.Load().Err())

	verdict = io.EOF
	assert.True(t, source.Busy())
	assert.Equal(t, []error{nil, io.EOF, io.EOF}, []error{seen.Load().Err(), unseen.Load().Err(), source.Err()})
}
