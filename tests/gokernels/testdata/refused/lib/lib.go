package lib

var Limit = 3

func Grow(x []int) []int { return deeper(x) }

func deeper(x []int) []int {
	return append(x, 1) // want append needs a heap.*\n\tdeeper is called by Grow at .*lib.go:5:\d+\n\tGrow is called by heap at .*kernels.go:\d+
}

type Hidden struct{ x []int }
