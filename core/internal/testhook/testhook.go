// Package testhook is what coretest changes in core's behaviour.
package testhook

import (
	"context"
	"sync/atomic"
)

// The driver could not make one allocation fail: core asks it again after a failure, and a cache does not ask it at all.
var (
	// Refusals counts the allocations that are to fail. Loading it is all that an allocation pays outside tests.
	Refusals atomic.Int64
	// Refuse uses up a refusal of a *core.Device, and reports whether there was one. It is set before Refusals is raised.
	Refuse func(device any) bool
)

// OpenGuarded opens a *core.Device with guards around its buffers, unless CUDAGEN_DEBUG is 0. Setting off leaves them out of later buffers.
var OpenGuarded func(ordinal int) (device any, off *atomic.Bool, err error)

// PreferPTX is set when the driver is simulated. That runs simple kernels from PTX, and none from machine code.
var PreferPTX atomic.Bool

// FlushTensors is dlpack.Flush in a program that has that package, and nil in any other.
var FlushTensors func(context.Context) error
