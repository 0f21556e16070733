package dlpack_test

import (
	"log"
	"unsafe"

	"github.com/cudagen/cudagen/core"
	"github.com/cudagen/cudagen/core/dlpack"
	"github.com/cudagen/cudagen/generated/cuda"
)

var (
	stream   *core.Stream
	scores   core.Buffer[float32]
	consumer cuda.Stream    // what Python passed to __dlpack__
	capsule  unsafe.Pointer // what a capsule points to
)

func ExampleExport() {
	defer scores.Close() // the tensor keeps the memory
	tensor, err := dlpack.Export(scores, stream, consumer, &dlpack.ExportOptions{Shape: []int{32, 10}})
	if err != nil {
		log.Print(err)
		return
	}
	capsule = unsafe.Pointer(tensor)
}

func ExampleImport() {
	tensor := (*dlpack.Tensor)(capsule)
	x, shape, err := dlpack.Import[float32](tensor, stream, nil)
	if err != nil {
		tensor.Delete()
		log.Print(err)
		return
	}
	defer x.Close() // waits for the fill, and deletes the tensor
	log.Print(shape, x.Fill(stream, 0))
}
