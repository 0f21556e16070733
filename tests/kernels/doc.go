// Package kernels tests `cudagen kernels` as its users meet it: the command with real releases of NVRTC, and the packages that it
// writes in a module of their own, on the simulated driver or, with CUDAGEN_GPU=1, on a GPU.
package kernels
