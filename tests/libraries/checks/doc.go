// Package checks tests what the bindings check or mend around a call. It runs on the simulated libraries, or with CUDAGEN_GPU=1
// on the real ones.
package checks
