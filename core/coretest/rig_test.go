package coretest_test

import (
	"context"
	"fmt"
	"io"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cudagen/cudagen/core"
	"github.com/cudagen/cudagen/core/coretest"
)

// inner is a test inside a test, whose failures are only noted.
type inner struct {
	testing.TB
	ctx      context.Context
	cleanups []func()
	said     []string
	logged   string
}

func (t *inner) Context() context.Context          { return t.ctx }
func (t *inner) Cleanup(f func())                  { t.cleanups = append(t.cleanups, f) }
func (t *inner) Error(args ...any)                 { t.said = append(t.said, fmt.Sprint(args...)) }
func (t *inner) Errorf(format string, args ...any) { t.Error(fmt.Sprintf(format, args...)) }
func (t *inner) Fatalf(format string, args ...any) { t.Fatal(fmt.Sprintf(format, args...)) }
func (t *inner) Log(args ...any)                   { t.logged += fmt.Sprint(args...) }
func (t *inner) Failed() bool                      { return len(t.said) > 0 }
func (t *inner) FailNow()                          { runtime.Goexit() }

func (t *inner) Fatal(args ...any) {
	t.Error(args...)
	t.FailNow()
}

// failures runs a test, and returns what it fails with.
func failures(t *testing.T, test func(testing.TB)) []string {
	t.Helper()
	coretest.Load(t) // where there is no driver, it is this test that is skipped
	ctx, cancel := context.WithCancel(t.Context())
	tb, done := &inner{TB: t, ctx: ctx}, make(chan struct{})
	go func() {
		defer close(done)
		test(tb)
	}()
	<-done
	cancel()
	for _, cleanup := range slices.Backward(tb.cleanups) {
		cleanup()
	}
	return tb.said
}

// failure is failures for a test that fails once.
func failure(t *testing.T, test func(testing.TB)) string {
	t.Helper()
	said := failures(t, test)
	require.Len(t, said, 1)
	return said[0]
}

func needSimulator(t *testing.T) {
	t.Helper()
	if !coretest.Simulated() {
		t.Skip("this needs the simulator")
	}
	coretest.Load(t)
}

// rig is a device with a stream and a pool.
type rig struct {
	tb     testing.TB
	device *core.Device
	stream *core.Stream
	pool   *core.Pool
}

func newRig(tb testing.TB) rig {
	tb.Helper()
	d := coretest.Device(tb)
	return rig{tb, d, keep(d.NewStream(nil))(tb), keep(d.NewPool(nil))(tb)}
}

func must[T any](value T, err error) func(testing.TB) T {
	return func(tb testing.TB) T {
		tb.Helper()
		require.NoError(tb, err)
		return value
	}
}

// keep closes a result when the test ends, which fails on a device that the test has ruined.
func keep[T io.Closer](value T, err error) func(testing.TB) T {
	return func(tb testing.TB) T {
		tb.Helper()
		require.NoError(tb, err)
		tb.Cleanup(func() {
			err := value.Close()
			if _, mayRuin := tb.(*inner); !mayRuin {
				assert.NoError(tb, err)
			}
		})
		return value
	}
}

func upload[T any](r rig, values ...T) core.Buffer[T] {
	r.tb.Helper()
	b := keep(core.Alloc[T](r.pool, r.stream, len(values)))(r.tb)
	require.NoError(r.tb, b.Upload(r.stream, values))
	return b
}

func download[T any](r rig, b core.Buffer[T]) []T {
	r.tb.Helper()
	values := make([]T, b.Len())
	require.NoError(r.tb, b.Download(r.stream, values))
	return values
}

// The kernels are k(int *x, int n). In one that can be interpreted the first thread sets x[0] to n; the other to the place of n's highest bit.
const (
	interpreted = "st.u32 [%x], %n;"
	beyond      = "bfind.u32 %n, %n; st.u32 [%x], %n;"
)

func ptx(bodies map[string]string) []byte {
	var text strings.Builder
	text.WriteString(".version 7.0\n.target sm_75\n.address_size 64\n")
	for symbol, body := range bodies {
		fmt.Fprintf(&text, ".visible .entry %s(.param .u64 x, .param .u32 n) {\n", symbol)
		fmt.Fprintf(&text, ".reg .b64 %%x; .reg .b32 %%n; ld.param.u64 %%x, [x]; ld.param.u32 %%n, [n]; %s ret; }\n", body)
	}
	return []byte(text.String())
}

func (r rig) kernel(symbol, body string) *core.Kernel {
	r.tb.Helper()
	return must(keep(r.device.LoadModule(ptx(map[string]string{symbol: body})))(r.tb).Kernel(symbol))(r.tb)
}

var one = core.Linear(1, 1)

// result launches a kernel with n, and returns what it leaves in x[0].
func (r rig) result(k *core.Kernel, n int32) int32 {
	r.tb.Helper()
	x := upload[int32](r, -1)
	require.NoError(r.tb, k.Launch(r.stream, one, x, n))
	return download(r, x)[0]
}

func sets(value int32) func(core.LaunchConfig, []int32, int32) {
	return func(_ core.LaunchConfig, x []int32, _ int32) { x[0] = value }
}
