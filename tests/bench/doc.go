// Bench measures the bindings and core against the same calls from C, against cgo and purego, and against cuda.core,
// CuPy and PyTorch where python3 has them. It prints Markdown tables. The binary needs only the driver to run, and cuBLAS for the products.
//
//	bench -json results.json                   every group, on GPU 0
//	bench -run 'pool|cached' -cpuprofile cpu   some groups, profiled
//	bench -run call -driver PATH               the cost of a call, which needs no GPU
//	bench -from results.json -svg chart.svg    tables and a chart of an earlier run
//
// The cases that are compared take turns in every round, so that a busy machine slows them alike. A ratio is taken
// within each round, and its median is held against the target. The exit status is 1 if a group fails, but not if a
// target is missed or a peer is missing.
package main

//go:generate go tool cudagen kernels empty.cu -o empty
//go:generate go tool cudagen kernels nine.cu -o ninec
