// Package gpu is what a kernel that is written in Go calls. It is pure Go, and works on every platform.
//
// A kernel is a function that many threads run at once. Its first parameter tells each of them which it is:
//
//	//cudagen:kernel
//	func saxpy(t gpu.Thread, a float32, x, y []float32) {
//		for i := range t.Each(len(y)) {
//			y[i] += a * x[i]
//		}
//	}
//
// `cudagen kernels` compiles it for the GPU, and [Run] runs the same function on the CPU.
//
// The threads of a launch form a grid of blocks. Those of one block can share memory ([Shared]) and wait for each other
// ([Thread.Sync]). A block is divided into warps of 32 threads, called lanes, which can exchange values directly ([Shuffle]).
// Blocks run in any order, and meet only through atomic operations ([AtomicAdd]).
package gpu
