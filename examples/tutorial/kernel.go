package main

import "github.com/cudagen/cudagen/core/gpu"

//go:generate go tool cudagen kernels .

// An item is one line of an order.
type item struct {
	Product int32 // an index into the prices
	Count   int32
}

// cost sets each item's cost, in cents.
//
//cudagen:kernel
func cost(t gpu.Thread, costs []int64, items []item, prices []int32) {
	if i := t.Index(); i < len(items) {
		costs[i] = int64(prices[items[i].Product]) * int64(items[i].Count)
	}
}
