// Package generated holds the bindings that cudagen writes from spec/: cuda for the driver, and nvrtc for the run-time compiler.
package generated

//go:generate go run ../internal/generate/shipped
