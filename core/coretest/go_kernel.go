package coretest

import (
	"encoding/binary"
	"errors"
	"fmt"
	"log/slog"
	"sync/atomic"
	"unsafe"

	runner "github.com/cudagen/cudagen/core/gpu"
	"github.com/cudagen/cudagen/core/internal/testhook"
	"github.com/cudagen/cudagen/internal/simdriver"
)

// runGoKernel runs a launch on the CPU. A panic goes into the launch's report, as on a GPU. The error is for what a GPU would not survive.
func runGoKernel(sim *simdriver.Control, k *testhook.GoKernel, launch *simdriver.Launch) error {
	dim := func(d [3]uint32) runner.Dim3 { return runner.Dim3{X: int(d[0]), Y: int(d[1]), Z: int(d[2])} }
	if threads := int(launch.Block[0] * launch.Block[1] * launch.Block[2]); k.MaxThreads > 0 && threads > k.MaxThreads {
		return fmt.Errorf("kernel %s was launched with blocks of %d threads, and allows %d", k.Name, threads, k.MaxThreads)
	}
	args, report := launch.Args[:len(launch.Args)-1], launch.Args[len(launch.Args)-1]
	var used []span
	var missing error
	body := k.Bind(args, func(address uint64, bytes int) unsafe.Pointer {
		memory := sim.Memory(launch.Device, address)
		if len(memory) < bytes {
			missing = fmt.Errorf("kernel %s was given %d bytes at %#x, which were freed, never allocated, or are another device's", k.Name, bytes, address)
			memory = make([]byte, bytes)
		}
		used = append(used, span{address, memory[:bytes]})
		return unsafe.Pointer(unsafe.SliceData(memory))
	})
	if missing != nil {
		return missing
	}
	finish := func() {}
	if raceEnabled {
		var copies heapCopies
		copies, finish = copyToHeap(used)
		body = k.Bind(args, copies.find)
	}
	err := runner.RunShared(dim(launch.Grid), dim(launch.Block), int(launch.SharedMemory), body)
	finish()
	if _, panicked := errors.AsType[*runner.Panic](err); panicked {
		writeReport(report, k.Words(err))
	} else if err != nil {
		return fmt.Errorf("kernel %s: %w", k.Name, err)
	}
	return nil
}

// writeReport does what a thread that panics does on a GPU. Simulated memory is the host's.
func writeReport(argument []byte, words [6]uint64) {
	word := func(i int) uint64 { return binary.LittleEndian.Uint64(argument[8*i:]) }
	flagAt, recordAt, ticket, tag := word(0), word(1), word(2), word(3)
	flag, record := *(**atomic.Uint64)(unsafe.Pointer(&flagAt)), *(**[8]uint64)(unsafe.Pointer(&recordAt))
	if flag.Swap(ticket) != ticket && atomic.LoadUint64(&record[0]) == 0 {
		record[1] = tag
		copy(record[2:], words[:])
		atomic.StoreUint64(&record[0], ticket)
	}
}

// runUnowned is the hook of the devices that no test has been given, so there is no test to fail.
func runUnowned(sim *simdriver.Control, launch *simdriver.Launch) simdriver.Outcome {
	k := testhook.FindGoKernel(launch.Symbol)
	if k == nil {
		return simdriver.Declined
	}
	if err := runGoKernel(sim, k, launch); err != nil {
		slog.Error("coretest: " + err.Error())
		return simdriver.Failed
	}
	return simdriver.Ran
}
