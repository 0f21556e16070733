package driver

import (
	"sync"

	"github.com/cudagen/cudagen/generated/cuda"
)

// pools keeps the destruction of a pool apart from waits for events, since the 13.0 driver crashes in a wait that overlaps one.
// It is the process's, as devices that were opened apart share a context.
var pools sync.RWMutex

// DestroyPool is the driver's function, for use inside a call.
func DestroyPool(pool cuda.MemoryPool) error {
	pools.Lock()
	defer pools.Unlock()
	return cuda.MemPoolDestroy(pool)
}

// SynchronizeEvent is the driver's function, for use inside a call. The event must have happened.
func SynchronizeEvent(event cuda.Event) error {
	pools.RLock()
	defer pools.RUnlock()
	return cuda.EventSynchronize(event)
}
