package testhook

import (
	"sync"
	"unsafe"

	"github.com/cudagen/cudagen/core/gpu"
)

// GoKernel is how the CPU runs a launch of a kernel that is written in Go.
type GoKernel struct {
	Name       string
	MaxThreads int // of a block; 0 if the kernel states none
	// Bind decodes the arguments of a launch, less the last, which is the report. It asks for the memory of each slice that is
	// not empty, in order.
	Bind func(args [][]byte, memory func(address uint64, bytes int) unsafe.Pointer) func(gpu.Thread)
	// Words returns what to put in the launch's report for an error of the runner.
	Words func(err error) [6]uint64
}

// GoKernels has a *GoKernel for the symbol of each one whose package has been loaded.
var GoKernels sync.Map

// FindGoKernel returns nil for a kernel that is not written in Go.
func FindGoKernel(symbol string) *GoKernel {
	found, _ := GoKernels.Load(symbol)
	k, _ := found.(*GoKernel)
	return k
}

// CheckSources is nil in a program without coretest. It fails if a package's kernels no longer have a digest.
// The folder is where the package was compiled, which may be gone.
var CheckSources func(importPath, dir, digest string) error
