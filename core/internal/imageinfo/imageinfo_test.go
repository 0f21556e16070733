package imageinfo

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestAFatbinListsItsPartsAndMayBeCutAnywhere(t *testing.T) {
	image := append([]byte("\x50\xed\x55\xba\x01\x00\x10\x00"), make([]byte, 8)...)
	for _, part := range []struct{ kind, major, minor, arch byte }{{2, 1, 7, 80}, {1, 8, 7, 120}} {
		entry := make([]byte, 64+8)
		entry[0], entry[4], entry[8], entry[24], entry[26], entry[28] = part.kind, 64, 8, part.minor, part.major, part.arch
		image = append(image, entry...)
	}
	const want = "a fatbin of machine code for sm_80, PTX for sm_120 that needs CUDA 12.8"
	assert.Equal(t, want, Describe(image))
	for n := range image {
		assert.Contains(t, want, Describe(image[:n]))
	}
}
