//go:build linux && cgo

package main

/*
#include <dlfcn.h>
#include <stdint.h>
#include <stdlib.h>

static int (*ncclAllReduce)(uint64_t, uint64_t, size_t, int, int, uintptr_t, uintptr_t);
static int (*ncclCommGetAsyncError)(uintptr_t, int *);

static int loadNCCL(const char *path) {
	void *library = dlopen(path, RTLD_NOW);
	return library && (ncclAllReduce = dlsym(library, "ncclAllReduce")) && (ncclCommGetAsyncError = dlsym(library, "ncclCommGetAsyncError"));
}

static int settle(uintptr_t comm, int status) {
	enum { IN_PROGRESS = 7 };
	int failure = 0;
	while (status == IN_PROGRESS && !failure) failure = ncclCommGetAsyncError(comm, &status);
	return failure ? failure : status;
}

static int allReduces(int n, uint64_t x, size_t count, int type, int op, uintptr_t comm, uintptr_t stream) {
	int status = 0;
	while (n-- && !status) status = settle(comm, ncclAllReduce(x, x, count, type, op, comm, stream));
	return status;
}
*/
import "C"

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"time"
	"unsafe"

	"github.com/cudagen/cudagen/core"
	"github.com/cudagen/cudagen/core/collective"
	"github.com/cudagen/cudagen/generated/cuda"
	"github.com/cudagen/cudagen/generated/nccl"
)

// secondRankEnv makes this program the other rank, which reads a meeting and then turns from its standard input.
const secondRankEnv = "CUDAGEN_BENCH_SECOND_RANK"

// callers each have a communicator. That of a C program blocks by default; collective's does not, so that it can be aborted.
// With ForeignRanks, collective does not check that the ranks agree.
var callers = [...]string{"collective", "collective, unchecked", "C", "C, not blocking"}

const callersInGo = 2

type meeting struct {
	Driver, NCCL string
	Ordinal      int
	IDs          [len(callers)]collective.ID
}

// turn is a batch of all-reduces that both ranks make.
type turn struct {
	Caller, Bytes, N int
}

const smallReduction, largeReduction = 4 << 10, 64 << 20

func init() {
	if os.Getenv(secondRankEnv) == "" {
		return
	}
	b := new(bench)
	if err := b.follow(plan{measure: secondRank}); err != nil {
		fmt.Fprintln(os.Stderr, "bench: the second rank:", err)
		os.Exit(1)
	}
	os.Exit(0)
}

func secondRank(b *bench) {
	in := json.NewDecoder(os.Stdin)
	var m meeting
	check(in.Decode(&m))
	check(errors.Join(cuda.Load(m.Driver), nccl.Load(m.NCCL)))
	b.device = own(b, must(core.OpenDevice(m.Ordinal)))
	r := b.joinAll(m, 1)
	for in.More() {
		var t turn
		check(in.Decode(&t))
		check(errors.Join(r.submit(t), r.stream.Sync(context.Background())))
	}
}

// reducer is a rank of every caller's group.
type reducer struct {
	groups []*collective.Group
	comms  []nccl.Comm // of the callers in C
	stream *core.Stream
	x      core.Buffer[float32]
}

func (b *bench) joinAll(m meeting, rank int) *reducer {
	path := C.CString(m.NCCL)
	defer C.free(unsafe.Pointer(path))
	if C.loadNCCL(path) == 0 {
		panic("C cannot load " + m.NCCL)
	}
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	r := &reducer{stream: b.stream()}
	for i, id := range m.IDs[:callersInGo] {
		r.groups = append(r.groups, own(b, must(collective.JoinWithOptions(ctx, b.device, id, rank, 2, &collective.JoinOptions{ForeignRanks: i > 0}))))
	}
	r.x = own(b, must(core.Alloc[float32](b.pool(), r.stream, largeReduction/4)))
	check(r.x.Fill(r.stream, 0))
	for i, id := range m.IDs[callersInGo:] {
		config := nccl.NewConfig()
		config.Blocking = int32(1 - i)
		check(b.device.Do(func() error {
			comm, err := nccl.CommInitRankConfig(2, nccl.UniqueID{Internal: id}, int32(rank), config)
			if errors.Is(err, nccl.ErrInProgress) {
				err = ncclError(C.settle(C.uintptr_t(comm), C.int(nccl.ErrInProgress)))
			}
			r.comms = append(r.comms, comm)
			return err
		}))
		own(b, closer(func() error { return b.device.Do(func() error { return nccl.CommAbort(r.comms[i]) }) }))
	}
	return r
}

func ncclError(status C.int) error {
	if status != 0 {
		return nccl.Result(status)
	}
	return nil
}

func (r *reducer) submit(t turn) error {
	x, err := r.x.Slice(0, t.Bytes/4)
	if err != nil {
		return err
	}
	if t.Caller < callersInGo {
		return each(func() error { return collective.AllReduce(r.groups[t.Caller], r.stream, x, x, collective.Sum) })(t.N)
	}
	return r.stream.Do(func(w core.Work) error {
		comm, stream := C.uintptr_t(r.comms[t.Caller-callersInGo]), C.uintptr_t(w.Handle())
		return ncclError(C.allReduces(C.int(t.N), C.uint64_t(x.Ptr()), C.size_t(x.Len()), C.int(nccl.Float32), C.int(nccl.Sum), comm, stream))
	})
}

// closer lets a group own a step of its tidying up.
type closer func() error

func (c closer) Close() error { return c() }

func allReduce(b *bench) {
	b.Title = "AllReduce of float32 between two processes"
	check(os.Setenv("NCCL_SOCKET_IFNAME", "lo"))
	m := meeting{Driver: b.driver, Ordinal: 1}
	second := exec.Command(must(os.Executable()))
	second.Stderr, second.Env = os.Stderr, append(os.Environ(), secondRankEnv+"=1")
	if len(must(core.Devices())) == 1 {
		b.Title += " that share a GPU, over loopback"
		check(errors.Join(os.Setenv("NCCL_NET", "Socket"), os.Setenv("NCCL_IB_DISABLE", "1")))
		m.Ordinal, second.Env = 0, append(os.Environ(), secondRankEnv+"=1", "NCCL_HOSTID=second")
	}
	for i := range m.IDs {
		m.IDs[i] = must(collective.NewID())
	}
	m.NCCL, _, _ = nccl.Loaded() // NewID has loaded it
	pipe := must(second.StdinPipe())
	check(second.Start())
	own(b, closer(func() error { _ = pipe.Close(); return second.Wait() }))
	out := json.NewEncoder(pipe)
	check(out.Encode(m))
	r := b.joinAll(m, 0)
	own(b, io.Closer(pipe)) // so that the two ranks leave together

	compare := func(name string, bytes, n int, wait bool, atMost float64, callers []string) {
		var ways []way
		for i, who := range callers {
			ways = append(ways, way{name: who + ", " + name, n: n, inC: i >= callersInGo, loop: func(n int) error {
				t := turn{i, bytes, n}
				err := errors.Join(out.Encode(t), r.submit(t))
				if err == nil && wait {
					err = r.stream.Sync(context.Background())
				}
				return err
			}})
		}
		b.interleave(ways...)
		for _, w := range ways[1:] {
			b.Targets = append(b.Targets, target{Of: ways[0].name, To: w.name, AtMost: atMost})
		}
	}
	compare("4 KiB", smallReduction, 10, true, 1.05, callers[:3])
	compare("64 MiB", b.shrunk(largeReduction), 1, true, 1.02, callers[:3])
	compare("4 KiB, submitting alone", smallReduction, 10, false, 0, callers[:])
}
