package suite

import (
	"context"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestWaitingNeedsNoNewFileDescriptor(t *testing.T) {
	needSim(t) // the real driver opens files when it likes
	r := newRig(t)
	defer stall(t, r.stream)()
	var limit syscall.Rlimit
	require.NoError(t, syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit))
	require.NoError(t, syscall.Setrlimit(syscall.RLIMIT_NOFILE, &syscall.Rlimit{Max: limit.Max}))
	defer func() { assert.NoError(t, syscall.Setrlimit(syscall.RLIMIT_NOFILE, &limit)) }()
	require.ErrorIs(t, r.stream.Sync(expiring(t)), context.DeadlineExceeded)
}
