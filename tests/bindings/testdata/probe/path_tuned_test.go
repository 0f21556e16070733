//go:build !purego && (linux || !race)

package probe

const allocationFree = true
