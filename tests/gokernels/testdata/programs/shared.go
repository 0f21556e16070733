package main

import (
	"iter"
	"math"
)

// What the random programs call.

type integer interface {
	~int | ~int8 | ~int16 | ~int32 | ~int64 | ~uint | ~uint8 | ~uint16 | ~uint32 | ~uint64 | ~uintptr
}

type level int16

func (l level) twice() level { return l * 2 }

type inner struct {
	flag bool
	wide uint64
}

func (in *inner) bump(by uint64) { in.wide += by; in.flag = !in.flag }

type record struct {
	small int8
	inner
	bytes [3]uint8
	ratio float32
}

func (r record) total() int { return int(r.small) + int(r.wide) + int(r.bytes[1]) }

var squares = [8]int32{0, 1, 4, 9, 16, 25, 7: -49}

var records = []record{{small: 1, bytes: [3]uint8{1: 7}}, {2, inner{true, 1 << 40}, [3]uint8{1, 2, 3}, 0.5}}

func keep(out []uint64, v uint64) { out[7] = out[7]*1000003 ^ v }

func bit(b bool) uint64 {
	if b {
		return 1
	}
	return 0
}

// floatBits makes all NaNs the same, since Go does not say which one an operation gives.
func floatBits(f float64) uint64 {
	if f != f {
		return 1
	}
	return math.Float64bits(f)
}

// tame returns a number that every integer type holds, since Go leaves other conversions open.
func tame[F float32 | float64](f F) F {
	if f >= 0 && f < 127 {
		return f
	}
	return 3.75
}

func choose[T any](first bool, a, b T) T {
	if first {
		return a
	}
	return b
}

func apply[T any](v T, f func(T) T) T { return f(f(v)) }

func divide[T integer](a, b T) (quotient, rest T) {
	if b == 0 {
		return a, 1
	}
	quotient, rest = a/b, a%b
	return
}

func sum[T integer](values ...T) (total T) {
	for _, v := range values {
		total += v
	}
	return total
}

func steps(from, to, by int) iter.Seq[int] {
	return func(yield func(int) bool) {
		for i, fuel := from, 20; i < to && fuel > 0; i, fuel = i+by, fuel-1 {
			if !yield(i) {
				return
			}
		}
	}
}

func filter[T any](all iter.Seq[T], wanted func(T) bool) iter.Seq[T] {
	return func(yield func(T) bool) {
		for v := range all {
			if wanted(v) && !yield(v) {
				return
			}
		}
	}
}
