package user

import (
	"reflect"
	"strconv"
	"strings"
	"testing"
	"unsafe"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cudagen/cudagen/core"
	"github.com/cudagen/cudagen/core/half"
	"github.com/cudagen/cudagen/generated/cuda"

	"user/layouts"
)

// leaf is a scalar somewhere in a struct.
type leaf struct {
	path  string // in C++
	value int
}

// set stores the leaf through the fields and methods of a Go struct, and returns where, or nil for a bit-field.
func (l leaf) set(v reflect.Value) unsafe.Pointer {
	number := reflect.ValueOf(l.value)
	for _, step := range strings.FieldsFunc(l.path, func(r rune) bool { return strings.ContainsRune(".[]", r) }) {
		name := strings.ToUpper(step)
		if index, err := strconv.Atoi(step); err == nil {
			v = v.Index(index)
		} else if setter := v.Addr().MethodByName("Set" + name); setter.IsValid() {
			setter.Call([]reflect.Value{number.Convert(setter.Type().In(0))})
			return nil
		} else if accessor := v.Addr().MethodByName(name); accessor.IsValid() {
			v = accessor.Call(nil)[0].Elem()
		} else {
			v = v.FieldByName(name)
		}
	}
	switch to := v.Addr().Interface().(type) {
	case *core.Buffer[float32]:
		*to = core.UnsafeBuffer[float32](cuda.DevicePtr(l.value), 0)
	case *half.Float16:
		*to = half.ToFloat16(float32(l.value))
	case *half.BFloat16:
		*to = half.ToBFloat16(float32(l.value))
	default:
		v.Set(number.Convert(v.Type()))
	}
	return v.Addr().UnsafePointer()
}

// fillPointers makes every buffer of a parameter null, so that only those that are leaves need be set.
func fillPointers(v reflect.Value) {
	switch b, ok := v.Addr().Interface().(*core.Buffer[float32]); {
	case ok:
		*b = core.Null[float32]()
	case v.Kind() == reflect.Array:
		for i := range v.Len() {
			fillPointers(v.Index(i))
		}
	case v.Kind() == reflect.Struct:
		for field, member := range v.Fields() {
			if field.IsExported() {
				fillPointers(member)
			}
		}
	}
}

// In a parameter, a T that has pointers is an A.
type report[A, T any] func(*layouts.Kernels, *core.Stream, core.LaunchConfig, int8, A, core.Buffer[T], core.Buffer[float64]) error

// check logs where Go has each leaf, for NVRTC to confirm. On a GPU, a kernel also reports the offset of each, and its value
// both in an argument and in the second element of a buffer.
func check[A, T any](t *testing.T, name string, launch report[A, T], leaves []leaf) {
	value, argument := new(T), new(A)
	fillPointers(reflect.ValueOf(argument).Elem())
	want := []float64{float64(unsafe.Sizeof(*value))}
	t.Logf("static_assert(sizeof(%s) == %v, \"\");", name, want[0])
	for _, l := range leaves {
		offset := -1
		l.set(reflect.ValueOf(argument).Elem())
		if at := l.set(reflect.ValueOf(value).Elem()); at != nil {
			offset = int(uintptr(at) - uintptr(unsafe.Pointer(value)))
			t.Logf("static_assert(offsetof(%s, %s) == %d, \"\");", name, l.path, offset)
		}
		want = append(want, float64(offset), float64(l.value), float64(l.value))
	}
	t.Run(name, func(t *testing.T) {
		needGPU(t)
		r := newRig(t)
		out := upload(r, make([]float64, len(want))...)
		require.NoError(t, launch(keep(layouts.Load(r.device))(t), r.stream, one, 0, *argument, upload(r, *new(T), *value), out))
		assert.Equal(t, want, download(r, out))
	})
}
