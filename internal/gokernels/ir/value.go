// Package ir is a kernel as the passes see it: one function in static single assignment, whose values are single numbers and
// addresses. It has Go's arithmetic, and each of Go's run-time checks is an instruction.
package ir

import (
	"fmt"
	"math"
)

// Kind is the class of a value.
type Kind uint8

// The kinds.
const (
	Void Kind = iota
	Bool
	Signed
	Unsigned
	Float
	Pointer
	Static // a string or a function, which must be known by the time that it is used
	Array  // one that is too long to take apart
)

// Type is a kind with its size and alignment in bytes.
type Type struct {
	Kind        Kind
	Size, Align int64
}

// The types that passes name.
var (
	Boolean = Type{Bool, 1, 1}
	Int32   = Type{Signed, 4, 4}
	Uint32  = Type{Unsigned, 4, 4}
	Int     = Type{Signed, 8, 8}
	Uint    = Type{Unsigned, 8, 8}
	Float32 = Type{Float, 4, 4}
	Float64 = Type{Float, 8, 8}
	Address = Type{Pointer, 8, 8}
	Known   = Type{Static, 8, 8}
)

// IsInteger reports whether t is signed or unsigned.
func (t Type) IsInteger() bool { return t.Kind == Signed || t.Kind == Unsigned }

// Wrap cuts a number to an integer type. A uint64 is kept as the int64 of the same bits.
func (t Type) Wrap(n int64) int64 {
	shift := 64 - 8*t.Size
	if t.Kind == Signed {
		return n << shift >> shift
	}
	return int64(uint64(n) << shift >> shift)
}

// Op is what a value does.
type Op uint8

// The operations. Those up to String belong to no block.
const (
	Const    Op = iota // Int, or the bits of a float64
	Param              // Text; if an integer, from Int to Size
	Register           // Text, from Int to Size
	Table              // the address of Text's bytes, which never change
	Shared             // the address of Size bytes, or if that is -1 of those that the launch chose
	String             // Text

	Add
	Sub
	Mul
	Div // a check has excluded zero
	Rem
	And // of integers or booleans
	Or
	Xor
	Shl // by a Uint of any size
	Shr
	Min
	Max
	Neg
	Not
	Eq
	Lt
	Le
	Below  // Lt of two Ints, as if they were unsigned
	AtMost // Le, likewise
	Convert
	Round   // its argument, which must not be fused with what uses it
	Select  // if, then, else
	Field   // the address of Size bytes at offset Int from one that is not nil
	Element // that of an element of Size bytes
	Advance // the same for slicing, so it may be nil or past the end
	Recast  // an address whose memory is about to be used as another type
	Length  // of a String
	Bytes   // the Table of a String
	Same    // whether two Strings are equal
	Closure // Callee, and what it captures
	Pure    // the C++ in Text, with %s for each argument; if an integer and Size is not 0, from Int to Size

	Phi
	Local    // the address of a new variable of Size bytes, aligned to Int
	Zero     // an Array of zeros
	Contents // the address of an Array, for reading at once
	Load
	Result // number Int of a Call

	Store      // address, value
	Move       // to, from and a count of words of Size bytes; Text is the C++ function
	Clear      // address and a count of such words
	Check      // panics with the message in Text unless the first argument holds; the others are for the message
	Call       // of a function value that is not known yet
	Assume     // its two arguments must turn out to be the same function
	Atomic     // the C++ in Text, on the address that is its first argument
	Collective // C++ that other threads take part in
	Effect     // any other C++
)

// Value is an instruction, and its result.
type Value struct {
	ID        int
	Op        Op
	Type      Type
	Args      []*Value
	Int, Size int64
	Text      string
	Name      string // of the variable, for messages
	Callee    fmt.Stringer
	Block     *Block
	At        *Place
	// Exact says that the operation cannot overflow, shift by too much or divide by -1, or that a Move does not overlap,
	// or that an Atomic is on no Local.
	Exact bool
	// Narrow, if it is not zero, is a cheaper type that holds the operands of a division or a comparison, or what a Shr shifts.
	Narrow Type
	// Carried marks the Local that takes a loop's variable from one round to the next.
	Carried  bool
	replaced *Value
}

// IsPure reports whether a value depends on its arguments alone.
func (v *Value) IsPure() bool { return v.Op >= Add && v.Op <= Pure }

// Compares reports whether a value is a comparison of two others.
func (v *Value) Compares() bool { return v.Op >= Eq && v.Op <= AtMost }

// HasEffect reports whether a value is needed even if nothing uses it.
func (v *Value) HasEffect() bool { return v.Op >= Store }

// Is reports whether v is an integer, boolean or address constant of a value.
func (v *Value) Is(n int64) bool { return v.Op == Const && v.Int == n && v.Type.Kind != Float }

// Signed returns the value of an integer constant, as if its type were signed.
func (v *Value) Signed() int64 { return Type{Kind: Signed, Size: v.Type.Size}.Wrap(v.Int) }

// Float returns the value of a floating-point constant.
func (v *Value) Float() float64 { return math.Float64frombits(uint64(v.Int)) }

// Replace makes every use of v a use of another, from the next [Func.Simplify] on.
func (v *Value) Replace(with *Value) { v.replaced = with }

// Current returns what has replaced v, or v.
func (v *Value) Current() *Value {
	last := v
	for last.replaced != nil {
		last = last.replaced
	}
	for v != last {
		v, v.replaced = v.replaced, last
	}
	return last
}

// Root follows an address back through fields and elements.
func (v *Value) Root() *Value {
	for v.Op == Field || v.Op == Element || v.Op == Advance || v.Op == Recast {
		v = v.Args[0]
	}
	return v
}

// Block is instructions that run in order. With no successor the thread ends, and with two it takes the first if Cond holds.
// Those two are never the same.
type Block struct {
	ID           int
	Values       []*Value
	Preds, Succs []*Block
	Cond         *Value
	Header       bool // a loop of the source starts here
	Unroll       int  // the rounds of //cudagen:unroll, if it is in the body of one that has that

	// [Func.Analyze] sets the rest.
	Dominator   *Block
	Dominated   []*Block
	Loop        *Loop // the innermost
	order       int
	first, last int // in a walk of the dominator tree
}

// Func is a kernel.
type Func struct {
	Symbol          string
	At              *Place
	Threads, Blocks int // its launch bounds, or 0
	Params          []*Value
	Body            []*Block // the entry comes first
	Loops           []*Loop  // set by Analyze; each is before those inside it
	values, blocks  int
	interned        map[key]*Value
}

// key is what makes two pure values the same.
type key struct {
	op        Op
	t         Type
	int, size int64
	text      string
	args      [3]*Value
}

// Count returns a number above that of every value.
func (f *Func) Count() int { return f.values }

// NewBlock adds an empty block.
func (f *Func) NewBlock() *Block {
	b := &Block{ID: f.blocks}
	f.blocks, f.Body = f.blocks+1, append(f.Body, b)
	return b
}

// New gives a value its number, and puts it in no block.
func (f *Func) New(v Value) *Value {
	v.ID = f.values
	f.values++
	return &v
}

// Intern returns the one value like v, which belongs to no block.
func (f *Func) Intern(v Value) *Value {
	k := key{op: v.Op, t: v.Type, int: v.Int, size: v.Size, text: v.Text}
	if f.interned == nil {
		f.interned = map[key]*Value{}
	}
	if f.interned[k] == nil {
		f.interned[k] = f.New(v)
	}
	return f.interned[k]
}

// Const returns a constant. A number is wrapped to an integer type, and 0 is the zero of any type but Array.
func (f *Func) Const(t Type, n int64) *Value {
	if t.IsInteger() {
		n = t.Wrap(n)
	}
	return f.Intern(Value{Op: Const, Type: t, Int: n})
}

// Bool returns a constant.
func (f *Func) Bool(holds bool) *Value {
	if holds {
		return f.Const(Boolean, 1)
	}
	return f.Const(Boolean, 0)
}

// Builder adds values to the end of a block.
type Builder struct {
	*Func
	Block *Block
	At    *Place
}

// Emit adds a value, unless a simpler one is the same.
func (b *Builder) Emit(template Value) *Value {
	template.Block, template.At = b.Block, b.At
	v := b.New(template)
	if simpler := b.fold(v); simpler != nil {
		return simpler
	}
	b.Block.Values = append(b.Block.Values, v)
	return v
}

// Do emits an operation. Its type is that of its last argument, but for comparisons and shifts.
func (b *Builder) Do(op Op, args ...*Value) *Value {
	t := args[len(args)-1].Type
	if op >= Eq && op <= AtMost || op == Same {
		t = Boolean
	} else if op == Shl || op == Shr {
		t = args[0].Type
	}
	return b.Emit(Value{Op: op, Type: t, Args: args})
}

// Convert emits a conversion between numbers.
func (b *Builder) Convert(v *Value, to Type) *Value {
	return b.Emit(Value{Op: Convert, Type: to, Args: []*Value{v}})
}

// Link adds an edge. The caller gives the phis of the successor their arguments.
func (b *Block) Link(to *Block) { b.Succs, to.Preds = append(b.Succs, to), append(to.Preds, b) }
