package core_test

import (
	"encoding/binary"
	"hash/crc32"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cudagen/cudagen/core"
	"github.com/cudagen/cudagen/core/internal/wire"
)

func withChecksum(body []byte) []byte {
	return binary.LittleEndian.AppendUint32(slices.Clip(body), crc32.ChecksumIEEE(body))
}

// descriptorBytes spells out the format, which programs built at different times must agree on.
func descriptorBytes(format, object, kind byte) []byte {
	return withChecksum(slices.Concat([]byte("cudagen\x00"), []byte{format, 0, object, kind}, []byte("the GPU's number"), make([]byte, 96)))
}

func TestADescriptorRefusesAnythingButItsOwnBytes(t *testing.T) {
	good := descriptorBytes(1, 2, 1)
	var d core.Descriptor
	require.NoError(t, d.UnmarshalBinary(good))
	assert.Equal(t, core.UUID([]byte("the GPU's number")), d.Device())

	before := d
	refused := func(data []byte, says string) {
		t.Helper()
		err := d.UnmarshalBinary(data)
		require.ErrorIs(t, err, core.ErrArgument)
		require.ErrorContains(t, err, says)
		require.Equal(t, before, d)
	}
	for n := range len(good) {
		refused(good[:n], "has 128 bytes")
	}
	for bit := 8 * 8; bit < 8*len(good); bit++ {
		altered := slices.Clone(good)
		altered[bit/8] ^= 1 << (bit % 8)
		refused(altered, "altered")
	}
	refused(append(slices.Clip(good), 0), "this has 129")
	refused(make([]byte, len(good)), "not a descriptor")
	refused(descriptorBytes(2, 2, 0), "format 2")
	refused(descriptorBytes(1, 0, 0), "object type 0")
	refused(descriptorBytes(1, 4, 0), "object type 4")
	refused(descriptorBytes(1, 2, 2), "memory kind 2")

	require.ErrorIs(t, (*core.Descriptor)(nil).UnmarshalBinary(good), core.ErrArgument)
	_, err := core.Descriptor{}.MarshalBinary()
	require.ErrorIs(t, err, core.ErrArgument)
}

func FuzzDescriptor(f *testing.F) {
	for _, seed := range [][]byte{nil, descriptorBytes(1, 1, 0), descriptorBytes(1, 2, 1), descriptorBytes(1, 3, 0), descriptorBytes(2, 9, 9)} {
		f.Add(seed)
		f.Add(append(seed, 0))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		// The second form gets past the length and the checksum, which mutation alone seldom would.
		body := slices.Concat(data, make([]byte, wire.DescriptorSize))[:wire.DescriptorSize-4]
		for _, data := range [][]byte{data, withChecksum(body)} {
			var d core.Descriptor
			if err := d.UnmarshalBinary(data); err != nil {
				require.ErrorIs(t, err, core.ErrArgument)
				require.Zero(t, d)
				continue
			}
			again, err := d.MarshalBinary()
			require.NoError(t, err)
			require.Equal(t, data, again)
		}
	})
}
