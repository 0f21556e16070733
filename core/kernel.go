package core

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/cudagen/cudagen/core/internal/driver"
	"github.com/cudagen/cudagen/core/internal/kernelargs"
	"github.com/cudagen/cudagen/core/internal/launch"
	"github.com/cudagen/cudagen/core/internal/order"
	"github.com/cudagen/cudagen/generated/cuda"
)

// Kernel is a function of a [Module], and is closed with it.
type Kernel struct {
	module  *Module
	handle  cuda.Function
	name    string
	suspect *order.Suspect
	keptBy  atomic.Pointer[capture] // one that holds its module and has its name

	described bool                            // its parameters are known
	sizes     []uint64                        // of the parameters, if so
	plan      atomic.Pointer[kernelargs.Plan] // of the latest launch

	plain      *Kernel // the one without options, which may be this
	options    LaunchOptions
	attributes []cuda.LaunchAttribute // of those

	mu        sync.Mutex // of the plain one: guards variants, and is held to raise the driver's limit
	variants  map[LaunchOptions]*Kernel
	maxShared atomic.Int64 // the dynamic shared memory that a launch may ask for
}

// Kernel returns the kernel with a name: its symbol, or one of [compiler.Options.Names].
func (m *Module) Kernel(name string) (*Kernel, error) {
	if err := m.use(); err != nil {
		return nil, err
	}
	defer m.drop()
	m.mu.Lock()
	defer m.mu.Unlock()
	if k := m.kernels[name]; k != nil {
		return k, nil
	}
	k := &Kernel{module: m, name: launch.SourceName(name)}
	symbol := cmp.Or(m.lowered[name], name)
	k.suspect = &order.Suspect{symbol}
	k.plain = k
	err := m.device.ctx.Call(driver.Aside, func() (err error) {
		if k.handle, err = cuda.ModuleGetFunction(m.handle, symbol); err != nil {
			return err
		}
		shared, err := cuda.FuncGetAttribute(cuda.FuncAttributeMaxDynamicSharedSizeBytes, k.handle)
		k.maxShared.Store(int64(shared))
		if err != nil {
			return err
		}
		k.sizes, err = launch.Parameters(k.handle, m.device.version, m.parameters[symbol])
		k.described = k.sizes != nil
		return err
	})
	if errors.Is(err, cuda.ErrNotFound) {
		return nil, fmt.Errorf(`core: the module has no kernel %q; one in C++ needs extern "C", or a place in compiler.Options.Names: %w`, name, err)
	} else if err != nil {
		return nil, err
	}
	m.kernels[name] = k
	return k, nil
}

var kernelList = feature{"listing a module's kernels", 12040, 0, "ask for each by its name"}

// Kernels returns the names of the module's kernels, sorted, as [Module.Kernel] takes them. It needs CUDA 12.4.
func (m *Module) Kernels() (names []string, err error) {
	if err := m.use(); err != nil {
		return nil, err
	}
	defer m.drop()
	if err := m.device.supports(kernelList); err != nil {
		return nil, err
	}
	expressions := map[string]string{}
	for expression, symbol := range m.lowered {
		expressions[symbol] = max(expressions[symbol], expression)
	}
	if err := m.device.ctx.Call(driver.Aside, func() error {
		functions, err := cuda.ModuleEnumerateFunctions(m.handle)
		for i := 0; i < len(functions) && err == nil; i++ {
			var symbol string
			symbol, err = cuda.FuncGetName(functions[i])
			names = append(names, cmp.Or(expressions[symbol], symbol))
		}
		return err
	}); err != nil {
		return nil, err
	}
	slices.Sort(names)
	return names, nil
}

// Handle returns the driver's handle, or 0 once the module is closed.
func (k *Kernel) Handle() cuda.Function {
	if k == nil || k.module.Handle() == 0 {
		return 0
	}
	return k.handle
}

func (k *Kernel) use() error {
	if k == nil || k.module == nil {
		return errNil("kernel")
	}
	return k.module.use()
}

// query runs f in the kernel's context, once the kernel may have sharedMemory.
func (k *Kernel) query(sharedMemory int, f func() error) error {
	if err := k.use(); err != nil {
		return err
	}
	defer k.module.drop()
	if err := k.allowShared(sharedMemory); err != nil {
		return err
	}
	return k.module.device.ctx.Call(driver.Aside, f)
}

// allowShared raises the kernel's limit on dynamic shared memory, which starts at about 48 KiB whatever the device has.
func (k *Kernel) allowShared(bytes int) error {
	if uint64(bytes) <= uint64(k.maxShared.Load()) {
		return nil
	}
	if k != k.plain {
		err := k.plain.allowShared(bytes)
		k.maxShared.Store(k.plain.maxShared.Load())
		return err
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	if uint64(bytes) <= uint64(k.maxShared.Load()) {
		return nil
	}
	d := k.module.device
	err := d.ctx.Call(driver.Aside, func() error { return launch.AllowShared(d.handle, k.handle, k.name, bytes) })
	if err == nil {
		k.maxShared.Store(int64(bytes))
	}
	return err
}

// Attribute returns a property of the kernel, such as how many registers it uses.
func (k *Kernel) Attribute(attribute cuda.FunctionAttribute) (int, error) {
	var value int32
	err := k.query(0, func() (err error) {
		value, err = cuda.FuncGetAttribute(attribute, k.handle)
		return err
	})
	return int(value), err
}

// Occupancy returns how many blocks, of so many threads and bytes of dynamic shared memory, fit on a multiprocessor at once.
func (k *Kernel) Occupancy(blockSize, sharedMemory int) (int, error) {
	if blockSize < 1 || blockSize > math.MaxInt32 {
		return 0, errorf(ErrRange, "the block size is %d", blockSize)
	}
	var blocks int32
	err := k.query(sharedMemory, func() (err error) {
		blocks, err = cuda.OccupancyMaxActiveBlocksPerMultiprocessor(k.handle, int32(blockSize), uint64(sharedMemory))
		return err
	})
	return int(blocks), err
}

// BestBlockSize returns the block size with the highest occupancy, and how many such blocks fill the device.
func (k *Kernel) BestBlockSize(sharedMemory int) (blockSize, minBlocks int, err error) {
	err = k.query(sharedMemory, func() error {
		grid, block, err := cuda.OccupancyMaxPotentialBlockSize(k.handle, nil, uint64(sharedMemory), 0)
		blockSize, minBlocks = int(block), int(grid)
		return err
	})
	return blockSize, minBlocks, err
}
