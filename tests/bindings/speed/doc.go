// Package speed compares the cost of one call of cuDriverGetVersion through the bindings, cgo and purego.
//
//	go test -run NONE -bench . ./tests/bindings/speed
//
// It uses the machine's driver, or the one in the test cache if there is none, and needs no GPU.
package speed
