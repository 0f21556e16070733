package imageinfo

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestParametersOfPTX(t *testing.T) {
	assert.Equal(t, map[string][]uint64{"none": {}, "bare": {}, "mixed": {8, 2, 4, 24, 8}}, Parameters([]byte(`
.visible .entry none() { ret; }
.entry bare { ret; }
.visible .func (.param .b32 r) helper(.param .b32 x) { ret; }
.visible .entry mixed(
	.param .u64 .ptr .global .align 16 a,
	.param .u16 b, .param .f16x2 c,
	.param .align 8 .b8 d[24],
	.param .align 4 .b32 e[2]
)
.maxntid 256, 1, 1
{ .param .b32 argument; ret; }
.entry commented(.param .u64 a /* , .param .u64 b */) { ret; }
`)))
	assert.Empty(t, Parameters([]byte(fatbinMagic+".entry k() {")))
	assert.Empty(t, Parameters([]byte(elfMagic)))
}
