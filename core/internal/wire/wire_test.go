package wire

import (
	"encoding/hex"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// The file is what the release with format 1 wrote.
func TestFormat1IsReadWholeAndWrittenAlike(t *testing.T) {
	text, err := os.ReadFile("testdata/format1.hex")
	require.NoError(t, err)
	data, err := hex.DecodeString(strings.TrimSpace(string(text)))
	require.NoError(t, err)
	d, err := Unmarshal(data)
	require.NoError(t, err)
	assert.Equal(t, Descriptor{Object: Buffer, Kind: 1, Device: [16]byte{1, 15: 2}, Pool: [16]byte{3, 15: 4}, Offset: 5, Size: 1 << 40, Payload: [64]byte{6, 63: 7}}, d)
	again, err := Marshal(d)
	require.NoError(t, err)
	assert.Equal(t, data, again)
}
