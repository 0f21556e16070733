// Package refusal lets coretest make an allocation of core's fail. The driver could not: core asks it again after a failure,
// and a cache does not ask it at all.
package refusal

import "sync/atomic"

var (
	// Due counts the allocations that are to fail. Loading it is all that an allocation pays outside tests.
	Due atomic.Int64
	// Take uses up a refusal of a *core.Device, and reports whether there was one. It is set before Due is raised.
	Take func(device any) bool
)
