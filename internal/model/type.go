package model

import (
	"regexp"
	"strconv"
	"strings"
)

// Type is a C type as C spells it: "const CUgraphNode *", "char *const *", "int[3][4]".
// Its base is a primitive or the Name of a Decl.
type Type string

// Void is the result of a function that returns nothing.
const Void Type = "void"

// Unsupported is the base of a type that Go cannot express, such as long double.
const Unsupported = "__unsupported"

var typePattern = regexp.MustCompile(`^(const )?[A-Za-z_][\w.@]*( [a-z]+)*( ?\*(const)?|\[\d{1,9}\]){0,32}$`)

// Valid reports whether t is well formed.
func (t Type) Valid() bool { return typePattern.MatchString(string(t)) }

// IsPointer reports whether t is spelled as a pointer. A handle is not.
func (t Type) IsPointer() bool {
	return strings.HasSuffix(string(t), "*") || strings.HasSuffix(string(t), "*const")
}

// IsArray reports whether t is an array.
func (t Type) IsArray() bool { return strings.HasSuffix(string(t), "]") }

// IsConst reports whether t itself, and not what it points to, is const.
func (t Type) IsConst() bool {
	if t.IsPointer() {
		return strings.HasSuffix(string(t), "const")
	}
	return strings.HasPrefix(string(t), "const ")
}

// Elem returns what a pointer points to, or the element of an array.
func (t Type) Elem() Type {
	if t.IsArray() {
		open, shut := t.outerBrackets()
		return t[:open] + t[shut+1:]
	}
	return Type(strings.TrimSuffix(string(t[:strings.LastIndex(string(t), "*")]), " "))
}

// Len returns the length of an array.
func (t Type) Len() int64 {
	open, shut := t.outerBrackets()
	n, _ := strconv.ParseInt(string(t[open+1:shut]), 10, 64)
	return n
}

func (t Type) outerBrackets() (open, shut int) {
	from := strings.LastIndex(string(t), "*") + 1
	return from + strings.Index(string(t[from:]), "["), from + strings.Index(string(t[from:]), "]")
}

// Pointer returns the type of a pointer to t.
func (t Type) Pointer() Type {
	if strings.HasSuffix(string(t), "*") {
		return t + "*"
	}
	return t + " *"
}

// Array returns the type of an array of n elements of t.
func (t Type) Array(n int64) Type {
	at := len(t)
	if t.IsArray() {
		at, _ = t.outerBrackets()
	}
	return t[:at] + Type("["+strconv.FormatInt(n, 10)+"]") + t[at:]
}

// Base returns the name that t is built on.
func (t Type) Base() string {
	base := strings.TrimPrefix(string(t), "const ")
	if i := strings.IndexAny(base, "*["); i >= 0 {
		base = base[:i]
	}
	return strings.TrimSuffix(base, " ")
}

// WithBase returns t built on another name.
func (t Type) WithBase(name string) Type {
	rest, isConst := strings.CutPrefix(string(t), "const ")
	name += rest[len(t.Base()):]
	if isConst {
		name = "const " + name
	}
	return Type(name)
}

// Declare returns the C declaration of a variable of type t.
func (t Type) Declare(name string) string {
	if strings.HasSuffix(string(t), "*") {
		return string(t) + name
	}
	return string(t) + " " + name
}

// Primitive is a type that C or its standard headers define.
type Primitive struct {
	Go   string // the Go type of the same size and meaning
	Size int64
}

// IsFloat reports whether p travels in floating-point registers.
func (p Primitive) IsFloat() bool { return strings.HasPrefix(p.Go, "float") }

// Primitives holds every primitive but void, with its size on 64-bit Linux.
var Primitives = map[string]Primitive{
	"bool": {"bool", 1}, "char": {"byte", 1}, "signed char": {"int8", 1}, "unsigned char": {"uint8", 1},
	"short": {"int16", 2}, "unsigned short": {"uint16", 2}, "int": {"int32", 4}, "unsigned int": {"uint32", 4},
	"long": {"int64", 8}, "unsigned long": {"uint64", 8}, "long long": {"int64", 8}, "unsigned long long": {"uint64", 8},
	"float": {"float32", 4}, "double": {"float64", 8},
	"int8_t": {"int8", 1}, "int16_t": {"int16", 2}, "int32_t": {"int32", 4}, "int64_t": {"int64", 8},
	"uint8_t": {"uint8", 1}, "uint16_t": {"uint16", 2}, "uint32_t": {"uint32", 4}, "uint64_t": {"uint64", 8},
	"size_t": {"uint64", 8}, "ptrdiff_t": {"int64", 8}, "intptr_t": {"int64", 8}, "uintptr_t": {"uintptr", 8},
}
