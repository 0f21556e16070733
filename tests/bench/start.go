//go:build linux && cgo

package main

import (
	"cmp"
	"context"
	_ "embed"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/cudagen/cudagen/core"
	"github.com/cudagen/cudagen/core/compiler"
	"github.com/cudagen/cudagen/generated/cuda"
)

const (
	startEnv    = "CUDAGEN_BENCH_START" // makes this program one that is timed: it names the driver
	startRounds = 5                     // at most, as each starts four processes
)

//go:embed start.py
var startScript string

var startSource, startForm = `#include <cub/block/block_reduce.cuh>
extern "C" __global__ void sum(unsigned *x) {
	using Reduce = cub::BlockReduce<unsigned, 256>;
	__shared__ Reduce::TempStorage storage;
	unsigned total = Reduce(storage).Sum(x[threadIdx.x]);
	if (threadIdx.x == 0) *x = total;
}`, "sm_"

// secondStart times new processes, whose caches an earlier one has filled, from when they have a context and their data until
// the kernel has run. What comes before is the same with and without a compiler, and far longer.
func secondStart(b *bench) {
	b.Title = "Second start of a program with a CUB kernel"
	dir := must(os.MkdirTemp("", "bench"))
	defer func() { check(os.RemoveAll(dir)) }()
	self, source, cubin := must(os.Executable()), filepath.Join(dir, "sum.cu"), filepath.Join(dir, "sum.cubin")
	check(os.WriteFile(source, []byte(startSource), 0o600))
	programs := [][]string{{self, source}, {self, cubin}, {b.options.python, "-c", startScript, source}, {self, source, "loaded"}}
	b.Cases = []series{{Name: "core"}, {Name: "loading the cubin"}, {Name: "CuPy"}, {Name: "core, less loading NVRTC"}}
	run := func(i int) (float64, error) {
		cmd := exec.Command(programs[i][0], programs[i][1:]...)
		cmd.Env = append(os.Environ(), startEnv+"="+b.driver, "CUDAGEN_CACHE="+dir, "CUPY_CACHE_DIR="+dir)
		out, err := cmd.Output()
		if exit, ok := errors.AsType[*exec.ExitError](err); ok {
			return 0, fmt.Errorf("%w: %s", err, exit.Stderr)
		}
		took, wrong := strconv.ParseFloat(strings.TrimSpace(string(out)), 64)
		return took, cmp.Or(err, wrong)
	}

	var first sync.WaitGroup
	defer first.Wait()
	for _, i := range []int{0, 2} {
		first.Go(func() {
			if took, err := run(i); err == nil {
				b.Cases[i].Note = fmt.Sprintf("; the first compile took %.1f s", took/1e9)
			} else if i == 2 { // our own failure comes again below
				b.Cases[i].Missing = err.Error()
			}
		})
	}
	arch := fmt.Sprint(startForm, b.device.Info().Major*10+b.device.Info().Minor)
	image := must(compiler.Compile(context.Background(), startSource, arch, &compiler.Options{CacheDir: "off"}))
	check(os.WriteFile(cubin, image.Code, 0o600))
	first.Wait()

	whole := make([][]float64, len(programs))
	for round := range min(b.rounds, startRounds) {
		for turn := range programs {
			if i := inTurn(round, turn, len(programs)); b.Cases[i].Missing == "" {
				start := time.Now()
				b.Cases[i].Samples = append(b.Cases[i].Samples, must(run(i)))
				whole[i] = append(whole[i], time.Since(start).Seconds())
			}
		}
	}
	for i, seconds := range whole {
		if seconds != nil {
			b.Cases[i].Note = fmt.Sprintf("the whole process takes %.2f s%s", median(seconds), b.Cases[i].Note)
		}
	}
	b.Targets = []target{
		{Of: "core", To: "CuPy", AtMost: 1}, {Of: "core", To: "loading the cubin", AtMost: 1.5}, {Of: "core, less loading NVRTC", To: "loading the cubin"},
	}
}

// serveStart is the whole of a process that secondStart has started, and returns in any other.
func serveStart() {
	driver := os.Getenv(startEnv)
	if driver == "" {
		return
	}
	check(cuda.Load(driver))
	ctx, file, device := context.Background(), os.Args[1], must(core.OpenDevice(0))
	s, data := must(device.NewStream(nil)), slices.Repeat([]uint32{1}, 256)
	x := must(core.Alloc[uint32](device.PlainResource(core.DeviceMemory), s, len(data)))
	check(errors.Join(x.Upload(s, data), s.Sync(ctx)))
	if len(os.Args) > 2 {
		must(compiler.Describe())
	}

	start := time.Now()
	var module *core.Module
	if filepath.Ext(file) == ".cu" {
		module = must(device.CompileFile(ctx, file, nil))
	} else {
		module = must(device.LoadModule(must(os.ReadFile(file))))
	}
	check(errors.Join(must(module.Kernel("sum")).Launch(s, core.Linear(256, 256), x), s.Sync(ctx)))
	took := time.Since(start)

	if check(x.Download(s, data)); data[0] != 256 {
		panic(fmt.Sprint("the sum is ", data[0]))
	}
	fmt.Println(took.Nanoseconds())
	os.Exit(0)
}
