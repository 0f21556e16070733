//go:build !race

package header

const slowdown = 1
