package algo_test

import (
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cudagen/cudagen/core"
	"github.com/cudagen/cudagen/core/algo"
	"github.com/cudagen/cudagen/core/coretest"
)

// The example needs a driver, so it cannot have an Output comment, which would run it everywhere.
func TestTheExamplePrintsWhatItSays(t *testing.T) {
	coretest.Device(t)
	out := must(os.Create(filepath.Join(t.TempDir(), "out")))(t)
	defer out.Close()
	defer func(stdout *os.File) { os.Stdout = stdout }(os.Stdout)
	os.Stdout = out
	Example()
	assert.Equal(t, "[10 5]\n", string(must(os.ReadFile(out.Name()))(t)))
}

func TestManyGoroutinesShareADevice(t *testing.T) {
	r := newRig(t)
	goroutines, n := 3, 8200
	if !coretest.Simulated() {
		goroutines, n = 16, 1_000_000
	}
	for i := range goroutines {
		t.Run(fmt.Sprint(i), func(t *testing.T) {
			t.Parallel()
			sorts[uint8](r.in(t), "uniform", n)
			sums[int32, int32](r.in(t), "runs", n)
		})
	}
}

func TestTheFormsThatWriteCanBeCaptured(t *testing.T) {
	r := newRig(t)
	const n = 2100
	keys, values, mask := room[uint8](r, n), upload(r, make([]float32, n)), upload(r, append(make([]bool, n-1), true))
	groups, floats, ints := room[uint8](r, 256), room[float32](r, 1000), room[int](r, 1000)
	f := func(i int) core.Buffer[float32] { return part(r, floats, i, floats.Len()) }
	at := func(i int) core.Buffer[int] { return part(r, ints, i, i+1) }
	graph := must(r.s.Capture(func() error {
		return errors.Join(
			algo.Iota(r.s, keys), algo.SortPairs(r.s, keys, values, nil),
			algo.SumTo(r.s, f(0), values, nil), algo.MinTo(r.s, f(1), values, nil), algo.MaxTo(r.s, f(2), values, nil),
			algo.ArgMinTo(r.s, at(0), keys, nil), algo.ArgMaxTo(r.s, at(1), keys, nil),
			algo.SelectTo(r.s, f(3), at(2), values, mask, nil), algo.UniqueTo(r.s, groups, at(3), keys, nil),
			algo.MinByKeyTo(r.s, groups, f(4), at(4), keys, values, nil), algo.MaxByKeyTo(r.s, groups, f(5), at(5), keys, values, nil),
			algo.SumByKeyTo(r.s, groups, f(6), at(6), keys, values, nil), algo.PartitionTo(r.s, values.Bytes(), at(7), keys, mask, nil),
		)
	}))(t)
	defer graph.Close()
	for _, v := range []float32{1, 2} {
		r.ok(values.Fill(r.s, v))
		r.ok(graph.Launch(r.s))
		assert.Equal(t, []float32{n * v, v, v, v, v, v, 9 * v}, download(r, floats)[:7])
		assert.Equal(t, []int{0, n - 8, 1, 256, 256, 256, 256, 1}, download(r, ints)[:8])
	}
}

func TestFloatSumsAreAccurateAndRepeatable(t *testing.T) {
	r := newRig(t)
	n := 17_000
	if !coretest.Simulated() {
		n = 20_000_000
	}
	values, sum := make([]float64, n), 0.0
	for i := range values {
		values[i] = math.Exp(10 * r.random.NormFloat64())
		sum += values[i]
	}
	var first []float64
	for range 3 { // at other offsets
		src := upload(r, values)
		total := must(algo.Sum(t.Context(), r.s, src))(t)
		r.ok(algo.PrefixSum(r.s, src, src, nil))
		if first == nil {
			first = append(download(r, src), total)
		}
		same(r, first[:n], src, "PrefixSum")
		assert.Equal(t, math.Float64bits(first[n]), math.Float64bits(total))
		assert.InEpsilon(t, sum, total, 1e-9)
	}
	// In float32 each of the ones would be lost.
	narrow := room[float32](r, 4001)
	r.ok(errors.Join(narrow.Fill(r.s, 1), part(r, narrow, 0, 1).Fill(r.s, 1<<25)))
	assert.InDelta(t, 1<<25+4000, must(algo.Sum(t.Context(), r.s, narrow))(t), 0)
}

func TestMoreThanFourBillionElements(t *testing.T) {
	if coretest.Simulated() {
		t.Skip("it needs a real GPU")
	}
	r := newRig(t)
	if r.device.Info().TotalMemory < 20<<30 {
		t.Skip("it needs 20 GiB")
	}
	const n, each = 1<<32 + 1<<20, (1<<32 + 1<<20) / 256
	ctx := t.Context()
	keys, other := must(core.Alloc[uint8](r.pool, r.s, n))(t), must(core.Alloc[uint8](r.pool, r.s, n))(t)
	defer keys.Close()
	defer other.Close()
	end := func(b core.Buffer[uint8]) core.Buffer[uint8] { return part(r, b, n-2, n) }
	counts, groups := room[int](r, 256), room[uint8](r, 256)

	r.ok(algo.Iota(r.s, keys))
	assert.Equal(t, each*255*128, must(algo.SumAs[int](ctx, r.s, keys))(t))
	r.ok(algo.Histogram(r.s, counts, keys, 0, 1))
	assert.Equal(t, each, download(r, counts)[255])
	assert.Equal(t, n, must(algo.Unique(ctx, r.s, other, keys))(t))
	same(r, []uint8{254, 255}, end(other), "Unique")
	r.ok(algo.Sort(r.s, keys, nil))
	assert.Equal(t, 256, must(algo.CountByKey(ctx, r.s, groups, counts, keys))(t))
	for key, count := range download(r, counts) {
		require.Equal(t, each, count, key)
	}

	r.ok(errors.Join(keys.Fill(r.s, 1), end(keys).Upload(r.s, []uint8{0, 1})))
	assert.Equal(t, n-2, must(algo.ArgMin(ctx, r.s, keys))(t))
	r.ok(algo.TopK(r.s, part(r, groups, 0, 2), counts, keys, &algo.TopKOptions{Smallest: true}))
	assert.Equal(t, []int{n - 2, 0}, download(r, counts)[:2])
	assert.Equal(t, n-1, must(algo.Partition(ctx, r.s, other, keys, must(core.Reinterpret[bool](keys))(t)))(t))
	same(r, []uint8{1, 0}, end(other), "Partition")
	r.ok(algo.PrefixSum(r.s, other, keys, nil))
	same(r, []uint8{254, 255}, end(other), "PrefixSum")

	tenths := must(core.Reinterpret[float32](keys))(t)
	r.ok(tenths.Fill(r.s, 0.1))
	assert.InEpsilon(t, float64(float32(0.1))*n/4, must(algo.Sum(ctx, r.s, tenths))(t), 1e-7)
}

func TestSmallCallsDoNotAllocate(t *testing.T) {
	if raceEnabled {
		t.Skip("the race detector allocates")
	}
	coretest.Load(t)
	r := rig{device: must(core.OpenDevice(0))(t)}
	t.Cleanup(func() { require.NoError(t, r.device.Close()) })
	r.pool = must(r.device.DefaultPool(core.DeviceMemory))(t)
	r = r.in(t)
	const n = 1000
	keys, out, mask, ints := upload(r, anyBits[uint32](r, n)), room[uint32](r, n), upload(r, make([]bool, n)), room[int](r, n)
	more, best := room[uint32](r, n), room[uint32](r, 10)
	calls := func() {
		if errors.Join(
			algo.SumTo(r.s, out, keys, nil), algo.MaxTo(r.s, out, keys, nil), algo.PrefixSum(r.s, out, keys, &algo.PrefixSumOptions{Exclusive: true}),
			algo.SelectTo(r.s, out, ints, keys, mask, nil), algo.SumByKeyTo(r.s, out, more, ints, keys, keys, nil), algo.Histogram(r.s, ints, keys, 0, 1),
			algo.SortPairs(r.s, keys, out, &algo.SortOptions{Descending: true}), algo.TopK(r.s, best, ints, keys, nil),
		) != nil {
			t.Fail()
		}
	}
	calls()
	r.ok(r.s.Sync(t.Context()))
	resume := coretest.Stall(t, r.s) // a simulated GPU runs kernels in Go, which allocates
	assert.Zero(t, testing.AllocsPerRun(3, calls))
	resume()
}

func TestTheEmbeddedCodeIsSmallAndAllOfItLoads(t *testing.T) {
	files, size := must(filepath.Glob("internal/kernels/*"))(t), int64(0)
	for _, file := range files {
		size += must(os.Stat(file))(t).Size()
	}
	assert.Less(t, size, int64(4<<20))
	require.NoError(t, algo.Preload(coretest.Device(t)))
}
