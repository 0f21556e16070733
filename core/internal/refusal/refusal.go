// Package refusal lets coretest make an allocation of core's fail. The driver could not: core asks it again after a failure,
// and a cache does not ask it at all.
package refusal

import (
	"sync"
	"sync/atomic"
)

var (
	total atomic.Int64
	mu    sync.Mutex      // guards due, and changes of total
	due   = map[any]int{} // by *core.Device
)

// Any reports whether any device has a refusal due. It is all that an allocation pays outside tests.
func Any() bool { return total.Load() != 0 }

// Add makes one more allocation on a device fail.
func Add(device any) {
	mu.Lock()
	defer mu.Unlock()
	due[device]++
	total.Add(1)
}

// Take uses up one refusal of a device, and reports whether there was one.
func Take(device any) bool {
	if !Any() {
		return false
	}
	mu.Lock()
	defer mu.Unlock()
	if due[device] == 0 {
		return false
	}
	if due[device]--; due[device] == 0 {
		delete(due, device)
	}
	total.Add(-1)
	return true
}
