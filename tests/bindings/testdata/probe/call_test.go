package probe

import (
	"encoding/binary"
	"reflect"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cudagen/cudagen/tests/bindings/plan"
)

// call is one call of a wrapper, with arguments that hold the patterns that C expects.
type call struct {
	*library
	plan.Func
	t       *testing.T
	fn      reflect.Value
	args    map[int]reflect.Value // by C position
	results []reflect.Value       // without the error
	fired   int
}

func newCall(t *testing.T, l *library, f plan.Func) *call {
	t.Helper()
	l.expect(f.Symbol, checking)
	c := &call{library: l, Func: f, t: t, fn: reflect.ValueOf(l.names[f.Go]), args: map[int]reflect.Value{}}
	for i, p := range f.Params {
		if p.Role.IsInput() {
			require.Less(t, len(c.args), c.fn.Type().NumIn(), "no parameter for %s", p.Name)
			c.args[i] = c.argument(i, p, c.fn.Type().In(len(c.args)))
		}
	}
	require.Len(t, c.args, c.fn.Type().NumIn())
	return c
}

func (c *call) value(t reflect.Type, stream int) reflect.Value {
	p := reflect.New(t)
	copy(memory(p), c.pattern(stream, int(t.Size())))
	return p.Elem()
}

func (c *call) argument(i int, p plan.Param, t reflect.Type) reflect.Value {
	switch p.Role {
	case plan.String, plan.Image:
		return reflect.ValueOf(c.pattern(i, p.Len+1)[:p.Len]).Convert(t) // the next byte is no NUL
	case plan.Strings:
		list := make([]string, p.Len)
		for j := range list {
			list[j] = string(c.pattern(plan.Element+16*i+j, j))
		}
		return reflect.ValueOf(list)
	case plan.Slice:
		v := reflect.MakeSlice(t, p.Len, p.Len+2)
		copy(memory(v), c.pattern(i, len(memory(v))))
		return v
	case plan.Callback:
		return reflect.MakeFunc(t, func(args []reflect.Value) []reflect.Value { return c.callback(p, t, args) })
	case plan.In, plan.InOut:
		if t.Kind() == reflect.Pointer {
			return c.value(t.Elem(), i).Addr()
		}
	}
	return c.value(t, i)
}

func (c *call) callback(p plan.Param, t reflect.Type, args []reflect.Value) []reflect.Value {
	c.fired++
	if assert.Len(c.t, args, len(p.Args)) {
		for j, arg := range args {
			size := elementSize(arg.Type())
			if arg.Kind() == reflect.String {
				size = plan.TextLen
			}
			assert.Equal(c.t, c.pattern(plan.CallbackArg+p.Args[j], size), memory(arg), "argument %d of the callback", j)
		}
	}
	if t.NumOut() == 0 {
		return nil
	}
	return []reflect.Value{c.value(t.Out(0), plan.CallbackResult)}
}

// omit leaves out every optional argument, and reports whether there is one.
func (c *call) omit() bool {
	for i, p := range c.Params {
		if p.Optional {
			c.args[i], c.omitted = reflect.Zero(c.args[i].Type()), true
		}
	}
	return c.omitted
}

func (c *call) run() error {
	var args []reflect.Value
	for i := range c.Params {
		if arg, ok := c.args[i]; ok {
			args = append(args, arg)
		}
	}
	out := c.fn.Call(args)
	c.results = out[:len(out)-1]
	err, _ := reflect.TypeAssert[error](out[len(out)-1])
	return err
}

// verify checks what C saw and what Go got back from a call that succeeded.
func (c *call) verify() {
	t := c.t
	assert.Empty(t, text(c.faults[:]), "what C found wrong")
	calls := 1
	if slices.ContainsFunc(c.Params, func(p plan.Param) bool { return p.Role == plan.Queried }) {
		calls = 2
	}
	assert.EqualValues(t, calls, c.state.calls)
	assert.Equal(t, c.Helper, text(c.helper[:]))
	if i := slices.IndexFunc(c.Params, func(p plan.Param) bool { return p.Role == plan.Value }); c.Helper != "" && i >= 0 {
		assert.Equal(t, binary.LittleEndian.Uint64(c.pattern(i, 8)), c.helperArg, "the handle given to %s", c.Helper)
	}

	results := c.results
	next := func() reflect.Value {
		require.NotEmpty(t, results, "too few results")
		defer func() { results = results[1:] }()
		return results[0]
	}
	if c.Text {
		assert.Equal(t, c.pattern(plan.TextResult, plan.TextLen), memory(next()))
	}
	for i, p := range c.Params {
		switch {
		case p.Optional && c.omitted:
		case p.Role.IsInput():
			c.verifyArgument(i, p)
		case p.Role == plan.Used:
			assert.EqualValues(t, p.Len-1, next().Int(), p.Name)
		case p.Text:
			assert.Equal(t, c.pattern(plan.Output+i, p.Len), memory(next()), p.Name)
		case p.Role == plan.Out && p.Narrowed:
			assert.Equal(t, c.pattern(plan.Output+i, 4), memory(next()), p.Name)
		case p.Role == plan.Out:
			assert.Equal(t, c.pattern(plan.Output+i, int(c.sizes[i])), memory(next()), p.Name)
		case p.Role == plan.Fill, p.Role == plan.Borrowed:
			assert.Equal(t, c.pattern(plan.Output+i, p.Len*int(c.sizes[i])), memory(next()), p.Name)
		}
	}
	assert.Empty(t, results, "too many results")
}

func (c *call) verifyArgument(i int, p plan.Param) {
	arg, stream, size := c.args[i], i, int(c.sizes[i])
	if p.Role == plan.InOut || p.Written {
		stream += plan.Output
	}
	switch p.Role {
	case plan.Callback:
		assert.Equal(c.t, map[bool]int{true: 1, false: 2}[p.Once], c.fired, "runs of a callback that C fired twice")
	case plan.Value:
		assert.Equal(c.t, size, int(arg.Type().Size()), "the size of %s", p.Name)
	case plan.In, plan.InOut:
		assert.Equal(c.t, c.pattern(stream, size), memory(arg), p.Name)
	case plan.Slice:
		assert.Equal(c.t, c.pattern(stream, p.Len*size), memory(arg), p.Name)
	case plan.Image:
		assert.Equal(c.t, c.pattern(i, p.Len+1), memory(arg.Slice(0, p.Len+1)), "%s, and the byte after it", p.Name)
	}
}
