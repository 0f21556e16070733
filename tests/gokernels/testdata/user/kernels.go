package main

import (
	"github.com/cudagen/cudagen/core/gpu"
	"github.com/cudagen/cudagen/core/half"

	figures "user/shapes"
)

// The generated file must find other names for these.
var core, bundle = 1, 2

type pair[T any] struct {
	from, to []T
	none     struct{}
}

type samples []int32

var margin figures.Square

//cudagen:kernel
func perimeters(t gpu.Thread, squares []figures.Square, stream samples, config, int int32, _ bool, samples ...int32) {
	stream[t.Index()] = squares[t.Index()].Perimeter() + config + int + samples[0] + margin.Side
}

//cudagen:kernel [half.Float16] [[2]uint8]
//cudagen:kernel threads=32 Größe=[figures.Square]
func move[T any](t gpu.Thread, p pair[T]) { p.to[t.Index()] = p.from[t.Index()] }

type arguments struct{ n int32 }

//cudagen:kernel
func thread(t gpu.Thread, a arguments, thread1 []int32) { thread1[0] = a.n + row()[0] }

var table [2]int32

func row() []int32 { return table[:] }

var _ half.Float16
