package probe

import (
	"bytes"
	"encoding/json"
	"errors"
	"hash/crc32"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"testing"
	"unsafe"

	"github.com/ebitengine/purego"
	"github.com/stretchr/testify/require"

	"github.com/cudagen/cudagen/tests/bindings/plan"
)

// table is one generated package's exported names, and a direct call of each wrapper that must not allocate.
type table struct {
	names map[string]any
	calls map[string]func() error
}

var tables = map[string]table{}

// state is the struct of the same name in mirror.h.
type state struct {
	mode, salt     uint32
	result         int32
	omitted        bool
	_              [3]byte
	raw            bool
	revised        uint32
	calls          uint64
	helperArg      uint64
	sizes          [32]uint64
	args           [32]unsafe.Pointer
	hook, fire     uintptr
	target, helper [64]byte
	faults         [1024]byte
}

const quiet, checking = 1, 2

// library is a generated package with its mirror.
type library struct {
	table
	plan.Plan
	*state
	name, path string
}

func readPlan(t *testing.T, name string) *library {
	t.Helper()
	l := &library{table: tables[name], name: name}
	text, err := os.ReadFile(name + ".json")
	require.NoError(t, err)
	require.NoError(t, json.Unmarshal(text, &l.Plan))
	l.path, err = filepath.Abs(name + ".mirror")
	require.NoError(t, err)
	return l
}

func (l *library) load(path string) error { return l.names["Load"].(func(string) error)(path) }

func open(t *testing.T, name string) *library {
	t.Helper()
	l := readPlan(t, name)
	require.NoError(t, l.load(l.path))
	address, err := symbolAddress(l.path, "mirror_state")
	require.NoError(t, err)
	var get func() *state
	purego.RegisterFunc(&get, address)
	l.state = get()
	return l
}

func eachLibrary(t *testing.T, test func(*testing.T, *library)) {
	for _, name := range slices.Sorted(maps.Keys(tables)) {
		t.Run(name, func(t *testing.T) { test(t, open(t, name)) })
	}
}

func eachFunction(t *testing.T, test func(*testing.T, *library, plan.Func)) {
	eachLibrary(t, func(t *testing.T, l *library) {
		symbols := map[string]bool{}
		for _, f := range l.Refused { // which have a test of their own
			symbols[f.Symbol] = true
		}
		for _, f := range l.Funcs {
			symbols[f.Symbol] = true
			t.Run(f.Go, func(t *testing.T) { test(t, l, f) })
		}
		t.Logf("%s has %d symbols, in %d wrappers", l.name, len(symbols), len(l.Funcs))
	})
}

// expect makes the library ready for a call of symbol.
func (s *state) expect(symbol string, mode uint32) {
	*s = state{mode: mode, salt: crc32.ChecksumIEEE([]byte(symbol))}
	copy(s.target[:], symbol)
}

func (s *state) pattern(stream, size int) []byte {
	out := make([]byte, size)
	for i := range out {
		x := (s.salt + uint32(stream)*0x9e3779b1 + uint32(i)) * 0x85ebca6b
		x = (x ^ x>>15) * 0xc2b2ae35
		out[i] = byte(x>>16%126 + 1 + x>>8&0x80)
	}
	return out
}

func text(buffer []byte) string {
	s, _, _ := bytes.Cut(buffer, []byte{0})
	return string(s)
}

// memory returns the bytes of a value, or those that a pointer, a slice or a string refers to.
func memory(v reflect.Value) []byte {
	switch v.Kind() {
	case reflect.String:
		return []byte(v.String())
	case reflect.Slice:
		return unsafe.Slice((*byte)(v.UnsafePointer()), v.Len()*elementSize(v.Type()))
	case reflect.Pointer:
		return unsafe.Slice((*byte)(v.UnsafePointer()), elementSize(v.Type()))
	}
	return own(v)
}

// own returns the bytes of a value itself, even if it is a pointer.
func own(v reflect.Value) []byte {
	p := reflect.New(v.Type())
	p.Elem().Set(v)
	return memory(p)
}

func elementSize(t reflect.Type) int {
	if t.Kind() == reflect.Slice || t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	return int(t.Size())
}

// failure returns the symbol and the code of a package's Error.
func (l *library) failure(err error) (symbol string, code int32) {
	target := reflect.New(reflect.TypeOf(l.names["Error"]))
	if !errors.As(err, target.Interface()) {
		return "", 0
	}
	e := target.Elem().Elem()
	return e.FieldByName("Func").String(), int32(e.FieldByName("Result").Convert(reflect.TypeFor[int64]()).Int())
}
