package bind

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/cudagen/cudagen/internal/model"
)

// Role is what a C parameter is to the Go function.
type Role int

// The roles, in three runs: parameters, results, and what the wrapper supplies itself.
const (
	ByValue  Role = iota // an integer, a float or a raw pointer
	Struct               // a struct by value
	In                   // a pointer to one struct, which is read
	InValue              // a pointer to one scalar or fixed array, taken by value
	InOut                // a pointer to one value, which is read and written
	String               // a string, passed with a NUL
	Strings              // an array of such strings
	Image                // bytes whose length the library works out, passed with a NUL
	Slice                // an array that the caller owns
	Scalar               // one value on the host, or an address on the device
	Function             // a Go func

	Out      // one value, which is written
	Fill     // an array that the wrapper makes
	Borrowed // an array that the library owns, copied
	Written  // a pointer to a count: a slice's length goes in, and how much was used comes out

	Count    // the length of the arrays that name it
	Queried  // a pointer to a count, asked for with one call and filled by a second
	Returned // a pointer to the length of what is Borrowed
	UserData // the key of a Function
	Status   // the struct that the function returns as its status

	lastInput  = Function
	lastOutput = Written
)

// Param is one parameter of a C function.
type Param struct {
	Value // as the Go function has it
	C     model.Param
	Role  Role
	Passing
	Slot     GoType // its type in the frame, if it has a place there
	Temp     string // a local for its converted form
	Optional bool   // nil or empty is passed as NULL
	Keep     bool   // the library uses the memory after the call
	Text     bool   // a filled buffer is a string
	Message  bool   // a string that explains a failure, and lasts until the thread's next call
	Releases bool   // the call unregisters the callback with this handle
	Written  bool   // the library may change a Scalar

	First     bool // an output that is the first element of its Slot
	Converted bool // an output whose Type is not that of its Slot

	Count  *Param // of an array
	Less   int    // the array is this much shorter than its count
	Source *Param // of a count: the array that sets it; of user data: its Function
	Narrow bool   // a count that cannot hold every length

	Use     *CallbackUse // of a Function
	Check   ScalarCheck
	Stamped *Type  // the struct, if it has a stamp
	Recount *Const // the result for too short a Slice, whose count is asked for again if it comes back unchanged
	Wider   *Wider // of a Slice

	cType   model.Type // after any override
	held    model.Type // in the frame
	align   int64
	settled bool
}

// paramBinder applies one function's override.
type paramBinder struct {
	*binder
	f        *Func
	byName   map[string]*Param
	settings map[string]*Setting
}

func (b *binder) bindParams(f *Func) {
	f.names, f.Capacity = b.newScope(), f.given.Capacity
	f.Long = slices.ContainsFunc(typesOf(f.C.Signature), func(c model.Type) bool { return b.linuxOnly[c.Base()] })
	pb := paramBinder{b, f, map[string]*Param{}, map[string]*Setting{}}
	pb.structResult()
	for _, c := range f.C.Params {
		p := &Param{C: c, cType: c.Type}
		p.Name = f.names.take(b.local(c.Name))
		p.Passing, _ = b.abi.passing(c.Type)
		f.Params, pb.byName[c.Name] = append(f.Params, p), p
	}
	pb.retype()
	pb.devices()
	pb.singles()
	pb.arrays()
	pb.callbacks()
	for _, p := range f.Params {
		if !p.settled {
			pb.byValue(p)
		}
		if p.Slot != "" {
			f.Frame = append(f.Frame, p)
		}
	}
	pb.modifiers()
	pb.widths()
	pb.result()
	pb.checkScalars()
	pb.mendCounts()
	if f.Thread = f.given.Thread; f.Thread != "" && f.Thread != ThreadBegins && f.Thread != ThreadEnds {
		b.fault("func", f.key, "thread is %q or %q", ThreadBegins, ThreadEnds)
	}
	// The frame starts at a multiple of 128. Windows wants the copy of a struct argument at a multiple of 16.
	slices.SortStableFunc(f.Frame, func(p, q *Param) int { return cmp.Compare(q.align, p.align) })
	f.PadFrame = len(f.Frame) > 0 && !slices.ContainsFunc(f.Frame, func(p *Param) bool { return b.align(p.held) >= 4 })
}

// wrong records a fault at the rule that gave the parameter in hand its role, or else at the function's entry.
func (b paramBinder) wrong(format string, args ...any) {
	if r := b.f.given.ruled[b.f.inHand]; r != nil {
		b.faultAt(r.where, b.f.key, format+"; narrow this rule, or describe the function under [func.%s]", append(args, quoteKey(b.f.key))...)
	} else {
		b.fault("func", b.f.key, format, args...)
	}
}

func (b paramBinder) param(name string) *Param {
	p := b.byName[name]
	if b.f.inHand = name; p == nil {
		b.wrong("it has no parameter %q; it is %s", name, b.f.C.Prototype(b.f.C.Symbol))
	}
	return p
}

// claim gives a pointer parameter its role, and returns it with what it points to.
func (b paramBinder) claim(name string, role Role) (*Param, model.Type) {
	p := b.param(name)
	switch {
	case p == nil:
	case p.settled:
		b.wrong("parameter %q is described twice", name)
	case !b.history.Underlying(p.cType).IsPointer():
		b.wrong("parameter %q has type %s, which is not a pointer to data", name, p.cType)
	default:
		p.Role, p.settled = role, true
		return p, b.history.Underlying(p.cType).Elem()
	}
	return nil, ""
}

func (b paramBinder) retype() {
	for _, name := range slices.Sorted(maps.Keys(b.f.given.Type)) {
		p, c := b.param(name), model.Type(b.f.given.Type[name])
		switch {
		case p == nil:
		case strings.Contains(string(c), "[N]"):
			b.wrong("%q still has its N; write how many elements the library uses", c)
		case !b.resolves(c):
			b.wrong("%q is not a known C type", c)
		case b.isPointer(p.cType) && (c.IsPointer() || b.isInteger(c) && b.size(c) == 8):
			p.cType = c
		case b.isInteger(p.cType) && b.isInteger(c) && b.size(c) <= b.size(p.cType):
			if b.size(c) < 8 && !b.isSigned(p.cType) {
				p.Through = GoType(fmt.Sprint("uint", 8*b.size(c)))
			}
			p.cType = c
		default:
			b.wrong("%s cannot stand in for %s, the type of %q", c, p.cType, name)
		}
	}
}

// widths makes sure that C finds as many bytes behind a pointer as it expects, whatever type an override gave that.
func (b paramBinder) widths() {
	for _, p := range b.f.Params {
		b.f.inHand = p.C.Name
		was, is := b.history.Underlying(p.C.Type), b.history.Underlying(p.cType)
		if !was.IsPointer() || !is.IsPointer() || b.isVoid(was.Elem()) || p.Role == ByValue {
			continue
		}
		switch was, is = was.Elem(), is.Elem(); {
		case b.size(was) == b.size(is):
		case b.size(was) == b.size(b.scalar(is)) && p.Count == nil && b.size(is) > 0: // an array of a fixed length
		case p.Role == Out && !p.First && b.isInteger(was) && b.isInteger(is): // such as 64 bits of flags, whose enum has 32
			narrow := p.Type
			b.slot(p, was)
			p.Type, p.Converted = narrow, true
		default:
			b.wrong("%s has another size than %s, which %q points to", is, was, p.C.Name)
		}
	}
}

// maxSlot bounds a value in the frame, which is copied to the thread's stack.
const maxSlot = 16 << 10

// copyable reports whether a copy in the frame can stand in for a value. It cannot hold a flexible array's elements.
func (b *binder) copyable(c model.Type) bool {
	if b.isRecord(c) {
		fields := b.types[b.history.Underlying(c).Base()].C.Fields
		if slices.ContainsFunc(fields, func(f model.Field) bool { return f.Size == 0 && f.Type.IsArray() && !f.Reserved() }) {
			return false
		}
	}
	return !b.isVoid(c) && b.size(c) > 0 && b.size(c) <= maxSlot && b.cAlign(c) <= 128
}

func (b paramBinder) slot(p *Param, c model.Type) {
	if !b.copyable(c) && p.Role != Struct {
		b.wrong("parameter %q points to %s, which cannot be copied; give it a type, or list it under address", p.C.Name, c)
		c = "char"
	}
	p.Slot, p.held, p.align = b.goType(c), c, b.cAlign(c)
	p.Type = p.Slot
}

func (b paramBinder) singles() {
	o := b.f.given
	for _, name := range o.Out {
		if p, elem := b.claim(name, Out); p != nil {
			b.slot(p, elem)
			b.makeRoom(p, elem)
		}
	}
	for _, name := range o.In {
		if p, elem := b.claim(name, InValue); p != nil {
			if b.slot(p, elem); b.isRecord(elem) {
				p.Role, p.Type = In, "*"+p.Slot
			}
		}
	}
	for _, name := range o.InOut {
		if p, elem := b.claim(name, InOut); p != nil {
			b.slot(p, elem)
			p.Type = "*" + p.Slot
		}
	}
	for _, name := range o.String {
		if p, elem := b.claim(name, String); p != nil {
			p.Type, p.Temp = "string", b.temp(p)
			if p.Wide = b.isWide(elem); !p.Wide && (elem.IsPointer() || elem.Base() != "char") {
				b.wrong("parameter %q has type %s, which is not a string", name, p.cType)
			}
		}
	}
	for _, name := range o.Image {
		if p, _ := b.claim(name, Image); p != nil {
			p.Type, p.Temp = "[]byte", b.temp(p)
		}
	}
	for _, name := range slices.Concat(o.Address, o.Keep) {
		if name == resultKey && b.isPointer(b.f.C.Result) {
			continue
		}
		if p := b.param(name); p != nil && (p.settled || !b.isPointer(p.C.Type)) {
			b.wrong("parameter %q is described twice, or is not a pointer", name)
		} else if p != nil {
			b.byValue(p)
			p.Keep = slices.Contains(o.Keep, name)
		}
	}
}

// makeRoom turns the slot of an output into an array, of which the first element is the result.
func (b paramBinder) makeRoom(p *Param, elem model.Type) {
	if n := b.f.given.Room[p.C.Name]; n > 0 {
		one := p.Type
		b.slot(p, elem.Array(int64(min(n, maxSlot+1))))
		p.Type, p.First = one, true
	}
}

func (b paramBinder) temp(p *Param) string {
	return b.f.names.take("c" + strings.ToUpper(p.Name[:1]) + p.Name[1:])
}

func (b paramBinder) byValue(p *Param) {
	if p.settled = true; p.Size != 0 {
		p.Role = Struct
		b.slot(p, p.cType)
		p.align = max(p.align, min(p.Size&-p.Size, 16))
		return
	}
	p.Role, p.Type, p.Kind = ByValue, b.goType(p.cType), b.valueKind(p.cType)
}

func (b *binder) valueKind(c model.Type) ValueKind {
	if c = b.history.Underlying(c); c.IsPointer() {
		return Pointer
	}
	if c.IsArray() {
		return Integer
	}
	return map[string]ValueKind{"bool": Bool, "float": Float32, "double": Float64}[c.Base()]
}

func (b paramBinder) modifiers() {
	o := b.f.given
	each := func(key string, names []string, apply func(*Param) bool) {
		for _, name := range names {
			if name == resultKey && key == "text" {
				continue
			}
			if p := b.param(name); p != nil && !apply(p) {
				b.wrong("%s does not apply to parameter %q", key, name)
			}
		}
	}
	each("optional", o.Optional, func(p *Param) bool {
		p.Optional = true
		return slices.Contains([]Role{In, InOut, String, Slice, Strings, Scalar, Function}, p.Role)
	})
	each("room", slices.Sorted(maps.Keys(o.Room)), func(p *Param) bool { return p.First && !slices.Contains(o.Text, p.C.Name) })
	each("terminated", o.Terminated, func(p *Param) bool {
		p.Temp = b.temp(p)
		return p.Role == Slice && p.Type == "[]byte" && p.Less == 0 && b.history.Underlying(p.cType).Elem().IsConst()
	})
	each("releases", o.Releases, func(p *Param) bool {
		p.Releases = true
		return p.Role == ByValue && p.Kind == Integer
	})
	each("text", o.Text, func(p *Param) bool {
		switch {
		case p.Role == Out && (p.Slot == "*byte" || p.Slot == "*"+wideChar):
			p.Kind, p.Wide = CString, p.Slot != "*byte"
		case p.Role == Fill && (p.Type == "[]byte" || p.Type == "[]"+wideChar):
			p.Text, p.Temp, p.Wide = true, b.temp(p), p.Type != "[]byte"
		case p.Role == Slice:
			b.wrong("text does not apply to the slice %q; for text that the library writes, make it a fill, with a capacity", p.C.Name)
		default:
			return false
		}
		p.Type = "string"
		return true
	})
	each("message", o.Message, func(p *Param) bool {
		p.Message = true
		return p.Kind == CString
	})
}

func (b paramBinder) result() {
	c := b.f.C.Result
	b.f.inHand = resultKey
	isStruct := b.isRecord(c)
	b.f.Plain = string(c) != b.Library.Result && string(c) != "const "+b.Library.Result && (!isStruct || b.f.Params[0].Status == 0)
	isText := slices.Contains(b.f.given.Text, resultKey)
	if b.f.Plain && !isStruct && !isNothing(b.history, c) {
		b.f.Result = &Value{Name: b.f.names.take("result"), Type: b.goType(c), Kind: b.valueKind(c)}
	}
	if r := b.f.Result; isText && (r == nil || r.Type != "*byte" && r.Type != "*"+wideChar) {
		b.wrong("it returns %s, which is not a string", c)
	} else if isText {
		r.Type, r.Kind, r.Wide = "string", CString, r.Type != "*byte"
	}
}
