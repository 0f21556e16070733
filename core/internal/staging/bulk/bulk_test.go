package bulk

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestCopyEqualsTheBuiltInAtEveryAlignment(t *testing.T) {
	src := make([]byte, 400)
	for i := range src {
		src[i] = byte(i%251 + 1)
	}
	for offset := range line + 1 {
		for n := range 4*line + 2 {
			have, want := make([]byte, 400), make([]byte, 400)
			Copy(have[offset:offset+n], src[3:])
			copy(want[offset:offset+n], src[3:])
			require.Equal(t, want, have)
		}
	}
}
