// Package plan is what the two halves of the bindings' proof agree on. Package mirror writes a Plan beside a C library
// that follows it, and the program in testdata/probe reads it and calls that library through the bindings.
package plan

// Plan describes one generated package.
type Plan struct {
	Funcs   []Func
	Refused []Func // since a struct of theirs has grown in the newest release, or has another layout on this platform
	Facts   []Fact
	Invalid string // the Go name of the result for a bad argument
}

// Func is one C function.
type Func struct {
	Symbol, Go string
	First      int     // the first release whose header declares it, as 13020
	Params     []Param // in C's order
	Result     Result
	Raw        bool   // the wrapper takes each parameter as a Value
	Revised    bool   // it takes an earlier revision of a struct than the library's header, so the caller gives the size
	Recounts   bool   // it calls again if a count comes back unchanged
	Helper     string // a function that the wrapper calls first, with the first handle that it is given
}

// Result is what a function returns.
type Result string

// The kinds of Result.
const (
	Status Result = ""
	Text   Result = "text"
	Plain  Result = "plain" // any other value
	Void   Result = "void"
)

// Role is what a C parameter is to a caller in Go.
type Role string

// The roles that are parameters in Go.
const (
	Value    Role = "value"
	In       Role = "in"
	InOut    Role = "inout"
	String   Role = "string"
	Strings  Role = "strings"
	Image    Role = "image"
	Slice    Role = "slice"
	Callback Role = "callback"
	Scalar   Role = "scalar" // one value on the host, or a device pointer when the optional arguments are left out
)

// The roles that are results in Go.
const (
	Out      Role = "out"
	Fill     Role = "fill"
	Borrowed Role = "borrowed"
	Used     Role = "used" // a pointer to a slice's length, which comes back one less
)

// The roles that Go does not show.
const (
	Count    Role = "count"
	Queried  Role = "queried" // a pointer to the length of what is filled; the second call reports one less
	Returned Role = "returned"
	UserData Role = "data"
)

// IsInput reports whether r is a parameter in Go.
func (r Role) IsInput() bool {
	switch r {
	case Value, In, InOut, String, Strings, Image, Slice, Callback, Scalar:
		return true
	}
	return false
}

// Param is one parameter. What goes in at position i is the pattern of stream i, and what comes out that of Output+i.
type Param struct {
	Name     string
	Role     Role
	Len      int    // of an array as Go sees it, or the value of a count
	Count    string // the parameter that holds an array's length
	Optional bool
	Text     bool  // the output is a string of Len bytes
	Written  bool  // C overwrites the slice or the scalar
	Narrowed bool  // an override gives the output a type that may be narrower than C's
	Once     bool  // the callback is released when it has run
	Args     []int // of a callback: the C position of each argument that Go gets
}

// The first pattern stream of each purpose. Parameters that go in start at 0.
const (
	Output         = 32
	CallbackArg    = 64
	CallbackResult = 80
	TextResult     = 81
	Element        = 96 // of an array of strings: Element + 16*position + index
)

// The lengths that no parameter gives.
const (
	UntypedSize = 16 // of a scalar that C declares as void *
	TextLen     = 11
	Counted     = TextLen + 1 // what a Helper counts
)

// Fact is a number that gcc and Go must agree on. The C library has the values in the same order.
type Fact struct {
	Kind   FactKind
	Go     string // a type or a constant
	Member string // a field or an accessor
	C      string // the expression that gcc evaluates
}

// FactKind says which number a Fact is.
type FactKind string

// The kinds of Fact.
const (
	Constant FactKind = "value"
	Size     FactKind = "size"
	Align    FactKind = "alignment"
	Offset   FactKind = "offset"
	Initial  FactKind = "checksum" // of the bytes that a struct's constructor gives, by FNV-1a
)
