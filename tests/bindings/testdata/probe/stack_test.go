package probe

import (
	"fmt"
	"runtime"
	"testing"
	"unsafe"

	"github.com/ebitengine/purego"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cudagen/cudagen/generated/cuda"
	"github.com/cudagen/cudagen/tests/bindings/plan"
)

var (
	moves     int    // how often the hook has seen its stack move
	afterMove func() // stands in for the C function's work
	garbage   [][]byte
)

// moveStack is called by C in the middle of a call. It goes deeper until the stack has moved, collects, and then
// overwrites what the collector has freed.
var moveStack = purego.NewCallback(func() uintptr {
	var mark byte
	before := uintptr(unsafe.Pointer(&mark))
	descend(&mark, before)
	moves++
	runtime.GC()
	garbage = nil
	for size := 8; size <= 256; size *= 2 {
		for range 16 {
			garbage = append(garbage, make([]byte, size))
		}
	}
	if afterMove != nil {
		afterMove()
	}
	return 0
})

//go:noinline
func descend(mark *byte, before uintptr) byte {
	var room [1024]byte
	if uintptr(unsafe.Pointer(mark)) == before {
		room[before%1024] = descend(mark, before)
	}
	return room[*mark]
}

// twice runs a test on two new stacks: a function's first call finds the symbol, and later ones may take a shorter way.
func twice(t *testing.T, test func(*testing.T)) {
	t.Run("first", test)
	t.Run("again", test)
}

func TestEveryFunctionSurvivesAMovedStack(t *testing.T) {
	seen := map[string]bool{}
	eachFunction(t, func(t *testing.T, l *library, f plan.Func) {
		shape := fmt.Sprint(l.name, f.Result)
		for _, p := range f.Params {
			shape += " " + string(p.Role)
		}
		if seen[shape] { // each call collects garbage, so a library has one function of each shape tried
			return
		}
		seen[shape] = true
		twice(t, func(t *testing.T) {
			c := newCall(t, l, f)
			l.hook, moves = moveStack, 0
			require.NoError(t, c.run())
			assert.EqualValues(t, l.state.calls, moves)
			c.verify()
		})
	})
}

// arg returns what C holds as its parameter at position i.
func arg[T any](l *library, i int) T { return *(*T)(l.args[i]) }

// Reflection puts arguments on the heap, so these calls are direct: each points at locals, which the compiler would
// leave on the stack if the wrapper let it.
func TestPointersInArgumentsSurviveAMovedStack(t *testing.T) {
	l := open(t, "cuda")
	for name, test := range map[string]struct {
		inC  func()
		call func() (int32, error)
	}{
		"output": {
			func() { *arg[*int32](l, 0) = 42 },
			cuda.DriverGetVersion,
		},
		"in and out": {
			func() { *arg[*int32](l, 0) += 40 },
			func() (int32, error) {
				mode := cuda.StreamCaptureMode(2)
				err := cuda.ThreadExchangeStreamCaptureMode(&mode)
				return int32(mode), err
			},
		},
		"slice": {
			func() { *arg[*byte](l, 0) = 42 },
			func() (int32, error) {
				var host [16]byte
				err := cuda.MemcpyDtoH(host[:], 1)
				return int32(host[0]), err
			},
		},
		"raw pointer": {
			func() { *arg[*int32](l, 0) = 42 },
			func() (int32, error) {
				var value int32
				err := cuda.PointerGetAttribute(unsafe.Pointer(&value), 1, 1)
				return value, err
			},
		},
		"pointers in a struct": {
			func() {
				p := arg[*cuda.Memcpy2DParams](l, 0)
				*(*int32)(p.DstHost) = (*[16]int32)(p.SrcHost)[15]
			},
			func() (int32, error) {
				src, dst := [16]int32{15: 42}, int32(0)
				err := cuda.Memcpy2D(&cuda.Memcpy2DParams{SrcHost: unsafe.Pointer(&src), DstHost: unsafe.Pointer(&dst)})
				return dst, err
			},
		},
		"pointers in a slice": {
			func() { p := arg[*[2]*int32](l, 9); *p[1] = *p[0] },
			func() (int32, error) {
				src, dst := int32(42), int32(0)
				err := cuda.LaunchKernel(1, 1, 1, 1, 1, 1, 1, 0, 0, []unsafe.Pointer{unsafe.Pointer(&src), unsafe.Pointer(&dst)}, nil)
				return dst, err
			},
		},
		"two levels of pointers in a struct": {
			func() {
				p := (*[2]*[16]int32)(unsafe.Pointer(arg[*cuda.KernelNodeParams](l, 1).KernelParams))
				p[1][0] = p[0][15]
			},
			func() (int32, error) {
				src, dst := [16]int32{15: 42}, [16]int32{}
				params := [2]unsafe.Pointer{unsafe.Pointer(&src), unsafe.Pointer(&dst)}
				err := cuda.GraphKernelNodeSetParams(1, &cuda.KernelNodeParams{KernelParams: &params[0]})
				return dst[0], err
			},
		},
	} {
		twice(t, func(t *testing.T) {
			l.expect("", quiet)
			l.hook, afterMove, moves = moveStack, test.inC, 0
			have, err := test.call()
			require.NoError(t, err, name)
			assert.EqualValues(t, 42, have, name)
			assert.Equal(t, 1, moves)
		})
	}

	// Nothing but the call refers to this memory, so the collector would take it if the wrapper let it.
	l.expect("", quiet)
	freed := make(chan struct{})
	l.hook, afterMove = moveStack, func() {
		runtime.GC()
		runtime.Gosched()
		select {
		case <-freed:
			t.Error("memory that a struct argument points to was collected during the call")
		default:
		}
	}
	source := func() unsafe.Pointer {
		p := new([64]byte)
		runtime.AddCleanup(p, func(c chan struct{}) { close(c) }, freed)
		return unsafe.Pointer(p)
	}
	require.NoError(t, cuda.Memcpy2D(&cuda.Memcpy2DParams{SrcHost: source()}))
}
