package core_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/cudagen/cudagen/core"
	"github.com/cudagen/cudagen/generated/cuda"
)

func must[T any](value T, err error) T { check(err); return value }

func check(err error) {
	if err != nil {
		panic(err)
	}
}

// open returns what most examples start from.
func open() (stream *core.Stream, pool *core.Pool, closeAll func()) {
	device := must(core.OpenDevice(0))
	stream, pool = must(device.NewStream(nil)), must(device.NewPool(nil))
	return stream, pool, func() { check(errors.Join(pool.Close(), stream.Close(), device.Close())) }
}

func Example() {
	device := must(core.OpenDevice(0))
	defer device.Close()
	stream := must(device.NewStream(nil))
	defer stream.Close()
	pool := must(device.NewPool(nil))
	defer pool.Close()

	host := []int32{1, 2, 3, 4}
	buffer := must(core.Alloc[int32](pool, stream, len(host)))
	defer buffer.Close()
	check(buffer.Upload(stream, host))
	check(must(buffer.Slice(2, 4)).Fill(stream, 9))
	check(buffer.Download(stream, host))
	fmt.Println(host) // [1 2 9 9]
}

func ExampleBuffer_UploadFrom() {
	stream, pool, closeAll := open()
	defer closeAll()

	file := strings.NewReader("weights")
	buffer := must(core.Alloc[byte](pool, stream, file.Len()))
	defer buffer.Close()
	must(buffer.UploadFrom(stream, file))

	var out bytes.Buffer
	must(buffer.DownloadTo(stream, &out))
	fmt.Println(out.String()) // weights
}

func ExampleBuffer_WithHost() {
	stream, _, closeAll := open()
	defer closeAll()

	pinned := must(core.Alloc[int32](stream.Device().PlainResource(core.PinnedMemory), stream, 3))
	defer pinned.Close()
	check(pinned.Fill(stream, 7))
	check(pinned.WithHost(func(values []int32) error { // once the fill is done
		fmt.Println(values) // [7 7 7]
		return nil
	}))
}

func ExampleNewCache() {
	stream, pool, closeAll := open()
	defer closeAll()

	cache := must(core.NewCache(pool, nil))
	defer cache.Close()
	for range 100 {
		check(must(core.Alloc[float32](cache, stream, 256)).Close())
	}
	fmt.Println(cache.Stats().Hits, cache.Stats().Misses) // 99 1
}

func ExampleNewLimitResource() {
	stream, pool, closeAll := open()
	defer closeAll()

	_, err := core.Alloc[byte](core.NewLimitResource(pool, 1024), stream, 2048)
	fmt.Println(errors.Is(err, cuda.ErrOutOfMemory)) // true
}

func ExampleReserve() {
	stream, _, closeAll := open()
	defer closeAll()

	growing := must(core.Reserve[int32](stream, 1<<28))
	defer growing.Close()
	small := must(growing.GrowTo(1000))
	large := must(growing.GrowTo(1 << 20))
	fmt.Println(small.Ptr() == large.Ptr()) // true
}

func ExampleStream_Capture() {
	stream, pool, closeAll := open()
	defer closeAll()

	buffer := must(core.Alloc[int32](pool, stream, 1024))
	defer buffer.Close()
	runs := 0
	graph := must(stream.Capture(func() error {
		return errors.Join(buffer.Fill(stream, 1), stream.HostFunc(func() { runs++ }))
	}))
	defer graph.Close()
	for range 3 {
		check(graph.Launch(stream))
	}
	check(stream.Sync(context.Background()))
	fmt.Println(runs) // 3
}

func ExampleNewLeakTracer() {
	stream, pool, closeAll := open()
	defer closeAll()

	tracer := core.NewLeakTracer(nil)
	defer tracer.Stop()
	buffer := must(core.Alloc[byte](pool, stream, 100))
	defer buffer.Close()
	for _, leak := range tracer.Objects() {
		fmt.Println(leak.Size, filepath.Base(leak.File)) // 100 example_test.go
	}
}
