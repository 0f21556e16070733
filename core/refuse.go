package core

import (
	"fmt"

	"github.com/cudagen/cudagen/core/internal/testhook"
	"github.com/cudagen/cudagen/generated/cuda"
)

// allocateUnlessRefused asks a resource for memory, unless a test has called coretest.FailNextAlloc.
func allocateUnlessRefused(resource MemoryResource, s *Stream, size uint64) (Allocation, error) {
	if size > 0 && testhook.Refusals.Load() > 0 && testhook.Refuse(s.device) {
		return Allocation{}, fmt.Errorf("core: allocating %d bytes: %w", size, &cuda.Error{Func: "coretest.FailNextAlloc", Result: cuda.ErrOutOfMemory})
	}
	return resource.Allocate(s, size)
}
