package memprofile_test

import (
	"bytes"
	"io"
	"net/http/httptest"
	"os/exec"
	"testing"

	"github.com/google/pprof/profile"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cudagen/cudagen/core"
	"github.com/cudagen/cudagen/core/coretest"
	"github.com/cudagen/cudagen/core/memprofile"
	"github.com/cudagen/cudagen/generated/cuda"
)

func trace(t *testing.T, sampled bool) (*core.Device, *core.LeakTracer) {
	t.Setenv("CUDAGEN_DEBUG", "0") // the buffers of fromOne would overwrite each other's guards
	d := coretest.Device(t)
	tracer := core.NewLeakTracer(&core.TraceOptions{Device: d, Sampled: sampled})
	t.Cleanup(tracer.Stop)
	return d, tracer
}

func alloc(t *testing.T, from core.MemoryResource, s *core.Stream, size int) core.Buffer[byte] {
	b, err := core.Alloc[byte](from, s, size)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, b.Close()) })
	return b
}

func loadWeights(t *testing.T, d *core.Device) core.Buffer[byte] {
	return alloc(t, d.PlainResource(core.DeviceMemory), d.DefaultStream(), 3<<20)
}

func stageRequests(t *testing.T, d *core.Device) {
	for range 4 {
		alloc(t, d.PlainResource(core.PinnedMemory), d.DefaultStream(), 256<<10)
	}
}

func TestPprofWeighsLiveMemoryByBytes(t *testing.T) {
	d, tracer := trace(t, false)
	require.NoError(t, loadWeights(t, d).Close())
	borrowed, err := core.Wrap[byte](d.DefaultStream(), loadWeights(t, d).Ptr(), 100, nil)
	require.NoError(t, err)
	defer borrowed.Close()
	stageRequests(t, d)
	server := httptest.NewServer(memprofile.Handler(tracer))
	defer server.Close()

	t.Setenv("PPROF_TMPDIR", t.TempDir())
	for flag, want := range map[string]string{
		"-sample_index=":              `(?s)Type: inuse_space.*of 4MB total.* 3MB 75.00% +\S+loadWeights.* 1MB 25.00% +\S+stageRequests`,
		"-sample_index=inuse_objects": `(?s)of 5 total.* 4 80.00% +\S+stageRequests.* 1 20.00% +\S+loadWeights`,
		"-tagfocus=memory=pinned":     `accounting for 1MB, 25.00% of 4MB`,
	} {
		out, err := exec.Command("go", "tool", "pprof", "-top", "-cum", flag, server.URL).CombinedOutput()
		require.NoError(t, err, "%s", out)
		assert.Regexp(t, want, string(out))
	}
}

// The estimate's standard deviation is 11% of the truth, so the bounds are six of them away.
func TestASampledProfileEstimatesTheCommonAndKeepsTheRare(t *testing.T) {
	d, tracer := trace(t, true)
	const count = 80_000
	s, from := d.DefaultStream(), fromOne{loadWeights(t, d)}
	for range count {
		alloc(t, from, s, 8)
	}
	loadWeights(t, d)
	var file bytes.Buffer
	require.NoError(t, memprofile.Write(&file, tracer))
	p, err := profile.Parse(&file)
	require.NoError(t, err)
	require.Len(t, p.Sample, 3)
	assert.Equal(t, []int64{1, 3 << 20}, p.Sample[2].Value)
	assert.InEpsilon(t, count, p.Sample[1].Value[0], 0.67)
	assert.Equal(t, 8*p.Sample[1].Value[0], p.Sample[1].Value[1])
}

func TestWritingAllocatesByTheStackAndNotByTheBuffer(t *testing.T) {
	d, tracer := trace(t, false)
	const count = 5000
	from := fromOne{loadWeights(t, d)}
	for range count {
		alloc(t, from, d.DefaultStream(), 8)
	}
	assert.Less(t, testing.AllocsPerRun(1, func() { assert.NoError(t, memprofile.Write(io.Discard, tracer)) }), float64(count/2))
}

// fromOne hands the same memory out again and again, which is quick.
type fromOne struct{ core.Buffer[byte] }

func (b fromOne) Allocate(*core.Stream, uint64) (core.Allocation, error) {
	return core.Allocation{Ptr: b.Ptr(), Free: func(*core.Stream, cuda.DevicePtr, uint64) error { return nil }}, nil
}

func TestAnEmptyProfileIsValidAndNoTracerIsAnError(t *testing.T) {
	_, tracer := trace(t, false)
	var file bytes.Buffer
	require.NoError(t, memprofile.Write(&file, tracer))
	p, err := profile.Parse(&file)
	require.NoError(t, err)
	assert.Empty(t, p.Sample)

	require.ErrorIs(t, memprofile.Write(io.Discard, nil), core.ErrArgument)
	require.ErrorIs(t, memprofile.Write(nil, tracer), core.ErrArgument)
	response := httptest.NewRecorder()
	memprofile.Handler(nil).ServeHTTP(response, nil)
	assert.Equal(t, 500, response.Code)
}
