//go:build linux && amd64

package compiler_test

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"
	"unsafe"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cudagen/cudagen/core/compiler"
	"github.com/cudagen/cudagen/core/internal/imageinfo"
	"github.com/cudagen/cudagen/generated/nvrtc"
)

// processState is the action of each signal, and the limit on the stack.
type processState struct {
	actions [32][4]uint64
	stack   syscall.Rlimit
}

func stateNow() (s processState) {
	for signal := range s.actions {
		_, _, _ = syscall.RawSyscall6(syscall.SYS_RT_SIGACTION, uintptr(signal), 0, uintptr(unsafe.Pointer(&s.actions[signal])), 8, 0, 0)
	}
	_ = syscall.Getrlimit(syscall.RLIMIT_STACK, &s.stack)
	return s
}

func TestSignalsAreLeftAlone(t *testing.T) {
	useNVRTC(t)
	signals, received := []os.Signal{syscall.SIGINT, syscall.SIGTERM, syscall.SIGXFSZ}, make(chan os.Signal, 1)
	signal.Notify(received, signals...)
	defer signal.Stop(received)
	before := stateNow()
	require.NotZero(t, before.actions[syscall.SIGINT][0])

	compiling, finished := context.WithCancel(t.Context())
	go func() {
		defer finished()
		var wg sync.WaitGroup
		for i := range 4 {
			wg.Go(func() {
				_, err := compiler.Compile(t.Context(), fmt.Sprint("#define VALUE ", i, store), "sm_80", nil)
				assert.NoError(t, err)
			})
		}
		wg.Wait()
	}()
	for last := false; !last; time.Sleep(time.Millisecond) {
		last = compiling.Err() != nil
		require.Equal(t, before, stateNow())
		for _, s := range signals {
			require.NoError(t, syscall.Kill(os.Getpid(), s.(syscall.Signal)))
			select {
			case got := <-received:
				require.Equal(t, s, got)
			case <-time.After(time.Minute):
				t.Fatal("the compiler took the signal", s)
			}
		}
	}
}

func TestDeepAndLongSource(t *testing.T) {
	useNVRTC(t)
	compile(t, "#define VALUE "+strings.Repeat("(1+", 2000)+"*x"+strings.Repeat(")", 2000)+store, nil)
	compile(t, "__device__ int f(int x) { return x"+strings.Repeat("+1", 60_000)+"; }", nil)
}

func TestEachKindOfImage(t *testing.T) {
	useNVRTC(t)
	for _, c := range []struct {
		arch, flag string
		kind       compiler.Kind
		holds      string
	}{
		{"sm_80", "-G", compiler.Cubin, ".debug_info"},
		{"compute_86", "-w", compiler.PTX, ".target sm_86"},
		{"lto_80", "-w", compiler.LTOIR, "\xed\x43\x4e\x7f"},
		{"sm_80", "-dlto", compiler.LTOIR, "\xed\x43\x4e\x7f"},
		{"compute_80", "--optix-ir", compiler.OptiXIR, "\xed\x43\x4e\x7f"},
	} {
		o := &compiler.Options{Flags: []string{c.flag}, Names: []string{"f<int>"}}
		image, err := compiler.Compile(t.Context(), "template <class T> __global__ void f(T *x) { *x = 1; }", c.arch, o)
		require.NoError(t, err, c)
		assert.Equal(t, c.kind, image.Kind, c)
		assert.Contains(t, string(image.Code), c.holds, c)
		assert.Equal(t, map[string]string{"f<int>": "_Z1fIiEvPT_"}, image.Symbols)
	}
	_, err := compiler.Compile(t.Context(), "", "90", nil)
	require.ErrorContains(t, err, "write one as sm_90")
	_, err = compiler.Compile(t.Context(), "", "sm_11", nil)
	require.ErrorIs(t, err, nvrtc.ErrInvalidOption)
	require.ErrorContains(t, err, "NVRTC "+release+" knows the architectures [")
	_, err = compiler.Compile(t.Context(), "", "sm_90", &compiler.Options{Flags: []string{"-arch=sm_80"}})
	require.ErrorContains(t, err, "given twice")
}

func TestACancelledCompileReturnsAtOnce(t *testing.T) {
	useNVRTC(t)
	o := &compiler.Options{CacheDir: t.TempDir() + "/cache"}
	ctx, cancel := context.WithCancel(t.Context())
	go func() {
		for compiler.Building() == 0 {
			time.Sleep(time.Millisecond)
		}
		time.Sleep(10 * time.Millisecond)
		cancel()
	}()
	_, err := compiler.Compile(ctx, "#define VALUE "+strings.Repeat("sin(", 60)+"1.0**x"+strings.Repeat(")", 60)+store, "sm_80", o)
	require.ErrorIs(t, err, context.Canceled)
	compile(t, "#define VALUE 1"+store, nil)
	for compiler.Building() > 0 {
		time.Sleep(time.Millisecond)
	}
	if time.Sleep(50 * time.Millisecond); release >= "12.8" {
		assert.NoDirExists(t, o.CacheDir, "the compiler ran to the end")
	}
}

func TestAnImageTellsWhatItIsFor(t *testing.T) {
	useNVRTC(t)
	const source = `extern __device__ int other; extern __shared__ int dynamic[]; static __device__ int own; __constant__ int c[2]; __managed__ int m;
		template <class T> __device__ __noinline__ T weak(T x) { return x / other + own++ + dynamic[0]; }
		extern "C" __device__ int f(int x) { return printf("%d", weak(x)); }
		extern "C" __global__ void k() {}`
	for arch, want := range map[string]string{"sm_86": "machine code for sm_86, from CUDA ", "compute_86": " for sm_86, which needs CUDA "} {
		image, err := compiler.Compile(t.Context(), source, arch, &compiler.Options{Flags: []string{"-rdc=true"}})
		require.NoError(t, err)
		assert.Equal(t, []string{"c", "f", "k", "m"}, imageinfo.Defined(image.Code), arch)
		assert.Contains(t, imageinfo.Describe(image.Code), want+release)
	}
}
