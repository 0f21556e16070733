//go:build linux || windows

package suite

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestSmoke(t *testing.T) {
	r := newRig(t)
	b := upload(t, r.pool, r.stream, sequence(1, 1000))
	a := newAdder(t, r.device)
	resume := stall(t, r.stream)
	require.NoError(t, a.add(r.stream, b, 5))
	resume()
	assert.Equal(t, sequence(6, 1000), download(t, r.stream, b))
}
