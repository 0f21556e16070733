//go:build race

package header

// slowdown allows for the race detector, under which parsing is many times slower.
const slowdown = 20
