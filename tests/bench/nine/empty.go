package nine

import "github.com/cudagen/cudagen/core/gpu"

// four does nothing, to time its submission.
//
//cudagen:kernel
func four(_ gpu.Thread, _, _ []byte, _ float32, _ int32) {}

// fail panics in every thread.
//
//cudagen:kernel
func fail(t gpu.Thread, x []float32) { x[len(x)+t.Index()] = 1 }
