// Package suite tests package core through its public API. The same tests run on the simulated driver, which is the
// default, and on a real GPU when CUDAGEN_GPU=1, which keeps the simulation honest.
//
// The driver's state belongs to the process, so the tests do not run in parallel.
package suite
