package simdriver

// MaxDevices is DEVICES of c/sim.h.
const MaxDevices = 256

// leasing is the part of [Control] that core/coretest is built on. It is safe for tests that run in parallel.
type leasing struct {
	setVersion  func(version int32)
	lease       func() int32
	endLease    func(device int32)
	limitMemory func(device int32, bytes uint64)
	setHook     func(device int32, entry uintptr)
	extent      func(device int32, address uint64) uint64
}

// SetVersion takes the place of [VersionEnv]. It comes before the first driver call.
func (l *leasing) SetVersion(version int) { l.setVersion(int32(version)) }

// Lease reserves the first device that nobody uses, and adds one if there is none. It reports false at [MaxDevices].
// A leased device loads machine code, whose kernels only a [Hook] can run.
func (l *leasing) Lease() (device int, ok bool) {
	device = int(l.lease())
	return device, device >= 0
}

// EndLease gives a device back, and lifts its limit.
func (l *leasing) EndLease(device int) { l.endLease(int32(device)) }

// LimitMemory limits the sum of a leased device's allocations.
func (l *leasing) LimitMemory(device int, bytes uint64) { l.limitMemory(int32(device), bytes) }
