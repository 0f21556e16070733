//go:build linux && (amd64 || arm64)

// Cost measures what a call that does no GPU work costs from Go and from C. It needs a GPU, cuBLAS, NCCL and gcc.
package main

import (
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ebitengine/purego"

	"github.com/cudagen/cudagen/generated/cublas"
	"github.com/cudagen/cudagen/generated/nccl"
)

const (
	calls, rounds = 200_000, 21
	target        = 100 // nanoseconds more than from C
)

const loops = `
int with_handle(int (*f)(void *, int *), void *handle, int n) { int out, status = 0; while (n--) status |= f(handle, &out); return status; }
int alone(int (*f)(int *), void *unused, int n) { int out, status = 0; while (n--) status |= f(&out); return status; }
`

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}

func compileLoops() uintptr {
	dir := must(os.MkdirTemp("", "cost"))
	defer os.RemoveAll(dir) //nolint:errcheck // a temporary folder
	path := filepath.Join(dir, "loops.so")
	gcc := exec.Command("gcc", "-O2", "-shared", "-fPIC", "-xc", "-o", path, "-")
	gcc.Stdin, gcc.Stderr = strings.NewReader(loops), os.Stderr
	must(gcc.Output())
	return must(purego.Dlopen(path, purego.RTLD_NOW))
}

// compare takes turns between the two, and prints the median of each.
func compare(path, symbol string, loop, handle uintptr, call func()) {
	function := must(purego.Dlsym(must(purego.Dlopen(path, purego.RTLD_NOW)), symbol))
	var fromC, fromGo []float64
	for range rounds {
		start := time.Now()
		if status, _, _ := purego.SyscallN(loop, function, handle, calls); int32(status) != 0 {
			log.Fatalf("%s fails from C", symbol)
		}
		middle := time.Now()
		for range calls {
			call()
		}
		fromC, fromGo = append(fromC, float64(middle.Sub(start))/calls), append(fromGo, float64(time.Since(middle))/calls)
	}
	slices.Sort(fromC)
	slices.Sort(fromGo)
	c, goes := fromC[rounds/2], fromGo[rounds/2]
	fmt.Printf("%s: %.1f ns from C, %.1f ns from Go, %.1f ns more (the target is %d), %v allocations\n", symbol, c, goes, goes-c, target, testing.AllocsPerRun(1000, call))
}

func main() {
	log.SetFlags(0)
	runtime.LockOSThread()
	library := compileLoops()
	must(nccl.GetVersion())
	path, _, _ := nccl.Loaded()
	compare(path, "ncclGetVersion", must(purego.Dlsym(library, "alone")), 0, func() { must(nccl.GetVersion()) })
	handle := must(cublas.Create())
	path, _, _ = cublas.Loaded()
	compare(path, "cublasGetPointerMode_v2", must(purego.Dlsym(library, "with_handle")), uintptr(handle), func() { must(cublas.GetPointerMode(handle)) })
}
