package kernels

import (
	"iter"
	"math"

	"github.com/cudagen/cudagen/core/gpu"
	"github.com/cudagen/cudagen/core/half"
)

// word holds the bits of an element.
type word interface {
	uint8 | uint16 | uint32 | uint64
}

// accumulator is what elements are combined in.
type accumulator interface{ uint32 | ~uint64 | float64 }

// Class says what the bits of a number mean.
type Class int32

// The classes. A Float of two bytes is a half.Float16.
const (
	Unsigned Class = iota
	Signed
	Float
	BFloat
)

// Type is a type of number.
type Type struct {
	Size  int32
	Class Class
}

// IsFloat reports whether it is no integer.
func (t Type) IsFloat() bool { return t.Class >= Float }

// Float64 returns the value of a float of the type.
func (t Type) Float64(bits uint64) float64 { return widenFrom[float64](bits, t) }

// Order maps numbers to unsigned ones of their width that compare as cmp.Compare has it, or the other way round.
type Order struct{ Magnitude, Zero, Largest, Flip uint64 }

// Order returns the order of the type's numbers.
func (t Type) Order(descending bool) Order {
	all := uint64(math.MaxUint64) >> (64 - 8*t.Size)
	o := Order{Magnitude: all, Largest: all}
	if t.Class != Unsigned {
		o.Zero = all/2 + 1
	}
	if t.IsFloat() {
		o.Magnitude, o.Largest = all/2, narrowTo(math.Inf(1), t)
	}
	if descending {
		o.Flip = all
	}
	return o
}

func ordered[K word](k K, o Order) K {
	magnitude := k & K(o.Magnitude)
	key := K(o.Zero) + magnitude
	if magnitude != k {
		key = K(o.Zero) - magnitude
	}
	if magnitude > K(o.Largest) { // NaN
		key = 0
	}
	return key ^ K(o.Flip)
}

func ofIntegers[K word](o Order) bool { return K(o.Magnitude) == ^K(0) }

// leastOf returns the least ordered key of an octet, of which some are valid. For all eight it first finds the element in a finer
// order that costs half as much, in which -0 comes before 0, and NaNs differ.
func leastOf[K word](items *[Octet]K, valid int32, o Order) K {
	least := ^K(0)
	if valid < Octet {
		for j := range Octet - 1 {
			if int32(j) < valid {
				least = min(least, ordered(items[j], o))
			}
		}
		return least
	}
	mirrored, flip := K(o.Magnitude), K(o.Zero^o.Flip)
	if ofIntegers[K](o) {
		mirrored = 0
	}
	mirror := func(k K) K { return k ^ -(k>>(8*gpu.SizeOf[K]()-1))&mirrored }
	turn := (K(o.Magnitude-o.Largest) ^ K(o.Flip)) - K(o.Flip) // brings the positive NaNs round to the negative ones
	for j := range Octet {
		least = min(least, (mirror(items[j])^flip)+turn)
	}
	return ordered(mirror((least-turn)^flip), o)
}

// orderedBits is for an element of any width, whose bits are the low ones of k.
func orderedBits(k uint64, o Order) uint64 { return ordered(k, o) & (o.Magnitude | o.Zero) }

func isFloat[A accumulator]() bool {
	_, is := any(A(0)).(float64)
	return is
}

func widen[A accumulator, K word](k K, class Class) A {
	switch size := gpu.SizeOf[K](); {
	case !isFloat[A]():
		var sign K
		if class == Signed && size < gpu.SizeOf[A]() {
			sign = ^(^K(0) >> 1)
		}
		return A(k^sign) - A(sign)
	case size == 8:
		return A(math.Float64frombits(uint64(k)))
	case size == 4:
		return A(math.Float32frombits(uint32(k)))
	case class == BFloat:
		return A(half.BFloat16(k).Float32())
	}
	return A(half.Float16(k).Float32())
}

func narrow[K word, A accumulator](a A, class Class) K {
	switch size := gpu.SizeOf[K](); {
	case !isFloat[A]():
		return K(a)
	case size == 8:
		return K(math.Float64bits(float64(a)))
	case size == 4:
		return K(math.Float32bits(float32(a)))
	case class == BFloat:
		return K(half.ToBFloat16(float64(a)))
	}
	return K(half.ToFloat16(float64(a)))
}

func widenFrom[A accumulator](bits uint64, t Type) A {
	switch t.Size {
	case 8:
		return widen[A](bits, t.Class)
	case 4:
		return widen[A](uint32(bits), t.Class)
	case 1:
		if !isFloat[A]() {
			return widen[A](uint8(bits), t.Class)
		}
	}
	return widen[A](uint16(bits), t.Class)
}

func narrowTo[A accumulator](a A, t Type) uint64 {
	switch t.Size {
	case 8:
		return narrow[uint64](a, t.Class)
	case 4:
		return uint64(narrow[uint32](a, t.Class))
	}
	return uint64(narrow[uint16](a, t.Class))
}

// get returns the bits of an element of so many bytes.
func get(src []byte, size int32, i int) uint64 {
	switch size {
	case 8:
		return gpu.Reinterpret[uint64](src)[i]
	case 4:
		return uint64(gpu.Reinterpret[uint32](src)[i])
	case 2:
		return uint64(gpu.Reinterpret[uint16](src)[i])
	}
	return uint64(src[i])
}

func put(dst []byte, size int32, i int, bits uint64) {
	switch size {
	case 8:
		gpu.Reinterpret[uint64](dst)[i] = bits
	case 4:
		gpu.Reinterpret[uint32](dst)[i] = uint32(bits)
	case 2:
		gpu.Reinterpret[uint16](dst)[i] = uint16(bits)
	default:
		dst[i] = uint8(bits)
	}
}

// window returns up to n elements from a position on. Comparing with its length is cheap, and proves an index.
func window[T any](s []T, from, n int) []T {
	s = s[min(max(from, 0), len(s)):]
	return s[:min(len(s), n)]
}

// Octet is how many neighbouring elements a thread reads at once.
const Octet = 8

// fetch returns the elements from at on, and how many of them exist. The rest are 0.
func fetch[K word](src []K, at int) (items [Octet]K, valid int32) {
	if uint(at) <= uint(len(src)) && len(src)-at >= Octet {
		gpu.Load(items[:], src[at:])
		return items, Octet
	}
	rest := window(src, at, Octet)
	for j := range Octet {
		if j < len(rest) {
			items[j] = rest[j]
		}
	}
	return items, int32(len(rest))
}

// octets yields where this thread's octets of n elements start.
func octets(t gpu.Thread, n int) iter.Seq[int] {
	return func(yield func(int) bool) {
		for i := range t.Each((n + Octet - 1) / Octet) {
			if !yield(i * Octet) {
				return
			}
		}
	}
}

func add[A accumulator | int](a, b A) A { return a + b }
