// Package algo sorts, sums, selects and groups buffers on the GPU. It needs the driver alone, and runs under package coretest.
//
//	n, err := algo.Select(ctx, stream, kept, prices, mask)
//	err = algo.SortPairs(stream, shops, prices, nil)
//	n, err = algo.SumByKey(ctx, stream, groups, sums, shops, prices)
//
// Destinations come first, and options, which may be nil, last. A function that returns a value takes a context, and waits for the
// stream. The others only submit work, so they can be captured; those whose names end in To write to a buffer what their namesakes return.
//
// Order and equality are those of [cmp.Compare]: NaN comes first and equals NaN, and -0 equals 0. Of equal elements the first wins,
// and elements keep their bits. Integers wrap, and floats are summed as float64. The same input on the same GPU gives the same bits.
//
// A destination that is too short is an error that matches [core.ErrRange], and of a longer one the rest is left alone.
// It must not overlap another argument, unless a function says so. Everything is safe for concurrent use.
package algo
