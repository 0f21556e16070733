package texture_test

import (
	"github.com/cudagen/cudagen/core"
	"github.com/cudagen/cudagen/core/texture"
	"github.com/cudagen/cudagen/generated/cuda"
)

// A kernel such as `resize(cudaTextureObject_t image, float *out)` reads between the pixels of an image.
func Example() {
	resize := func(stream *core.Stream, kernel *core.Kernel, pixels, out core.Buffer[float32], width int) error {
		image, err := texture.FromRows(stream, pixels, width, &texture.Options{Filter: true})
		if err != nil {
			return err
		}
		defer image.Close()
		return image.Use(stream, func(image cuda.TexObject) error {
			return kernel.Launch(stream, core.Linear(out.Len(), 256), image, out)
		})
	}
	_ = resize
}
