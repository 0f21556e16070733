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
	l.raw = f.Raw
	c := &call{library: l, Func: f, t: t, fn: reflect.ValueOf(l.names[f.Go]), args: map[int]reflect.Value{}}
	for i, p := range f.Params {
		if p.Role.IsInput() {
			require.Less(t, len(c.args), c.fn.Type().NumIn(), "no parameter for %s", p.Name)
			c.args[i] = c.argument(i, p, c.fn.Type().In(len(c.args)))
			if f.Revised && p.Role == plan.InOut {
				l.revised = uint32(elementSize(c.args[i].Type()))
			}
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
	case plan.Scalar:
		v := reflect.New(t).Elem()
		if host := field(v, "host"); host.Kind() == reflect.Slice {
			host.SetBytes(c.pattern(i, plan.UntypedSize))
		} else {
			host.Set(c.value(host.Type().Elem(), i).Addr())
		}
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

// field opens up a scalar, since reflection cannot call the generic functions that make one.
func field(v reflect.Value, name string) reflect.Value {
	f := v.FieldByName(name)
	return reflect.NewAt(f.Type(), f.Addr().UnsafePointer()).Elem()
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

// omit leaves out every optional argument and puts every scalar on the device, and reports whether there is either.
func (c *call) omit() bool {
	for i, p := range c.Params {
		if p.Optional {
			c.args[i], c.omitted = reflect.Zero(c.args[i].Type()), true
		} else if p.Role == plan.Scalar {
			c.args[i], c.omitted = reflect.New(c.args[i].Type()).Elem(), true
			field(c.args[i], "device").SetUint(binary.LittleEndian.Uint64(c.pattern(i, 8)))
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
	switch {
	case c.Result == plan.Text && c.Raw:
		assert.Equal(t, c.pattern(plan.TextResult, 1), memory(next()))
	case c.Result == plan.Text:
		assert.Equal(t, c.pattern(plan.TextResult, plan.TextLen), memory(next()))
	case c.Result == plan.Plain:
		assert.Equal(t, c.pattern(plan.TextResult, int(c.sizes[31])), own(next()))
	}
	for i, p := range c.Params {
		switch {
		case (p.Optional || p.Role == plan.Scalar) && c.omitted:
		case p.Role.IsInput():
			c.verifyArgument(i, p)
		case p.Role == plan.Used:
			assert.EqualValues(t, p.Len-1, next().Convert(reflect.TypeFor[int]()).Int(), p.Name)
		case p.Text:
			assert.Equal(t, c.pattern(plan.Output+i, p.Len), memory(next()), p.Name)
		case p.Role == plan.Out && p.Narrowed:
			assert.Equal(t, c.pattern(plan.Output+i, 4), memory(next()), p.Name)
		case p.Role == plan.Out:
			assert.Equal(t, c.pattern(plan.Output+i, int(c.sizes[i])), own(next()), p.Name)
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
	case plan.Scalar:
		assert.Equal(c.t, c.pattern(stream, size), memory(field(arg, "host")), p.Name)
	case plan.Slice:
		assert.Equal(c.t, c.pattern(stream, p.Len*size), memory(arg), p.Name)
	case plan.Image:
		assert.Equal(c.t, c.pattern(i, p.Len+1), memory(arg.Slice(0, p.Len+1)), "%s, and the byte after it", p.Name)
	}
}
