package templates

import _ "embed"

// KernelPrelude is the C++ that `cudagen kernels` writes its probes and assertions with.
//
//go:embed kernels/prelude.cuh
var KernelPrelude string
