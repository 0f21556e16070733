package thread

import (
	"io"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestASettingIsPutBackWhateverHappens(t *testing.T) {
	current := 1
	s := Setting[int]{
		Set: func(value int) (previous int, err error) {
			if value < 0 {
				return 0, io.EOF
			}
			previous, current = current, value
			return previous, nil
		},
		Restore: func(previous int) { current = previous },
	}
	require.ErrorIs(t, s.Run(2, func() error {
		assert.Panics(t, func() { _ = s.Run(3, func() error { panic(current) }) })
		assert.Equal(t, 2, current)
		return s.Run(-1, func() error { panic("it must not run") })
	}), io.EOF)
	assert.Equal(t, 1, current)
}
