package main

import (
	"cmp"
	"encoding/binary"
	"image/color"
	"iter"
	"math"
	"math/bits"
	"math/cmplx"
	"math/rand/v2"
	"slices"
	"sort"
	"sync/atomic"
	"unicode/utf8"

	"github.com/cudagen/cudagen/core/gpu"
	"github.com/cudagen/cudagen/core/half"
)

// These cover what the random programs do not write. Each runs with the same arguments as those.

//cudagen:kernel
func standardLibrary(t gpu.Thread, a, b int, x []int32, out []uint64) {
	var source rand.PCG
	source.Seed(uint64(a), uint64(b))
	out[0] = source.Uint64()
	var bytes [12]byte
	binary.BigEndian.PutUint64(bytes[2:], uint64(a))
	out[1] = uint64(binary.LittleEndian.Uint32(bytes[b&7:]))
	out[2] = uint64(slices.Index(x, x[len(x)/2])) + uint64(slices.Max(x))<<8
	slices.Reverse(x)
	out[3] = uint64(sort.Search(100, func(i int) bool { return i*i >= a }))
	out[4] = uint64(cmp.Compare(float32(a)/float32(b), 1)) + uint64(cmp.Or(a, b, 3))
	r, _, _, alpha := color.NRGBA{uint8(a), 2, 3, uint8(b)}.RGBA()
	out[5] = uint64(r)<<32 | uint64(alpha)
	out[6] = uint64(utf8.EncodeRune(bytes[:], rune(a*1000))) + uint64(bytes[1])<<8
	out[7] = floatBits(real(cmplx.Conj(complex(float64(a), 2))))
	for i, v := range slices.Backward(x[:min(len(x), 5)]) {
		out[8] = out[8]*3 + uint64(i) + uint64(v)
	}
	for chunk := range slices.Chunk(x, 7) {
		out[9] = out[9]*5 + uint64(len(chunk))
	}
	i, found := slices.BinarySearch(squares[:6], int32(a))
	out[10] = uint64(i)*2 + bit(found)
}

//cudagen:kernel
func exactMath(t gpu.Thread, a, b int, x []int32, out []uint64) {
	f, g := float64(a)/7, float64(b)/float64(x[0]&3)
	fraction, exponent := math.Frexp(f)
	whole, rest := math.Modf(g)
	for _, v := range [...]float64{
		fraction, float64(exponent), whole, rest, math.Ldexp(f, b&63), math.Max(f, g), math.Min(g, math.NaN()), math.Max(math.Inf(1), g),
		math.Dim(f, g), math.Mod(f, g), math.Remainder(f, 3), math.RoundToEven(float64(a) / 2), math.Round(float64(a) / 2), math.Copysign(3, f),
		math.Nextafter(f, g), math.Pow10(a), math.FMA(f, f, g), math.Logb(f), float64(math.Ilogb(g)), float64(bit(math.IsInf(g, 0))),
		float64(gpu.Sqrt(float32(f))), float64(gpu.FMA(float32(f), 3, 1)), float64(gpu.Round(float32(f))), float64(float32(math.Sqrt(float64(float32(f))))),
	} {
		keep(out, floatBits(v))
	}
}

//cudagen:kernel
func wideArithmetic(t gpu.Thread, a, b int, x []int32, out []uint64) {
	out[0], out[1] = bits.Mul64(uint64(a), uint64(b))
	out[2], out[3] = bits.Add64(uint64(a), uint64(b), 1)
	out[4] = uint64(bits.Reverse8(uint8(a))) + uint64(bits.Reverse16(uint16(a))) + bits.ReverseBytes64(uint64(b)) + uint64(bits.Reverse(uint(a)))
	out[5] = uint64(bits.LeadingZeros8(uint8(a)) + bits.TrailingZeros16(uint16(b))<<8 + bits.Len(uint(a))<<16 + bits.OnesCount(uint(b))<<24)
	if uint64(b) > uint64(a) {
		out[6], out[7] = bits.Div64(uint64(a), 5, uint64(b))
	}
}

//cudagen:kernel
func halves(t gpu.Thread, a, b int, x []int32, out []uint64) {
	values := [3]float32{float32(a) / 3, float32(b) * 1e-6, float32(x[0])}
	var narrow [3]half.Float16
	var coarse [3]half.BFloat16
	half.Narrow(narrow[:], values[:])
	half.Narrow(coarse[:], values[:])
	for i := range values {
		keep(out, uint64(narrow[i])<<16|uint64(coarse[i]))
		keep(out, floatBits(float64(narrow[i].Float32()+coarse[i].Float32())))
	}
	out[9] = uint64(half.ToFloat16(float64(a) / 1000))
}

//cudagen:kernel
func atomics(t gpu.Thread, a, b int, x []int32, out []uint64) {
	var own atomic.Int64
	var flag atomic.Bool
	out[0] = uint64(own.Add(int64(a))) + uint64(own.Swap(int64(b))) + bit(own.CompareAndSwap(int64(a), 9)) + bit(flag.Swap(true)) + bit(flag.Load())
	out[1] = uint64(atomic.AddInt32(&x[0], int32(a))) + uint64(atomic.OrInt32(&x[0], 64)) + uint64(own.Load())
	var local int32
	p := choose(a > b, &local, &x[0])
	out[2] = uint64(gpu.AtomicMin(p, int32(-b))) + uint64(gpu.AtomicXor(p, 5)) + uint64(gpu.AtomicMax(&out[3], uint64(a))) + uint64(local)
	total := gpu.Shared[float32](t)
	gpu.AtomicStore(total, 1.5)
	gpu.AtomicAdd(total, float32(a))
	out[4] = floatBits(float64(gpu.AtomicSwap(total, 2) + gpu.AtomicLoad(total)))
	for old := gpu.AtomicLoad(&out[5]); !gpu.AtomicCompareAndSwap(&out[5], old, old+uint64(b)); {
		old = gpu.AtomicLoad(&out[5])
	}
}

type shape interface{ area() int }

type square struct{ side int }

func (s square) area() int { return s.side * s.side }

type strip struct {
	square
	n int
}

func (s *strip) area() int { return s.square.area() * s.n }

func areas[S shape](shapes ...S) (total int) {
	for _, s := range shapes {
		total += s.area()
	}
	return total
}

type stack[T any] struct {
	items [6]T
	n     int
	less  func(a, b T) bool
}

func (s *stack[T]) push(v T) {
	if s.n == 0 || s.less(s.items[s.n-1], v) {
		s.items[s.n] = v
		s.n++
	}
}

func (s *stack[T]) all(yield func(int, T) bool) {
	for i := 0; i < s.n && yield(i, s.items[i]); i++ {
	}
}

func width[T int8 | float64 | level](v T) int {
	switch v := any(v).(type) {
	case int8:
		return int(v)
	case float64:
		return int(tame(v))
	}
	return -1
}

//cudagen:kernel
func methodsAndGenerics(t gpu.Thread, a, b int, x []int32, out []uint64) {
	long := strip{square{a}, b}
	out[0] = uint64(areas(square{a}, square{b}) + areas(&long))
	bound, unbound := long.square.area, (*strip).area
	long.side++
	out[1] = uint64(bound() + unbound(&long))
	out[2] = uint64(width(int8(a)) + width(float64(b)) + width(level(a)))
	index := t.Index
	out[3] = uint64(index() + gpu.Thread.Lane(t))
	s := stack[int32]{less: cmp.Less[int32]}
	for _, v := range x[:min(len(x), a&15)] {
		s.push(v >> 28)
	}
	for i, v := range s.all {
		out[4] = out[4]*7 + uint64(i) + uint64(v)
	}
}

func counter() (next func() int, reset func()) {
	n := 0
	return func() int { n++; return n }, func() { n = -5 }
}

func pairs[T any](all iter.Seq[T]) iter.Seq2[T, T] {
	return func(yield func(T, T) bool) {
		for a := range all {
			for b := range all {
				if !yield(a, b) {
					return
				}
			}
		}
	}
}

func firstPair(n, product int) (int, int) {
	for a, b := range pairs(filter(steps(0, n, 1), func(i int) bool { return i != 2 })) {
		if a*b == product {
			return a, b
		}
	}
	return -1, -1
}

//cudagen:kernel
func closures(t gpu.Thread, a, b int, x []int32, out []uint64) {
	next, reset := counter()
	out[0] = uint64(next() + 10*next())
	reset()
	out[1] = uint64(next())
	p, q := firstPair(a, b)
	out[2] = uint64(p<<8 + q)
	for i := 0; i < 6; i++ {
		skip := func() { i += b & 1 }
		for j := range t.Each(3) {
			for k := range t.Each(j) {
				out[3] = out[3]*3 + uint64(i+j+k)
			}
		}
		skip()
	}
	var unset func()
	if unset == nil && a == 3 {
		unset()
	}
}

func assert(holds bool, message string) {
	if !holds {
		panic(message)
	}
}

//cudagen:kernel
func panics(t gpu.Thread, a, b int, x []int32, out []uint64) {
	out[0] = 1
	switch x[0] & 15 {
	case 0:
		assert(a > 2, "100% wrong")
	case 1:
		panic(a)
	case 2:
		panic(uint64(b))
	case 3:
		panic(float32(a) / 3)
	case 4:
		panic(float64(b) / 7)
	case 5:
		panic(a > b)
	case 6:
		out[1] = choose(a > b, &inner{wide: 4}, nil).wide
	case 7:
		out[1] = uint64([4]int32(x[min(len(x), 2):])[3])
	case 8:
		(*[30]int32)(x)[29] = 7
	case 9:
		out[1] = uint64("hex digits"[a])
	case 10:
		out[1] = uint64(x[uint64(a)])
	case 11:
		out[1] = uint64(cap(x[1:a:b]))
	case 12:
		out[1] = uint64(len(squares[a:b]))
	default:
		out[1] = uint64(any(a).(int))
	}
}

//cudagen:kernel
func constantStrings(t gpu.Thread, a, b int, x []int32, out []uint64) {
	text := "añb€"
	for i, r := range text {
		out[0] = out[0]*31 + uint64(i) + uint64(r)
	}
	var bytes [5]byte
	out[1] = uint64(copy(bytes[a&3:], text[1:])) + uint64(bytes[4]) + uint64(len(text)) + bit(text == "b") + bit(text < "b")
}

func total[T half.Float16 | float32](t gpu.Thread, v T, text string) (sum float32) {
	_, isHalf := any(v).(half.Float16)
	for range t.Each(2) {
		if isHalf {
			sum += half.Float16(v).Float32()
		} else {
			sum += float32(v)
		}
		for _, r := range text[1:] {
			sum += float32(r)
		}
	}
	return sum
}

//cudagen:kernel
func capturedConstants(t gpu.Thread, a, b int, x []int32, out []uint64) {
	out[0] = floatBits(float64(total(t, half.ToFloat16(float32(a&7)), "abc") + total(t, float32(b), "é€")))
	changed, addressed := 1, 2
	var late int
	read := func() int { return late }
	early := apply(0, func(int) int { return read() })
	late = 3
	p := &addressed
	for range t.Each(a & 3) {
		keep(out, uint64(changed+addressed<<8+read()<<16+early<<24))
		func() { changed++ }()
		*p++
	}
}

type grid struct {
	cells [9][9]int16
	rows  [2][]int32
	_     int
	end   struct{}
}

func (g grid) moved(by int16) grid {
	g.cells[1][2] += by
	return g
}

//cudagen:kernel
func largeValues(t gpu.Thread, a, b int, x []int32, out []uint64) {
	g := grid{rows: [2][]int32{x, x[len(x)/2:]}}
	g.cells[a&7][b&7] = 5
	h := g
	for range a & 3 {
		h = h.moved(int16(b))
	}
	out[0] = bit(h.cells == g.cells) + uint64(h.cells[1][2])<<1 + uint64(h.rows[b&1][0])<<20
	for i, row := range g.cells {
		g.cells[8][i] = 3
		out[1] = out[1]*3 + uint64(row[i])
	}
	var pointers [40]*int32
	pointers[a&31] = &x[0]
	copied := pointers
	if p := copied[b&31]; p != nil {
		*p++
	}
	var nothing [5]struct{}
	var empty []int32
	out[2] = uint64(len(nothing[a&3:])) + bit(empty == nil) + bit(x[:0] == nil) + bit(nothing == [5]struct{}{}) + bit(empty[:0] == nil)
	var items [8]int32
	gpu.Load(items[:], x[min(b&7, len(x)):][:max(8, len(x)&0)])
	items[0], items[7] = items[7], items[0]
	gpu.Store(x, items[:4])
}

//cudagen:kernel
func jumps(t gpu.Thread, a, b int, x []int32, out []uint64) {
	i := 0
again:
	if i < a&7 {
		out[i] += uint64(i)
		i++
		goto again
	}
	for v := range steps(0, 9, 1) {
		for w := range steps(0, v, 2) {
			if v*w == b {
				goto done
			}
			out[8] += uint64(w)
		}
	}
	out[9] = 1
done:
	//cudagen:unroll
	for k := range 4 {
		out[10+k] = gpu.BlockReduce(t, uint64(k+a), func(p, q uint64) uint64 { return p + q })
	}
}

//cudagen:kernel
func ranges(t gpu.Thread, a, b int, x []int32, out []uint64) {
	var none *grid
	var rows [2][3]int
	for i := range none.cells {
		out[0] += uint64(i)
	}
	for i := range &rows[a] {
		out[1] += uint64(i)
	}
	for range [40]int32(x) {
		out[2]++
	}
	for i := range rows[choose(a > 3, b, 0)] {
		out[8] += uint64(i)
	}
}

//cudagen:kernel
func orderOfReads(t gpu.Thread, a, b int, x []int32, out []uint64) {
	v, r, list := a, record{small: 1}, [3]int{}
	f := func() int { v++; r.small++; x[0]++; list[1]++; return b }
	both := func() (int, int) { return v, f() }
	early := v
	out[0] = uint64(early + v + f())
	out[1+v&1] = uint64(f())
	out[3] = uint64(int(r.small)*int(x[0]) + f() + list[1] + f())
	v += f()
	p, q := v, f()
	out[4] = uint64(p<<8 + q + sum(both()))
	out[5] = uint64(choose(v > f(), v, f()) + min(v, 99) + f() + len(x[x[0]&1:]) + f())
	out[6] = uint64([2]int{v, f()}[0] + record{small: int8(v), ratio: float32(f())}.total() + r.total() + f())
	out[10] = uint64(int(x[0]) + v + sum(divide(7, 2)) + f())
	var (
		first  = v
		second = f()
	)
	list[v&1], list[2] = v, f()
	list[0], list[1] = list[1], list[0]
	out[7] = uint64(first + second + list[0]<<4 + list[1]<<8)
	switch v {
	case f(), f():
		out[8] = 1
	}
	if w := v; w+v > f() {
		out[9] = uint64(w)
	}
	out[11] = uint64(v) + bit(a > 1 && f() > 2) + uint64(x[0])<<8 + bit(a > 5 || b > 1 && bit(b > 4 || f() > 0) > 0)<<32
	out[12] = uint64(record{small: int8(v), inner: inner{flag: (a > 3 || b > 3) && f() > 1}}.total())
}

type tally struct{ n int }

func (t tally) plus(n int) int { return t.n*100 + n }
func (t *tally) next() int     { t.n++; return t.n }

//cudagen:kernel
func orderOfImpliedReads(t gpu.Thread, a, b int, x []int32, out []uint64) {
	p, s := &tally{a}, []int{1, 2}
	embedded := struct{ *tally }{p}
	out[0] = uint64(p.plus(p.next()))
	out[1] = uint64(embedded.plus(func() int { embedded.tally = &tally{b}; return 0 }()))
	out[2] = uint64(func(f func(int) int, n int) int { return f(n) }(p.plus, p.next()))
	out[3] = uint64(func(list []int, _ int) int { return list[0] }([]int{p.n}, p.next()))
	out[4] = uint64(func(copied *int, _ int) int { return *copied }(new(p.n), p.next()))
	out[5] = uint64((*[1]int)(s)[0] + func() int { s = s[1:]; return 0 }())
}

func as[To, From any](v From) To { return any(v).(To) }

//cudagen:kernel
func rarePanics(t gpu.Thread, a, b int, x []int32, out []uint64) {
	var none *tally
	switch x[0] & 7 {
	case 0:
		f := (*tally).plus
		out[0] = uint64(f(none, 1))
	case 1:
		out[0] = 1
		out[1] = uint64(none.plus(func() int { out[2] = 1; return 0 }()))
	case 2:
		out[0] = uint64(as[rune]([2]byte{}))
	case 3:
		as[struct{}](struct{ a, b level }{})
	case 4:
		var late func(int) bool
		for range func(yield func(int) bool) { late = yield } {
			out[0]++
		}
		late(1)
	case 5:
		panic("runtime error: not Go's own")
	}
}
