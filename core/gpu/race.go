//go:build race

package gpu

import (
	"runtime"
	"unsafe"
)

const raceEnabled = true

// Between hide and show, the race detector ignores the order that locks, channels and atomics give this goroutine.
func hide() { runtime.RaceDisable() }
func show() { runtime.RaceEnable() }

func (e *edge) release() { runtime.RaceReleaseMerge(unsafe.Pointer(e)) }
func (e *edge) acquire() { runtime.RaceAcquire(unsafe.Pointer(e)) }
