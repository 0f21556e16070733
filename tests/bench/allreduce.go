//go:build linux && cgo

package main

/*
#include <dlfcn.h>
#include <stdint.h>
#include <stdlib.h>

static int (*ncclAllReduce)(uint64_t, uint64_t, size_t, int, int, uintptr_t, uintptr_t);

static int loadNCCL(const char *path) {
	void *library = dlopen(path, RTLD_NOW);
	return library && (ncclAllReduce = dlsym(library, "ncclAllReduce"));
}

static int allReduces(int n, uint64_t x, size_t count, int type, int op, uintptr_t comm, uintptr_t stream) {
	int status = 0;
	while (n-- && !status) status = ncclAllReduce(x, x, count, type, op, comm, stream);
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

type meeting struct {
	Driver, NCCL string
	Ordinal      int
	Go, C        collective.ID
}

// turn is a batch of all-reduces that both ranks make.
type turn struct {
	InC      bool
	Bytes, N int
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
	r := b.joinBoth(m, 1)
	for in.More() {
		var t turn
		check(in.Decode(&t))
		check(errors.Join(r.submit(t), r.stream.Sync(context.Background())))
	}
}

// reducer is a rank of two groups: one of package collective's, and a communicator as a C program makes it by default.
type reducer struct {
	group  *collective.Group
	comm   nccl.Comm
	stream *core.Stream
	x      core.Buffer[float32]
}

func (b *bench) joinBoth(m meeting, rank int) *reducer {
	path := C.CString(m.NCCL)
	defer C.free(unsafe.Pointer(path))
	if C.loadNCCL(path) == 0 {
		panic("C cannot load " + m.NCCL)
	}
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	r := &reducer{stream: b.stream(), group: own(b, must(collective.Join(ctx, b.device, m.Go, rank, 2)))}
	r.x = own(b, must(core.Alloc[float32](b.pool(), r.stream, largeReduction/4)))
	check(r.x.Fill(r.stream, 0))
	check(b.device.Do(func() (err error) {
		r.comm, err = nccl.CommInitRankConfig(2, nccl.UniqueID{Internal: m.C}, int32(rank), nccl.NewConfig())
		return err
	}))
	return own(b, r)
}

func (r *reducer) Close() error {
	return r.stream.Device().Do(func() error { return nccl.CommAbort(r.comm) })
}

func (r *reducer) submit(t turn) error {
	x, err := r.x.Slice(0, t.Bytes/4)
	if err != nil {
		return err
	}
	if !t.InC {
		return each(func() error { return collective.AllReduce(r.group, r.stream, x, x, collective.Sum) })(t.N)
	}
	return r.stream.Do(func(w core.Work) error {
		status := C.allReduces(C.int(t.N), C.uint64_t(x.Ptr()), C.size_t(x.Len()), C.int(nccl.Float32), C.int(nccl.Sum), C.uintptr_t(r.comm), C.uintptr_t(w.Handle()))
		if status != 0 {
			return nccl.Result(status)
		}
		return nil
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
	m.Go, m.C = must(collective.NewID()), must(collective.NewID())
	m.NCCL, _, _ = nccl.Loaded() // NewID has loaded it
	pipe := must(second.StdinPipe())
	check(second.Start())
	own(b, closer(func() error { _ = pipe.Close(); return second.Wait() }))
	out := json.NewEncoder(pipe)
	check(out.Encode(m))
	r := b.joinBoth(m, 0)
	own(b, io.Closer(pipe)) // so that the two ranks leave together

	compare := func(name string, bytes, n int, wait bool, atMost float64) {
		var ways []way
		for _, who := range []string{"collective", "C"} {
			ways = append(ways, way{name: who + ", " + name, n: n, inC: who == "C", loop: func(n int) error {
				t := turn{who == "C", bytes, n}
				err := errors.Join(out.Encode(t), r.submit(t))
				if err == nil && wait {
					err = r.stream.Sync(context.Background())
				}
				return err
			}})
		}
		b.interleave(ways...)
		b.Targets = append(b.Targets, target{Of: ways[0].name, To: ways[1].name, AtMost: atMost})
	}
	compare("4 KiB", smallReduction, 10, true, 1.05)
	compare("64 MiB", b.shrunk(largeReduction), 1, true, 1.05)
	compare("4 KiB, submitting alone", smallReduction, 10, false, 0)
}
