package main

import (
	"context"
	"errors"

	"github.com/cudagen/cudagen/core"
)

// A shop holds what all requests share. Any number of goroutines may use it.
type shop struct {
	device  *core.Device
	kernels *Kernels
	pool    *core.Pool
	prices  core.Buffer[int32]
}

func openShop(device *core.Device, prices []int32) (_ *shop, err error) {
	s := &shop{device: device}
	defer func() {
		if err != nil {
			err = errors.Join(err, s.Close())
		}
	}()
	if s.kernels, err = Load(device); err != nil {
		return nil, err
	}
	if s.pool, err = device.NewPool(nil); err != nil {
		return nil, err
	}
	stream := device.DefaultStream()
	if s.prices, err = core.Alloc[int32](s.pool, stream, len(prices)); err != nil {
		return nil, err
	}
	return s, errors.Join(
		s.kernels.Preload(),
		s.prices.Upload(stream, prices),
		stream.Sync(context.Background()), // after this, any stream may read the prices
	)
}

// Close releases what openShop made, even if that stopped half way.
func (s *shop) Close() error {
	return errors.Join(s.prices.Close(), s.pool.Close(), s.kernels.Close())
}

// quote returns the cost of each item. There must be at least one.
func (s *shop) quote(ctx context.Context, stream *core.Stream, items []item) ([]int64, error) {
	n := len(items)
	in, err := core.Alloc[item](s.pool, stream, n)
	if err != nil {
		return nil, err
	}
	defer in.Close()
	out, err := core.Alloc[int64](s.pool, stream, n)
	if err != nil {
		return nil, err
	}
	defer out.Close()

	if err := in.UploadContext(ctx, stream, items); err != nil {
		return nil, err
	}
	if err := s.kernels.Cost(stream, core.Linear(n, 256), out, in, s.prices); err != nil {
		return nil, err
	}
	costs := make([]int64, n)
	if err := out.DownloadContext(ctx, stream, costs); err != nil { // waits for the kernel
		return nil, err
	}
	return costs, nil
}
