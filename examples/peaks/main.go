// Command peaks prints the peak memory of each phase of a computation, by resetting a pool's peaks between them.
package main

import (
	"context"
	"errors"
	"fmt"
	"log"

	"github.com/cudagen/cudagen/core"
)

func main() {
	if err := run(); err != nil {
		log.Fatal(err)
	}
}

func run() error {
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

	const n = 4 << 20
	var data core.Buffer[float32]
	defer func() { _ = data.Close() }()
	for _, phase := range []struct {
		name string
		run  func() error
	}{
		{"load", func() (err error) {
			if data, err = core.Alloc[float32](pool, stream, n); err != nil {
				return err
			}
			return data.Upload(stream, make([]float32, n))
		}},
		{"work", func() error {
			scratch, err := core.Alloc[float32](pool, stream, 3*n)
			if err != nil {
				return err
			}
			return errors.Join(scratch.Fill(stream, 1), scratch.Close())
		}},
		{"save", func() error { return errors.Join(data.Download(stream, make([]float32, n)), data.Close()) }},
	} {
		if err := errors.Join(pool.ResetPeaks(), phase.run(), stream.Sync(context.Background())); err != nil {
			return err
		}
		stats, err := pool.Stats()
		if err != nil {
			return err
		}
		fmt.Printf("%s: peak %d MiB, %d MiB left in use\n", phase.name, stats.UsedPeak>>20, stats.Used>>20)
	}
	return nil
}
