//go:build linux && cgo

package main

import (
	"fmt"
	"unsafe"

	"github.com/ebitengine/purego"

	"github.com/cudagen/cudagen/generated/cuda"
)

// cgocall is the runtime's way into C, which every other way is built on. It passes one pointer, so it can call this one
// function with nothing in between, and shows what no binding can go below.
//
//go:linkname cgocall runtime.cgocall
//go:noescape
func cgocall(fn uintptr, version *int32) int32

func rawCall(b *bench) {
	const n = 50_000
	b.Title = "A call with an output: cuDriverGetVersion"
	want, address := must(cuda.DriverGetVersion()), versionFunction()
	var registered func(*int32) int32
	purego.RegisterFunc(&registered, address)

	calling := func(name string, call func() (version, status int32)) way {
		return way{name: name, n: n, loop: func(n int) error {
			for range n {
				if version, status := call(); status != 0 || version != want {
					return fmt.Errorf("got status %d and version %d, not %d", status, version, want)
				}
			}
			return nil
		}}
	}
	bindings := calling("bindings", func() (int32, int32) {
		version, err := cuda.DriverGetVersion()
		check(err)
		return version, 0
	})
	bindings.maxAllocs = new(0.0)
	b.interleave(
		bindings,
		calling("cgo", plainCgo),
		calling("cgo, noescape and nocallback", markedCgo),
		calling("floor: runtime.cgocall", func() (version, status int32) {
			status = cgocall(address, &version)
			return version, status
		}),
		calling("purego.SyscallN", func() (version, status int32) {
			result, _, _ := purego.SyscallN(address, uintptr(unsafe.Pointer(&version)))
			return version, int32(result)
		}),
		calling("purego.RegisterFunc", func() (version, status int32) {
			status = registered(&version)
			return version, status
		}),
		versionInC(n),
	)
	b.Targets = []target{{Of: "bindings", To: "cgo", AtMost: 0.75}, {Of: "floor: runtime.cgocall", To: "cgo"}}
}
