// A program for `cudagen requires` to read. Package core imports NVRTC's, which it does not use.
package main

import (
	"github.com/cudagen/cudagen/core"
	"github.com/cudagen/cudagen/generated/cublas"
	"github.com/cudagen/cudagen/generated/nccl"
)

func main() {
	_, _, _, _ = core.OpenDevice, cublas.Sgemm, nccl.AllReduce, nccl.CommShrinkRaw
}
