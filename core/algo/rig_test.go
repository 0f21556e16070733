package algo_test

import (
	"bytes"
	"cmp"
	"hash/fnv"
	"math"
	"math/rand/v2"
	"os"
	"reflect"
	"slices"
	"testing"
	"unsafe"

	"github.com/stretchr/testify/require"

	"github.com/cudagen/cudagen/core"
	"github.com/cudagen/cudagen/core/algo"
	"github.com/cudagen/cudagen/core/coretest"
	"github.com/cudagen/cudagen/core/half"
)

func TestMain(m *testing.M) {
	if coretest.Simulated() && os.Getenv("CUDAGEN_DEBUG") == "" { // upload has guards of its own, which cost far less there
		_ = os.Setenv("CUDAGEN_DEBUG", "0")
	}
	m.Run()
}

type rig struct {
	*testing.T
	device *core.Device
	s      *core.Stream
	pool   *core.Pool
	random *rand.Rand
}

func newRig(t *testing.T) rig {
	t.Helper()
	r := rig{T: t, device: coretest.Device(t)}
	r.pool = must(r.device.NewPool(nil))(t)
	t.Cleanup(func() { require.NoError(t, r.pool.Close()) })
	return r.in(t)
}

// in returns the rig for a subtest, with a stream and a seed of its own.
func (r rig) in(t *testing.T) rig {
	seed := fnv.New64()
	_, _ = seed.Write([]byte(t.Name()))
	r.T, r.s, r.random = t, must(r.device.NewStream(nil))(t), rand.New(rand.NewPCG(seed.Sum64(), 1))
	t.Cleanup(func() { require.NoError(t, r.s.Close()) })
	return r
}

func (r rig) ok(err error) {
	r.Helper()
	require.NoError(r, err)
}

func must[T any](value T, err error) func(testing.TB) T {
	return func(tb testing.TB) T {
		tb.Helper()
		require.NoError(tb, err)
		return value
	}
}

const untouched = 0xa7

func bytesOf[T any](s []T) []byte {
	return unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(s))), len(s)*int(reflect.TypeFor[T]().Size()))
}

func blank[T any](n int) []T {
	host := make([]T, n)
	copy(bytesOf(host), bytes.Repeat([]byte{untouched}, len(bytesOf(host))))
	return host
}

// upload returns a view at a random offset, and checks at the test's end that nothing around it was written.
func upload[T any](r rig, host []T) core.Buffer[T] {
	r.Helper()
	const after = 40
	before := []int{0, 16, 1, 3}[r.random.IntN(4)]
	whole := must(core.Alloc[T](r.pool, r.s, before+len(host)+after))(r)
	r.ok(whole.Upload(r.s, slices.Concat(blank[T](before), host, blank[T](after))))
	r.Cleanup(func() {
		defer whole.Close()
		same(r, blank[T](before), must(whole.Slice(0, before))(r), "before a view")
		same(r, blank[T](after), must(whole.Slice(before+len(host), whole.Len()))(r), "after a view")
	})
	return must(whole.Slice(before, before+len(host)))(r)
}

func room[T any](r rig, n int) core.Buffer[T] { return upload(r, blank[T](n)) }

func download[T any](r rig, b core.Buffer[T]) []T {
	r.Helper()
	host := make([]T, b.Len())
	r.ok(b.Download(r.s, host))
	return host
}

// same compares bits, and expects the rest of a longer buffer to be as room made it.
func same[T any](r rig, want []T, b core.Buffer[T], what string) {
	r.Helper()
	got := download(r, b)
	want = append(slices.Clip(want), blank[T](len(got)-len(want))...)
	if bytes.Equal(bytesOf(want), bytesOf(got)) {
		return
	}
	for i := range want {
		if !bytes.Equal(bytesOf(want[i:i+1]), bytesOf(got[i:i+1])) {
			r.Fatalf("%s: element %d of %d is %v (%x), and should be %v (%x)", what, i, len(want), got[i], bytesOf(got[i:i+1]), want[i], bytesOf(want[i:i+1]))
		}
	}
}

func isHalf[T any]() bool {
	return reflect.TypeFor[T]() == reflect.TypeFor[half.Float16]() || reflect.TypeFor[T]() == reflect.TypeFor[half.BFloat16]()
}

func isFloat[T algo.Number]() bool { return isHalf[T]() || T(1)/2 != 0 }

func valueOf[T algo.Number](v T) float64 {
	if isHalf[T]() {
		return float64(any(v).(interface{ Float32() float32 }).Float32())
	}
	return float64(v)
}

func number[T algo.Number](f float64) T {
	switch any(T(0)).(type) {
	case half.Float16:
		return T(half.ToFloat16(f))
	case half.BFloat16:
		return T(half.ToBFloat16(f))
	}
	if isFloat[T]() {
		return T(f)
	}
	return T(int64(f))
}

func comparison[T algo.Number](descending bool) func(a, b T) int {
	compare := cmp.Compare[T]
	if isHalf[T]() {
		compare = func(a, b T) int { return cmp.Compare(valueOf(a), valueOf(b)) }
	}
	if descending {
		return func(a, b T) int { return compare(b, a) }
	}
	return compare
}

func anyBits[T any](r rig, n int) []T {
	host := make([]T, n)
	_, _ = rand.NewChaCha8([32]byte{byte(r.random.Uint32()), byte(r.random.Uint32())}).Read(bytesOf(host))
	return host
}

// special returns the values at which an order is likely to go wrong: both zeros, the ends of the range, and NaNs of both signs.
func special[T algo.Number]() []T {
	edges := make([]T, 7)
	size := len(bytesOf(edges[:1]))
	sign := uint64(1) << (8*size - 1)
	for i, bits := range []uint64{0, 1, sign, sign + 1, sign - 1, sign - 2, math.MaxUint64} {
		copy(bytesOf(edges[i:i+1]), bytesOf([]uint64{bits}))
	}
	if isFloat[T]() {
		return append(edges, number[T](math.Inf(1)), number[T](math.Inf(-1)))
	}
	return edges
}

var shapes = []string{"uniform", "special", "equal", "small", "sorted", "runs"}

func keysOf[T algo.Number](r rig, shape string, n int) []T {
	keys, edges := anyBits[T](r, n), special[T]()
	length := 1 + r.random.IntN(3000)
	for i := range keys {
		switch shape {
		case "special":
			keys[i] = edges[r.random.IntN(len(edges))]
		case "equal":
			keys[i] = keys[0]
		case "small":
			keys[i] = number[T](float64(r.random.IntN(16)))
		case "runs":
			if i > 0 && r.random.IntN(length) > 0 {
				keys[i] = keys[i-1]
			}
		}
	}
	if shape == "sorted" {
		slices.SortFunc(keys, comparison[T](false))
	}
	return keys
}

// summable returns any integers, or floats whose sums are exact as float64 in every order.
func summable[T algo.Number](r rig, n int) []T {
	values := anyBits[T](r, n)
	for i := 0; isFloat[T]() && i < n; i++ {
		values[i] = number[T](float64(r.random.IntN(2001)-1000) / 64)
	}
	return values
}

// runningSums returns the sums of the first 0 to len(values) values.
func runningSums[S, T algo.Number](values []T) []S {
	sums, float, floats := make([]S, len(values)+1), 0.0, isFloat[T]()
	for i, v := range values {
		if sums[i+1] = sums[i] + S(v); floats {
			float += valueOf(v)
			sums[i+1] = number[S](float)
		}
	}
	return sums
}

// sortedPositions is the oracle of all that sorts.
func sortedPositions[T algo.Number](keys []T, descending bool) []int {
	positions, compare := make([]int, len(keys)), comparison[T](descending)
	for i := range positions {
		positions[i] = i
	}
	slices.SortFunc(positions, func(a, b int) int { return cmp.Or(compare(keys[a], keys[b]), a-b) })
	return positions
}

func gathered[T any](src []T, positions []int) []T {
	dst := make([]T, len(positions))
	for i, at := range positions {
		dst[i] = src[at]
	}
	return dst
}
