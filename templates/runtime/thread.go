package bindings

import (
	"runtime"
	"sync/atomic"
)

// threadLocks counts the calls that have begun something on their thread, and have not been ended.
var threadLocks atomic.Int64

// lockThread keeps the goroutine on its thread from a call that begins something there, unless that fails.
func lockThread() {
	runtime.LockOSThread()
	threadLocks.Add(1)
}

// unlockThread undoes lockThread. An end without a beginning leaves the caller's own lock alone.
func unlockThread() {
	for n := threadLocks.Load(); n > 0; n = threadLocks.Load() {
		if threadLocks.CompareAndSwap(n, n-1) {
			runtime.UnlockOSThread()
			return
		}
	}
}
