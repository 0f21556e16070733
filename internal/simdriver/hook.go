package simdriver

import (
	"strings"
	"sync"
	"sync/atomic"
	"unsafe"
)

// Launch is a kernel that its stream has reached.
type Launch struct {
	Symbol       string
	Device       int
	Grid, Block  [3]uint32
	SharedMemory uint32
	Args         [][]byte // valid until the hook returns
}

// Outcome is a hook's answer. The values are those of c/stand_in.c.
type Outcome int32

// The outcomes.
const (
	Declined Outcome = iota // the interpreter is to run the kernel
	Ran
	Failed // which ruins the context, as a kernel's fault does
)

// Hook is offered every kernel of a device, on a thread of the library. It must return, and must not call the driver.
type Hook func(*Launch) Outcome

type rawLaunch struct {
	symbol      *byte
	symbolSize  int
	params      *struct{ offset, size int }
	paramCount  int
	data        *byte
	dataSize    int
	grid, block [3]uint32
	shared      uint32
	device      int32
	outcome     Outcome
}

var (
	hooks [MaxDevices + 1]atomic.Pointer[Hook]
	// A process can make few entry points, so all hooks share one.
	hookEntry = sync.OnceValue(func() uintptr { return newCallback(offer) })
)

func offer(raw *rawLaunch) uintptr {
	hook := hooks[raw.device].Load()
	if hook == nil {
		hook = hooks[OtherDevices].Load()
	}
	if hook == nil {
		return 0
	}
	launch := &Launch{
		Symbol: strings.Clone(unsafe.String(raw.symbol, raw.symbolSize)), Device: int(raw.device),
		Grid: raw.grid, Block: raw.block, SharedMemory: raw.shared,
	}
	data := unsafe.Slice(raw.data, raw.dataSize)
	for _, p := range unsafe.Slice(raw.params, raw.paramCount) {
		launch.Args = append(launch.Args, data[p.offset:][:p.size])
	}
	raw.outcome = (*hook)(launch)
	return 0
}

// OtherDevices stands for the devices that have no hook. Its hook is offered only the kernels that the interpreter cannot run.
const OtherDevices = MaxDevices

// SetHook gives a leased device a hook, or with nil takes it away.
func (l *leasing) SetHook(device int, hook Hook) {
	if hook == nil {
		l.setHook(int32(device), 0)
		hooks[device].Store(nil)
		return
	}
	hooks[device].Store(&hook)
	l.setHook(int32(device), hookEntry())
}

// Memory returns the bytes from an address to the end of its allocation, or nil if a kernel of the device cannot reach it now.
func (l *leasing) Memory(device int, address uint64) []byte {
	size := l.extent(int32(device), address)
	if size == 0 {
		return nil
	}
	return unsafe.Slice(*(**byte)(unsafe.Pointer(&address)), size) // simulated memory is the host's
}
