package gpu

import (
	"fmt"
	"reflect"
	"runtime"
	"strings"
	"sync"
	"unsafe"
)

// garbage is a NaN as a float of either width, and large as an integer.
const garbage = 0x7ff5a5a5_7ff5a5a5

// sharedMemory is allocated before the threads start, since to the race detector an allocation is a write.
type sharedMemory struct {
	static, dynamic []uint64
	used            int // words of static
	variables       *placed
}

type placed struct {
	variable *variable
	memory   unsafe.Pointer
	next     *placed
}

func newSharedMemory(dynamicBytes int) sharedMemory {
	return sharedMemory{static: make([]uint64, maxStaticBytes/8+1), dynamic: make([]uint64, dynamicBytes/8+1)}
}

//go:norace
func (s *sharedMemory) reset() {
	s.used, s.variables = 0, nil
	spoil(s.dynamic)
}

//go:norace
func spoil(words []uint64) {
	for i := range words {
		words[i] = garbage
	}
}

func (b *block) dynamicMemory() unsafe.Pointer { return unsafe.Pointer(&b.shared.dynamic[0]) }

//go:norace
func (b *block) variable(typ reflect.Type) unsafe.Pointer {
	v := sharedAt(typ)
	b.lock()
	memory := b.shared.place(v)
	b.unlock()
	if memory == nil {
		panic(fmt.Sprintf("the kernel's shared variables have more than %d bytes; use DynamicShared", maxStaticBytes))
	}
	return memory
}

//go:norace
func (s *sharedMemory) place(v *variable) unsafe.Pointer {
	for p := s.variables; p != nil; p = p.next {
		if p.variable == v {
			return p.memory
		}
	}
	words := (v.size + 15) / 16 * 2
	if s.used+words > maxStaticBytes/8 {
		return nil
	}
	spoil(s.static[s.used:][:words])
	s.variables = &placed{v, unsafe.Pointer(&s.static[s.used]), s.variables}
	s.used += words
	return s.variables.memory
}

// A variable is a call of Shared in the source, with one type.
type variable struct{ size int }

// A site is such a call in the machine code. Inlining gives one call several, and one line can hold several calls.
type site struct {
	pc       uintptr
	typ      reflect.Type
	file     string
	line     int
	within   uintptr // the copy of the calling function
	nth      int     // of the calls on its line, in that copy
	variable *variable
	next     *site
}

var sites struct {
	sync.Mutex // guards list
	list       *site
}

// sharedAt returns the variable of the call of Shared that has led here.
//
//go:norace
func sharedAt(typ reflect.Type) *variable {
	pc := callerOfShared()
	hide()
	sites.Lock()
	s := sites.list
	for s != nil && (s.pc != pc || s.typ != typ) {
		s = s.next
	}
	sites.Unlock()
	show()
	if s != nil {
		return s.variable
	}
	mustBePlain(typ)
	pcs := make([]uintptr, 2)
	runtime.Callers(4, pcs)
	frame, _ := runtime.CallersFrames(pcs).Next()
	s = &site{pc: pc, typ: typ, file: frame.File, line: frame.Line, within: frame.Entry}
	switch inlined := frame.Func == nil; {
	case inlined && (strings.Contains(frame.Function, ".func") || strings.Contains(frame.Function, "-range")):
		s.within = pcs[1]
	case inlined: // a declared function with two calls is too large for that
		s.within = pc
	}
	return s.add()
}

func callerOfShared() uintptr {
	var pc [1]uintptr
	runtime.Callers(5, pc[:])
	return pc[0]
}

//go:norace
func (s *site) add() *variable {
	hide()
	defer show()
	sites.Lock()
	defer sites.Unlock()
	for other := sites.list; other != nil; other = other.next {
		if other.sameLine(s) && other.pc == s.pc {
			return other.variable
		}
		if other.sameLine(s) && other.within == s.within {
			s.nth++
		}
	}
	s.variable = &variable{int(s.typ.Size())}
	for other := sites.list; other != nil; other = other.next {
		if other.sameLine(s) && other.nth == s.nth {
			s.variable = other.variable
		}
	}
	s.next, sites.list = sites.list, s
	return s.variable
}

//go:norace
func (s *site) sameLine(other *site) bool {
	return s.typ == other.typ && s.line == other.line && s.file == other.file
}

func mustBePlain(t reflect.Type) {
	switch t.Kind() {
	case reflect.Array:
		mustBePlain(t.Elem())
	case reflect.Struct:
		for field := range t.Fields() {
			mustBePlain(field.Type)
		}
	default:
		if t.Kind() > reflect.Complex128 {
			panic(fmt.Sprintf("the memory of a GPU cannot hold a %v, which has a pointer", t))
		}
	}
}
