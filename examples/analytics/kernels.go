package main

import "github.com/cudagen/cudagen/core/gpu"

//go:generate go tool cudagen kernels .

// dearer is the query's predicate.
//
//cudagen:kernel
func dearer(t gpu.Thread, mask []bool, sales []sale, cents int) {
	for i := range t.Each(len(sales)) {
		mask[i] = int(sales[i].cents) > cents
	}
}

// earnings is its formula.
//
//cudagen:kernel
func earnings(t gpu.Thread, shops []int32, cents []int64, sales []sale) {
	for i := range t.Each(len(sales)) {
		shops[i], cents[i] = sales[i].shop, int64(sales[i].quantity)*int64(sales[i].cents)
	}
}
