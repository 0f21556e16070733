//go:build purego || (!linux && race)

package checks

// purego allocates, and under the race detector a sync.Pool drops what it is given.
const allocationFree = false
