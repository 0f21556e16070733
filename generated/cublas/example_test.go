package cublas_test

import (
	"github.com/cudagen/cudagen/core"
	"github.com/cudagen/cudagen/generated/cublas"
)

// This computes y += 2x on a stream of package core.
func Example() {
	var stream *core.Stream
	var x, y core.Buffer[float32]

	_ = stream.Do(func(core.Work) error {
		h, err := cublas.Create()
		if err != nil {
			return err
		}
		defer cublas.Destroy(h) //nolint:errcheck // the work's own error matters more
		if err := cublas.SetStream(h, stream.Handle()); err != nil {
			return err
		}
		alpha := float32(2)
		return cublas.Saxpy(h, int32(x.Len()), cublas.OnHost(&alpha), x.Ptr(), 1, y.Ptr(), 1)
	}, x.Bytes(), y.Bytes())
}
