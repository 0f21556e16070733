package probe

import (
	"errors"
	"reflect"
	"slices"
	"testing"
	"unsafe"

	"github.com/ebitengine/purego"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cudagen/cudagen/generated/cuda"
	"github.com/cudagen/cudagen/tests/bindings/plan"
)

func TestEveryFunctionPassesItsArguments(t *testing.T) {
	eachFunction(t, func(t *testing.T, l *library, f plan.Func) {
		for range 2 { // the first call finds the symbol, and later ones may take a shorter way
			c := newCall(t, l, f)
			require.NoError(t, c.run())
			c.verify()
		}
		if c := newCall(t, l, f); c.omit() {
			require.NoError(t, c.run())
			c.verify()
		}
	})
}

func TestEveryFunctionReportsFailure(t *testing.T) {
	eachFunction(t, func(t *testing.T, l *library, f plan.Func) {
		if f.Result != plan.Status {
			t.Skip("it has no result code")
		}
		for _, want := range []int32{2, 12345} {
			c := newCall(t, l, f)
			l.result = want
			symbol, code := l.failure(c.run())
			assert.Equal(t, f.Symbol, symbol)
			assert.Equal(t, want, code)
			for _, result := range c.results {
				if kind := result.Kind(); kind == reflect.Slice || kind == reflect.String {
					assert.Zero(t, result.Len())
				}
			}
			if l.fire != 0 {
				purego.SyscallN(l.fire)
				assert.Zero(t, c.fired, "the callback of a call that failed is still registered")
			}
		}
	})
}

// spoiled returns arguments, in place of the one at position i, that C would crash on or misread.
func (c *call) spoiled(i int) (bad []reflect.Value) {
	p, arg := c.Params[i], c.args[i]
	switch {
	case p.Role == plan.String:
		bad = append(bad, reflect.ValueOf("a\x00b"))
	case p.Role == plan.Strings:
		list := make([]string, p.Len)
		list[p.Len-1] = "\x00"
		bad = append(bad, reflect.ValueOf(list))
	case p.Optional || p.Role == plan.Value:
	case p.Role == plan.Image, p.Role == plan.Scalar, arg.Kind() == reflect.Pointer, arg.Kind() == reflect.Func:
		bad = append(bad, reflect.Zero(arg.Type()))
	}
	if p.Count != "" && slices.ContainsFunc(c.Params, func(q plan.Param) bool { return q.Name != p.Name && q.Count == p.Count && q.Role.IsInput() }) {
		bad = append(bad, reflect.MakeSlice(arg.Type(), p.Len-1, p.Len), reflect.MakeSlice(arg.Type(), p.Len+1, p.Len+1))
	}
	return bad
}

func TestEveryFunctionRefusesBadArguments(t *testing.T) {
	refused := 0
	eachFunction(t, func(t *testing.T, l *library, f plan.Func) {
		c := newCall(t, l, f)
		l.mode = quiet
		for i, good := range c.args {
			for _, bad := range c.spoiled(i) {
				c.args[i] = bad
				err := c.run()
				require.ErrorIs(t, err, l.names["invalid"].(error), f.Params[i].Name)
				require.ErrorContains(t, err, f.Symbol)
				require.Zero(t, l.state.calls)
				require.Empty(t, text(l.helper[:]))
				refused++
			}
			c.args[i] = good
		}
	})
	assert.Greater(t, refused, 200)
	t.Logf("%d calls refused", refused)

	l := open(t, "cuda")
	l.expect("cuGraphicsMapResources", quiet)
	huge := struct { // a slice with no memory behind it, which nothing reads
		data     *cuda.GraphicsResource
		len, cap int
	}{new(cuda.GraphicsResource), 1 << 32, 1 << 32}
	require.ErrorContains(t, cuda.GraphicsMapResources(*(*[]cuda.GraphicsResource)(unsafe.Pointer(&huge)), 0), "too long")
	assert.Zero(t, l.state.calls)
}

func TestEmptyArraysAreNULL(t *testing.T) {
	l := open(t, "cuda")
	l.expect("cuGraphAddEmptyNode", quiet)
	var array, count uint64
	l.hook = purego.NewCallback(func() uintptr {
		array, count = *(*uint64)(l.args[2]), *(*uint64)(l.args[3])
		return 0
	})
	for _, dependencies := range [][]cuda.GraphNode{nil, make([]cuda.GraphNode, 0, 4)} {
		array, count = 1, 1
		_, err := cuda.GraphAddEmptyNode(1, dependencies)
		require.NoError(t, err)
		assert.Zero(t, array)
		assert.Zero(t, count)
	}

	l.expect("cuGraphGetNodes", quiet)
	nodes, err := cuda.GraphGetNodes(1)
	require.NoError(t, err)
	assert.Empty(t, nodes)
	assert.EqualValues(t, 1, l.state.calls, "a count of 0 needs no second call")
}

func TestCallsDoNotAllocate(t *testing.T) {
	if !allocationFree {
		t.Skip("this call path allocates")
	}
	eachLibrary(t, func(t *testing.T, l *library) {
		checked := 0
		for _, f := range l.Funcs {
			if direct := l.table.calls[f.Go]; direct != nil {
				l.expect(f.Symbol, quiet)
				require.NoError(t, direct(), f.Go)
				assert.Zero(t, testing.AllocsPerRun(10, func() { _ = direct() }), f.Go)
				assert.EqualValues(t, map[bool]int{false: 12, true: 24}[f.Recounts], l.state.calls, f.Go)
				checked++
			}
		}
		assert.GreaterOrEqual(t, checked, len(l.Funcs)/2)
		t.Logf("%d wrappers", checked)
	})

	l := open(t, "cuda")
	l.expect("cuStreamQuery", quiet)
	l.result = int32(cuda.ErrNotReady)
	require.ErrorIs(t, cuda.StreamQuery(1), cuda.ErrNotReady)
	assert.Zero(t, testing.AllocsPerRun(100, func() { _ = errors.Is(cuda.StreamQuery(1), cuda.ErrNotReady) }), "polling")

	l.expect("cuLaunchKernel", quiet)
	params := []unsafe.Pointer{unsafe.Pointer(new(int32))}
	assert.Zero(t, testing.AllocsPerRun(100, func() { _ = cuda.LaunchKernel(1, 1, 1, 1, 1, 1, 1, 0, 0, params, nil) }), "a launch")
}

func TestUnknownCodesPrint(t *testing.T) {
	l := open(t, "cuda")
	l.expect("cuInit", quiet)
	l.result = 12345
	err := cuda.Init(0)
	require.ErrorIs(t, err, cuda.Result(12345))
	assert.Regexp(t, `^cuda: cuInit: .*\b12345\b`, err.Error())
	l.result = int32(cuda.ErrOutOfMemory)
	assert.Regexp(t, `^cuda: cuInit: .*OUT_OF_MEMORY`, cuda.Init(0).Error())
	assert.Contains(t, err.Error(), "12345", "a later failure changed an earlier error")
	assert.Contains(t, cuda.MemLocationType(-77).String(), "-77")
}
