//go:build ((linux && (amd64 || arm64)) || (windows && amd64)) && purego

package ffi

import (
	"math"
	"reflect"
	"runtime"
	"unsafe"

	"github.com/ebitengine/purego"
)

const maxSent = 32

func sendWords(r *request, args []uintptr, frame []byte) {
	if r.more == nil || runtime.GOOS == "windows" {
		result, floatResult, _ := purego.SyscallN(r.fn, args...)
		if r.result = Word(result); r.more != nil {
			r.more.floats[0] = Word(floatResult)
		}
		return
	}

	// SyscallN cannot mix integers and floats, so this registers a function that takes the words and then every float register.
	var types []reflect.Type
	var values []reflect.Value
	for _, arg := range args {
		types, values = append(types, reflect.TypeFor[uintptr]()), append(values, reflect.ValueOf(arg))
	}
	for _, bits := range r.more.floats {
		types, values = append(types, reflect.TypeFor[float64]()), append(values, reflect.ValueOf(math.Float64frombits(uint64(bits))))
	}
	fn := reflect.New(reflect.FuncOf(types, []reflect.Type{r.more.resultType()}, false))
	purego.RegisterFunc(fn.Interface(), r.fn)
	out := fn.Elem().Call(values)[0]
	if r.more.indirect != 0 { // purego has made room of its own
		room := reflect.New(out.Type())
		room.Elem().Set(out)
		copy(frame[r.more.indirect-At(0):], unsafe.Slice((*byte)(room.UnsafePointer()), r.more.returns.Size))
		return
	}
	var integers [2]Word
	nextInteger, nextFloat := 0, 0
	for i := range out.NumField() {
		if field := out.Field(i); field.CanFloat() {
			r.more.floats[nextFloat] = Word(math.Float64bits(field.Float()))
			nextFloat++
		} else {
			integers[nextInteger] = Word(field.Uint())
			nextInteger++
		}
	}
	r.result, r.more.second = integers[0], integers[1]
}

// resultType returns a struct that comes back in the same registers as the result, or in memory as it does.
func (m *registers) resultType() reflect.Type {
	switch a, arm := m.returns, runtime.GOARCH == "arm64"; {
	case m.indirect != 0:
		return reflect.StructOf([]reflect.StructField{{Name: "A", Type: reflect.ArrayOf(int(a.Size+7)/8, reflect.TypeFor[uint64]())}})
	case arm && a.Lane != 0:
		return reflect.TypeFor[struct{ A, B, C, D float64 }]()
	case a.Float, !arm && a.SSE == 0b11:
		return reflect.TypeFor[struct{ A, B float64 }]()
	case !arm && a.SSE != 0:
		return reflect.TypeFor[struct {
			A uint64
			B float64
		}]()
	}
	return reflect.TypeFor[struct{ A, B uint64 }]()
}
