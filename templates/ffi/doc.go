// Package ffi finds and loads a C library, and calls its functions without cgo. The packages beside it share it, and a
// package that is generated elsewhere gets a copy.
package ffi
