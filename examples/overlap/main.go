// Command overlap squares an array in pieces, on one stream and then on two, where one piece's copies overlap
// another's kernel. It needs NVRTC.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"time"

	"github.com/cudagen/cudagen/core"
)

const source = `extern "C" __global__ void square(unsigned *x, int n) {
	int i = blockIdx.x * blockDim.x + threadIdx.x;
	if (i < n) x[i] *= x[i];
}`

const pieces = 16

func main() {
	n := flag.Int("n", 2<<20, "elements in each piece")
	flag.Parse()
	if err := run(*n); err != nil {
		log.Fatal(err)
	}
}

func run(n int) error {
	device, err := core.OpenDevice(0)
	if err != nil {
		return err
	}
	defer device.Close()
	first, err := device.NewStream(nil)
	if err != nil {
		return err
	}
	defer first.Close()
	second, err := device.NewStream(nil)
	if err != nil {
		return err
	}
	defer second.Close()
	pool, err := device.NewPool(nil)
	if err != nil {
		return err
	}
	defer pool.Close()
	module, err := device.Compile(source, nil)
	if err != nil {
		return err
	}
	defer module.Close()
	square, err := module.Kernel("square")
	if err != nil {
		return err
	}
	// Only a copy with pinned memory returns at once.
	host, err := core.Alloc[uint32](device.PlainResource(core.PinnedMemory), first, pieces*n)
	if err != nil {
		return err
	}
	defer host.Close()

	// Each piece goes up, is squared and comes back in the order of its own stream.
	submit := func(stream *core.Stream, piece int) error {
		part, err1 := host.Slice(piece*n, (piece+1)*n)
		x, err2 := core.Alloc[uint32](pool, stream, n)
		if err := errors.Join(err1, err2); err != nil {
			return err
		}
		return errors.Join(x.CopyFrom(stream, part, nil), square.Launch(stream, core.Linear(n, 256), x, int32(n)), x.CopyTo(stream, part, nil), x.Close())
	}
	// The first pass also loads the kernel and fills the pool.
	for pass, streams := range [][]*core.Stream{{first, second}, {first}, {first, second}} {
		err, start := host.WithHost(count), time.Now()
		for piece := range pieces {
			err = errors.Join(err, submit(streams[piece%len(streams)], piece))
		}
		err = errors.Join(err, first.Sync(context.Background()), second.Sync(context.Background()))
		took := time.Since(start)
		if err = errors.Join(err, host.WithHost(checkSquares)); err != nil {
			return err
		}
		if pass > 0 {
			fmt.Printf("%d-stream pass is right, and took %v\n", len(streams), took.Round(time.Microsecond))
		}
	}
	return nil
}

func count(values []uint32) error {
	for i := range values {
		values[i] = uint32(i)
	}
	return nil
}

func checkSquares(values []uint32) error {
	for i, value := range values {
		if value != uint32(i)*uint32(i) {
			return fmt.Errorf("element %d is %d", i, value)
		}
	}
	return nil
}
