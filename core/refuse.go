package core

import (
	"fmt"

	"github.com/cudagen/cudagen/core/internal/refusal"
	"github.com/cudagen/cudagen/generated/cuda"
)

// allocateUnlessRefused asks a resource for memory, unless a test has called coretest.FailNextAlloc.
func allocateUnlessRefused(resource MemoryResource, s *Stream, size uint64) (Allocation, error) {
	if size > 0 && refusal.Due.Load() > 0 && refusal.Take(s.device) {
		return Allocation{}, fmt.Errorf("core: allocating %d bytes: %w", size, &cuda.Error{Func: "coretest.FailNextAlloc", Result: cuda.ErrOutOfMemory})
	}
	return resource.Allocate(s, size)
}
