package algo_test

import (
	"fmt"
	"math"
	"math/big"
	"reflect"
	"slices"
	"sort"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cudagen/cudagen/core/algo"
	"github.com/cudagen/cudagen/core/coretest"
	"github.com/cudagen/cudagen/core/half"
)

type (
	shop  int32
	price float32
)

// A property is checked for n elements of a shape.
type property func(r rig, shape string, n int)

// check tries each property at a size for each path: nothing, part of a warp, one block, and several.
func check(t *testing.T, properties map[string]property) {
	for name, p := range properties {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := newRig(t)
			sizes := []int{0, 1 + r.random.IntN(40), 200 + r.random.IntN(1301), 8193 + r.random.IntN(5000)}
			switch {
			case raceEnabled && coretest.Simulated():
				sizes = []int{1 + r.random.IntN(300), 2049 + r.random.IntN(100)}
			case !coretest.Simulated():
				sizes = append(sizes, 1, 1500, 1501, 2048, 2049, 4096, 6144, 8192, 30720, 50_000+r.random.IntN(50_000), 200_000+r.random.IntN(100_000))
			}
			first := r.random.IntN(len(shapes))
			for i, n := range sizes {
				shape := shapes[(first+i)%len(shapes)]
				t.Run(fmt.Sprint(n, " ", shape), func(t *testing.T) { p(r.in(t), shape, n) })
			}
		})
	}
}

func ofNumbers[T algo.Number](t *testing.T) {
	if name := reflect.TypeFor[T]().Name(); !raceEnabled || name == "price" || name == "int16" {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			check(t, map[string]property{
				"sums": sums[T, T], "extremes": extremes[T], "unique": unique[T], "sort": sorts[T], "search": search[T],
				"groups": groups[T], "top": top[T], "histogram": histogram[T], "convert": convert[T],
			})
		})
	}
}

func TestEveryTypeOfNumber(t *testing.T) {
	for _, test := range []func(*testing.T){
		ofNumbers[int8], ofNumbers[uint8], ofNumbers[int16], ofNumbers[uint16], ofNumbers[shop], ofNumbers[uint32], ofNumbers[int], ofNumbers[uint64],
		ofNumbers[half.Float16], ofNumbers[half.BFloat16], ofNumbers[price], ofNumbers[float64],
	} {
		test(t)
	}
}

func TestSumsOfAWiderType(t *testing.T) {
	if raceEnabled {
		t.Skip("the kernels differ only in their types")
	}
	check(t, map[string]property{
		"int8 as int16": sums[int16, int8], "uint8 as int32": sums[int32, uint8], "int8 as int64": sums[int64, int8],
		"int16 as int32": sums[int32, int16], "uint16 as int": sums[int, uint16], "int32 as int64": sums[int64, int32],
		"Float16 as float32": sums[float32, half.Float16], "BFloat16 as float64": sums[float64, half.BFloat16], "float32 as float64": sums[float64, float32],
	})
}

func TestElementsOfEverySize(t *testing.T) {
	properties := map[string]property{"4": moves[float32], "3": moves[[3]byte]}
	if !raceEnabled {
		properties["1"], properties["2"], properties["8"] = moves[int8], moves[uint16], moves[int64]
		properties["two of 4"], properties["80"] = moves[[2]int32], moves[[5]complex128]
	}
	check(t, properties)
}

func TestEveryShapeOfKey(t *testing.T) {
	if raceEnabled {
		t.Skip("the other tests cover the same code")
	}
	n := 20_000
	if !coretest.Simulated() {
		n = 1_000_000
	}
	for _, shape := range shapes {
		t.Run(shape, func(t *testing.T) {
			t.Parallel()
			r := newRig(t)
			sorts[float32](r, shape, n)
			top[float32](r, shape, n)
			if coretest.Simulated() { // so that a warp takes several rows, and a thread several octets
				r.ok(algo.SetMultiprocessors(r.device, 1))
			}
			groups[float32](r, shape, 5*n/2)
			extremes[float32](r, shape, 10*n)
		})
	}
}

// The best element is in each tile in turn, for each number of tiles in a chunk.
func TestTopKLooksAtEveryTile(t *testing.T) {
	const tile = 8192
	r := newRig(t)
	r.ok(algo.SetMultiprocessors(r.device, 1))
	for tiles := 2; tiles <= 6 && (!raceEnabled || tiles == 2); tiles++ {
		const rows = 4 // which take all the blocks
		src, want := make([]uint8, rows*tiles*tile), []int(nil)
		for i := range rows * tiles {
			src[i*tile+i], want = uint8(100-i), append(want, i%tiles*tile+i)
		}
		positions := room[int](r, len(want))
		r.ok(algo.TopKRows(r.s, room[uint8](r, len(want)), positions, upload(r, src), rows, nil))
		same(r, want, positions, "TopKRows")
	}
}

// runsOf returns where each run starts, and then the end.
func runsOf[T algo.Number](keys []T) (starts []int) {
	compare := comparison[T](false)
	for i := range keys {
		if i == 0 || compare(keys[i-1], keys[i]) != 0 {
			starts = append(starts, i)
		}
	}
	return append(starts, len(keys))
}

func sums[S, T algo.Number](r rig, shape string, n int) {
	values := summable[T](r, n)
	want, src := runningSums[S](values), upload(r, values)
	assert.Equal(r, want[n], must(algo.SumAs[S](r.Context(), r.s, src))(r))
	total, exclusive := room[S](r, 2), room[S](r, n+3)
	r.ok(algo.SumTo(r.s, total, src, nil))
	same(r, want[n:], total, "SumTo")
	r.ok(algo.PrefixSum(r.s, exclusive, src, &algo.PrefixSumOptions{Exclusive: true}))
	same(r, want[:n], exclusive, "an exclusive PrefixSum")

	keys := keysOf[int16](r, shape, n)
	starts := runsOf(keys)
	var byKey []S
	for i := range len(starts) - 1 {
		run := values[starts[i]:starts[i+1]]
		byKey = append(byKey, runningSums[S](run)[len(run)])
	}
	found, results := room[int16](r, len(byKey)), room[S](r, n)
	assert.Len(r, byKey, must(algo.SumByKey(r.Context(), r.s, found, results, upload(r, keys), src))(r))
	same(r, gathered(keys, starts[:len(byKey)]), found, "the groups")
	same(r, byKey, results, "SumByKey")

	r.ok(algo.PrefixSum(r.s, src, src, nil))
	same(r, runningSums[T](values)[1:], src, "PrefixSum in place")
}

func firstIn[T algo.Number](values []T, descending bool) (at int) {
	compare := comparison[T](descending)
	for i, v := range values {
		if compare(v, values[at]) < 0 {
			at = i
		}
	}
	return at
}

func extremes[T algo.Number](r rig, shape string, n int) {
	values := keysOf[T](r, shape, max(n, 1))
	src, low, high := upload(r, values), firstIn(values, false), firstIn(values, true)
	assert.Equal(r, low, must(algo.ArgMin(r.Context(), r.s, src))(r))
	assert.Equal(r, high, must(algo.ArgMax(r.Context(), r.s, src))(r))
	got := []T{must(algo.Min(r.Context(), r.s, src))(r), must(algo.Max(r.Context(), r.s, src))(r)}
	assert.Equal(r, bytesOf([]T{values[low], values[high]}), bytesOf(got))
}

func unique[T algo.Number](r rig, shape string, n int) {
	keys, compare := keysOf[T](r, shape, n), comparison[T](false)
	want := slices.CompactFunc(slices.Clone(keys), func(a, b T) bool { return compare(a, b) == 0 })
	dst := room[T](r, n+1)
	assert.Len(r, want, must(algo.Unique(r.Context(), r.s, dst, upload(r, keys)))(r))
	same(r, want, dst, "Unique")
}

func sorts[T algo.Number](r rig, shape string, n int) {
	keys, options := keysOf[T](r, shape, n), &algo.SortOptions{Descending: r.random.IntN(2) == 0}
	want, buffer, positions := sortedPositions(keys, options.Descending), upload(r, keys), room[int](r, n+1)
	r.ok(algo.SortIndexes(r.s, positions, buffer, options))
	same(r, want, positions, "SortIndexes")
	same(r, keys, buffer, "the keys of SortIndexes")

	options.Descending = !options.Descending
	want = sortedPositions(keys, options.Descending)
	if values := anyBits[uint32](r, n); r.random.IntN(2) == 0 {
		moved := upload(r, values)
		r.ok(algo.SortPairs(r.s, buffer, moved, options))
		same(r, gathered(values, want), moved, "the values")
	} else {
		r.ok(algo.Sort(r.s, buffer, options))
	}
	same(r, gathered(keys, want), buffer, "the keys")
}

func search[T algo.Number](r rig, shape string, n int) {
	options := &algo.SearchOptions{Descending: r.random.IntN(2) == 0, After: r.random.IntN(2) == 0}
	keys, compare := keysOf[T](r, shape, n), comparison[T](options.Descending)
	wanted := slices.Concat(keys[:min(n, 50)], anyBits[T](r, 50), special[T]())
	slices.SortFunc(keys, compare)
	want := make([]int, len(wanted))
	for i, key := range wanted {
		if want[i], _ = slices.BinarySearchFunc(keys, key, compare); options.After {
			want[i] = sort.Search(n, func(j int) bool { return compare(keys[j], key) > 0 })
		}
	}
	dst := room[int](r, len(wanted)+1)
	r.ok(algo.Search(r.s, dst, upload(r, keys), upload(r, wanted), options))
	same(r, want, dst, "Search")
}

func groups[T algo.Number](r rig, shape string, n int) {
	keys, values := keysOf[T](r, shape, n), keysOf[T](r, shapes[r.random.IntN(2)], n)
	starts := runsOf(keys)
	var least, greatest []T
	var lengths []int
	for i := range len(starts) - 1 {
		run := values[starts[i]:starts[i+1]]
		least, greatest, lengths = append(least, run[firstIn(run, false)]), append(greatest, run[firstIn(run, true)]), append(lengths, len(run))
	}
	k, v, found, results, counts := upload(r, keys), upload(r, values), room[T](r, n), room[T](r, n), room[int](r, len(lengths))
	assert.Len(r, lengths, must(algo.CountByKey(r.Context(), r.s, found, counts, k))(r))
	same(r, gathered(keys, starts[:len(lengths)]), found, "the groups")
	same(r, lengths, counts, "CountByKey")
	assert.Len(r, least, must(algo.MinByKey(r.Context(), r.s, found, results, k, v))(r))
	same(r, least, results, "MinByKey")
	assert.Len(r, greatest, must(algo.MaxByKey(r.Context(), r.s, found, results, k, v))(r))
	same(r, greatest, results, "MaxByKey")
}

func top[T algo.Number](r rig, shape string, n int) {
	rows, options := 1+r.random.IntN(2), &algo.TopKOptions{Smallest: r.random.IntN(2) == 0}
	columns := n / rows
	k := min(columns, []int{1, 10, 100, 100, 300, 1025}[r.random.IntN(6)])
	src := keysOf[T](r, shape, rows*columns)
	var values []T
	var positions []int
	for row := range rows {
		keys := src[row*columns:][:columns]
		best := sortedPositions(keys, !options.Smallest)[:k]
		values, positions = append(values, gathered(keys, best)...), append(positions, best...)
	}
	best, where := room[T](r, rows*k), room[int](r, rows*k+1)
	r.ok(algo.TopKRows(r.s, best, where, upload(r, src), rows, options))
	same(r, positions, where, "the positions")
	same(r, values, best, "the values")
}

func exact[T algo.Number](v T) *big.Int {
	if v < 0 {
		return big.NewInt(int64(v))
	}
	return new(big.Int).SetUint64(uint64(v))
}

func histogram[T algo.Number](r rig, shape string, n int) {
	src, want := keysOf[T](r, shape, n), make([]int, []int{1, 7, 256, 9000}[r.random.IntN(4)])
	low, width := number[T](float64(r.random.IntN(4))), number[T](float64(1+r.random.IntN(3)))
	switch {
	case isFloat[T]() && shape != "special":
		src, low, width = summable[T](r, n), number[T](-3.5), number[T](30/float64(len(want)))
	case !isFloat[T]() && shape != "small": // bins that reach past the type's end
		low, width = anyBits[T](r, 1)[0], max(special[T]()[4]/T(1+r.random.IntN(100)), 1)
	}
	for _, v := range src {
		bin := math.Floor((valueOf(v) - valueOf(low)) / valueOf(width))
		if !isFloat[T]() {
			above := new(big.Int).Sub(exact(v), exact(low))
			bin, _ = above.Div(above, exact(width)).Float64()
		}
		if bin >= 0 && bin < float64(len(want)) {
			want[int(bin)]++
		}
	}
	counts := room[int](r, len(want))
	r.ok(algo.Histogram(r.s, counts, upload(r, src), low, width))
	same(r, want, counts, "Histogram")
}

func convert[T algo.Number](r rig, _ string, n int) {
	src := append(anyBits[T](r, min(n, 300)), special[T]()...)
	for _, to := range []func(rig, []T){convertTo[int8, T], convertTo[uint32, T], convertTo[int64, T], convertTo[uint64, T], convertTo[float32, T], convertTo[float64, T]} {
		to(r, src)
	}
	dst, want := room[T](r, n), make([]T, n)
	for i := range want {
		want[i] = number[T](float64(i))
	}
	r.ok(algo.Iota(r.s, dst))
	same(r, want, dst, "Iota")
}

func convertTo[To, From algo.Number](r rig, src []From) {
	dst := room[To](r, len(src))
	r.ok(algo.Convert(r.s, dst, upload(r, src)))
	least, most := slices.Min(special[To]()), slices.Max(special[To]())
	for i, got := range download(r, dst) {
		want := To(src[i])
		switch f := valueOf(src[i]); {
		case !isFloat[From]():
		case isFloat[To]() || f > float64(least) && f < float64(most):
			want = To(f)
		case math.IsNaN(f):
			want = 0
		case f > 0:
			want = most
		default:
			want = least
		}
		require.Zero(r, comparison[To](false)(want, got), "%v as %T is %v, not %v", src[i], got, want, got)
	}
}

func moves[T any](r rig, shape string, n int) {
	values, mask, share := anyBits[T](r, n), make([]bool, n), []float64{0, 0.002, 0.5, 0.5, 1}[r.random.IntN(5)]
	var kept, others []T
	for i, v := range values {
		if mask[i] = r.random.Float64() < share; mask[i] {
			kept = append(kept, v)
		} else {
			others = append(others, v)
		}
	}
	src, m, selected, dst := upload(r, values), upload(r, mask), room[T](r, len(kept)+r.random.IntN(2)), room[T](r, n+1)
	assert.Len(r, kept, must(algo.Select(r.Context(), r.s, selected, src, m))(r))
	same(r, kept, selected, "Select")
	assert.Len(r, kept, must(algo.Partition(r.Context(), r.s, dst, src, m))(r))
	same(r, append(kept, others...), dst, "Partition")

	keys := keysOf[uint16](r, shape, n)
	positions := sortedPositions(keys, false)
	indexes, back := upload(r, positions), room[T](r, n+1)
	r.ok(algo.Gather(r.s, dst, src, indexes))
	same(r, gathered(values, positions), dst, "Gather")
	r.ok(algo.SortPairs(r.s, upload(r, keys), src, nil))
	same(r, gathered(values, positions), src, "SortPairs")
	r.ok(algo.Scatter(r.s, back, src, indexes))
	same(r, values, back, "Scatter")
}
