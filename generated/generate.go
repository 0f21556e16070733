// Package generated holds the bindings that cudagen writes from spec/: cuda for the driver, and nvrtc for the run-time compiler.
package generated

//go:generate go run ../cmd/cudagen generate -o cuda --ledger ../spec/api.txt
//go:generate go run ../cmd/cudagen generate -o nvrtc --api nvrtc --ledger ../spec/nvrtc/api.txt
