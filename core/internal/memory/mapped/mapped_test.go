package mapped

import (
	"errors"
	"io"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestPiecesAreWhatWasMappedSuccessfully(t *testing.T) {
	r := Ranges{Granularity: 10}
	var asked []Piece
	grow := func(size uint64, err error) error {
		return r.Grow(size, func(p Piece) error { asked = append(asked, p); return err })
	}
	require.NoError(t, errors.Join(grow(0, nil), grow(11, nil), grow(20, nil)))
	require.ErrorIs(t, grow(90, io.EOF), io.EOF)
	require.NoError(t, grow(21, nil))
	assert.Equal(t, []Piece{{0, 20}, {20, 70}, {20, 10}}, asked)
	assert.Equal(t, []Piece{{0, 20}, {20, 10}}, r.Pieces())
}
