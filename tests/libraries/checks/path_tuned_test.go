//go:build !purego && (linux || !race)

package checks

const allocationFree = true
