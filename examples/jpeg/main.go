// Command jpeg decodes a JPEG file on a GPU, into a Buffer. cudagen does not ship nvJPEG: its package is generated from
// the description in nvjpeg.toml, as you would generate one for any C library.
package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"image"
	"image/color"
	"image/jpeg"
	"log"

	"github.com/cudagen/cudagen/core"
	"github.com/cudagen/cudagen/examples/jpeg/nvjpeg"
)

//go:generate go tool cudagen generate --api nvjpeg.toml -o nvjpeg

const width, height = 320, 200

func main() {
	if err := run(); err != nil {
		log.Fatal(err)
	}
}

func run() error {
	var file bytes.Buffer
	if err := jpeg.Encode(&file, gradient(), &jpeg.Options{Quality: 95}); err != nil {
		return err
	}
	device, err := core.OpenDevice(0)
	if err != nil {
		return err
	}
	defer device.Close()
	stream, err := device.NewStream(nil)
	if err != nil {
		return err
	}
	defer stream.Close()
	pool, err := device.NewPool(nil)
	if err != nil {
		return err
	}
	defer pool.Close()
	pixels, err := core.Alloc[byte](pool, stream, 3*width*height)
	if err != nil {
		return err
	}
	defer pixels.Close()

	if err := decode(device, stream, file.Bytes(), pixels); err != nil {
		return err
	}
	rgb := make([]byte, pixels.Len())
	if err := pixels.Download(stream, rgb); err != nil {
		return err
	}
	return compare(file.Bytes(), rgb)
}

// decode writes a file's pixels to a buffer, as rows of red, green and blue bytes.
func decode(device *core.Device, stream *core.Stream, file []byte, pixels core.Buffer[byte]) error {
	var handle nvjpeg.Handle
	var state nvjpeg.JpegState
	err := device.Do(func() (err error) {
		if handle, err = nvjpeg.CreateSimple(); err != nil {
			return err
		}
		if state, err = nvjpeg.JpegStateCreate(handle); err != nil {
			return errors.Join(err, nvjpeg.Destroy(handle))
		}
		return nil
	})
	if err != nil {
		return err
	}
	err = stream.Do(func(core.Work) error {
		_, _, widths, heights, err := nvjpeg.GetImageInfo(handle, file)
		if err != nil {
			return err
		}
		if size := 3 * int(widths[0]) * int(heights[0]); size != pixels.Len() { // nvJPEG is given an address, and no length
			return fmt.Errorf("the image has %d bytes, and the buffer %d", size, pixels.Len())
		}
		var out nvjpeg.Image
		out.Channel[0], out.Pitch[0] = pixels.Ptr(), 3*uint64(widths[0])
		return nvjpeg.Decode(handle, state, file, nvjpeg.OutputRGBI, &out, stream.Handle())
	}, pixels)
	// The state is in use until the stream has done the work. A service would keep it for the next image.
	return errors.Join(err, stream.Sync(context.Background()), device.Do(func() error {
		return errors.Join(nvjpeg.JpegStateDestroy(state), nvjpeg.Destroy(handle))
	}))
}

func gradient() image.Image {
	picture := image.NewRGBA(image.Rect(0, 0, width, height))
	for y := range height {
		for x := range width {
			picture.Set(x, y, color.RGBA{R: uint8(255 * x / width), G: uint8(255 * y / height), B: uint8(255 * (x + y) / (width + height)), A: 255})
		}
	}
	return picture
}

// compare holds the GPU's pixels against those of image/jpeg. Two decoders may round differently.
func compare(file, rgb []byte) error {
	const tolerance = 4
	want, err := jpeg.Decode(bytes.NewReader(file))
	if err != nil {
		return err
	}
	worst := 0
	for i, have := range rgb {
		r, g, b, _ := want.At(i/3%width, i/3/width).RGBA()
		difference := int(have) - int([]uint32{r, g, b}[i%3]>>8)
		worst = max(worst, difference, -difference)
	}
	if worst > tolerance {
		return fmt.Errorf("a pixel differs from that of image/jpeg by %d of 255", worst)
	}
	fmt.Printf("ok: %d by %d pixels, each within %d of 255 of what image/jpeg decodes\n", width, height, worst)
	return nil
}
