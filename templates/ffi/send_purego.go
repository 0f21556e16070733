//go:build ((linux && (amd64 || arm64)) || (windows && amd64)) && purego

package ffi

import (
	"math"
	"reflect"
	"runtime"

	"github.com/ebitengine/purego"
)

const maxSent = 32

func sendWords(r *request, args []uintptr) {
	if r.floats == nil || runtime.GOOS == "windows" {
		result, floatResult, _ := purego.SyscallN(r.fn, args...)
		r.result, r.floatResult = Word(result), Word(floatResult)
		return
	}

	// SyscallN cannot mix integers and floats, so this registers a function that takes the words and then every float register.
	var types []reflect.Type
	var values []reflect.Value
	for _, arg := range args {
		types, values = append(types, reflect.TypeFor[uintptr]()), append(values, reflect.ValueOf(arg))
	}
	for _, bits := range r.floats {
		types, values = append(types, reflect.TypeFor[float64]()), append(values, reflect.ValueOf(math.Float64frombits(uint64(bits))))
	}
	result := reflect.TypeFor[uint64]()
	if r.wantFloat {
		result = reflect.TypeFor[float64]()
	}
	fn := reflect.New(reflect.FuncOf(types, []reflect.Type{result}, false))
	purego.RegisterFunc(fn.Interface(), r.fn)
	if out := fn.Elem().Call(values)[0]; r.wantFloat {
		r.floatResult = Word(math.Float64bits(out.Float()))
	} else {
		r.result = Word(out.Uint())
	}
}
