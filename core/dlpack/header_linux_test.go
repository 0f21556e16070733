package dlpack

import (
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"unsafe"

	"github.com/ebitengine/purego"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cudagen/cudagen/core"
	"github.com/cudagen/cudagen/core/half"
	"github.com/cudagen/cudagen/generated/cuda"
	"github.com/cudagen/cudagen/tests/fixture"
)

// peer is testdata/peer.c.
type peer struct {
	size              func() uintptr
	address           func(*Tensor) cuda.DevicePtr
	describe          func(*Tensor) string
	deleteOnNewThread func(*Tensor)
	countLive         func() int32
	produce           func(cuda.DevicePtr, int32) *Tensor
}

func loadPeer(t *testing.T) (p peer) {
	path := filepath.Join(t.TempDir(), "peer.so")
	out, err := exec.Command(fixture.Tool(t, "gcc"), "-shared", "-fPIC", "-pthread", "-I", fixture.DLPackInclude(t), "-o", path, "testdata/peer.c").CombinedOutput()
	require.NoError(t, err, "%s", out)
	library := must(purego.Dlopen(path, purego.RTLD_NOW))(t)
	for name, f := range map[string]any{
		"size": &p.size, "address": &p.address, "describe": &p.describe,
		"delete_on_new_thread": &p.deleteOnNewThread, "count_live": &p.countLive, "produce": &p.produce,
	} {
		purego.RegisterLibFunc(f, library, name)
	}
	return p
}

// seen returns how C reads a view of n elements, with N for the device's ordinal.
func seen[T Element](r rig, p peer, kind core.MemoryKind, n int, options *ExportOptions) string {
	b := must(core.Alloc[T](r.device.PlainResource(kind), r.ours, n+1))(r)
	defer b.Close()
	view := must(b.Slice(1, n+1))(r)
	tensor := must(Export(view, r.ours, r.theirs.Handle(), options))(r)
	defer p.deleteOnNewThread(tensor)
	assert.True(r, Holds[T](tensor))
	if n > 0 {
		assert.Equal(r, view.Ptr(), p.address(tensor))
	} else {
		assert.Zero(r, p.address(tensor))
	}
	return strings.Replace(p.describe(tensor), "cuda:"+strconv.Itoa(r.device.Info().Ordinal), "cuda:N", 1)
}

func TestCAgreesOnTheLayout(t *testing.T) {
	p := loadPeer(t)
	newRig(t) // so that the ordinal is not 0
	r := newRig(t)
	assert.Equal(t, p.size(), unsafe.Sizeof(Tensor{}))

	for name, see := range map[string]func(rig, peer, core.MemoryKind, int, *ExportOptions) string{
		"bool8": seen[bool], "int8": seen[int8], "int16": seen[int16], "int32": seen[int32], "int64": seen[int64],
		"uint8": seen[uint8], "uint16": seen[uint16], "uint32": seen[uint32], "uint64": seen[uint64],
		"float16": seen[half.Float16], "bfloat16": seen[half.BFloat16], "float32": seen[float32], "float64": seen[float64],
		"complex64": seen[complex64], "complex128": seen[complex128],
	} {
		assert.Equal(t, "v1 "+name+"x1 cuda:N 5/1", see(r, p, core.DeviceMemory, 5, nil))
	}
	assert.Equal(t, "v1 int8x1 cuda:N read-only 2/12 3/4 4/1", seen[int8](r, p, core.DeviceMemory, 24, &ExportOptions{Shape: []int{2, 3, 4}, ReadOnly: true}))
	assert.Equal(t, "v1 int8x1 cuda:N 3/1 0/1", seen[int8](r, p, core.DeviceMemory, 0, &ExportOptions{Shape: []int{3, 0}}))
	assert.Equal(t, "v1 int8x1 pinned:0", seen[int8](r, p, core.PinnedMemory, 1, &ExportOptions{Shape: []int{}}))
	assert.Equal(t, "v1 int8x1 managed:0 2/1", seen[int8](r, p, core.ManagedMemory, 2, nil))
	require.NoError(t, Flush(t.Context()))
	assert.Empty(t, r.tracer.Objects())

	tensor := p.produce(r.upload(0, 1, 2, 3, 4, 5, 6, 7).Ptr(), int32(r.device.Info().Ordinal))
	_, _, err := Import[int32](tensor, r.ours, nil)
	require.ErrorContains(t, err, "read-only")
	b, shape, err := Import[int32](tensor, r.ours, &ImportOptions{ReadOnly: true})
	require.NoError(t, err)
	assert.Equal(t, []int{2, 3}, shape)
	assert.Equal(t, []int32{2, 3, 4, 5, 6, 7}, r.download(r.ours, b))
	assert.EqualValues(t, 1, p.countLive())
	require.NoError(t, b.Close())
	assert.Zero(t, p.countLive())
}
