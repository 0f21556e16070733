// Package kernels has the kernels of package algo, and the sizes that their launches depend on.
//
// A kernel takes memory as bytes, and is compiled once for each width of element. What else it must know of a type comes as a [Type]
// or an [Order], which keeps the compiled code small. Unless a kernel says otherwise, its blocks have [Threads] threads.
package kernels

//go:generate go tool cudagen kernels .

// Threads is the size of a block.
const Threads = 256

const warps = Threads / 32
