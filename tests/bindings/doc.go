// Package bindings proves generated/cuda and generated/nvrtc against gcc, the real headers and the real libraries.
//
// The tests build what they run as they were built themselves, so -race, -tags purego and CGO_ENABLED=0 carry over.
// ../cross runs the same proofs on other platforms.
package bindings
