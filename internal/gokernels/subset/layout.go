// Package subset says which of Go a GPU can run. Types and instructions go in, and out come their layout, or the reason for
// refusing them and what to write instead.
package subset

import (
	"go/types"

	"golang.org/x/tools/go/types/typeutil"

	"github.com/cudagen/cudagen/internal/gokernels/ir"
	"github.com/cudagen/cudagen/internal/gokernels/reach"
)

const (
	// An array of more parts than this is kept whole.
	maxArrayParts = 32
	// MaxParts is how many numbers and long arrays a type may consist of.
	MaxParts = 4096
	// maxSize keeps sizes from overflowing.
	maxSize = 1 << 40
)

// Layout is how Go lays out a type on a 64-bit machine.
type Layout struct {
	Size, Align int64
	Parts       []Part
	Fields      []Field // of a struct or a tuple
	Pointers    bool    // it has anything but numbers and booleans
	TooLarge    bool    // and then the rest means nothing
}

// Part is one of the values that a value of a type is taken apart into.
type Part struct {
	Offset int64
	Type   ir.Type
}

// Field is where a field's bytes and parts start.
type Field struct {
	*Layout
	Offset int64
	Part   int
}

// Whole reports whether the type is an array that is not taken apart.
func (l *Layout) Whole() bool { return len(l.Parts) == 1 && l.Parts[0].Type.Kind == ir.Array }

// Layouts remembers the layout of each type. The zero value is ready.
type Layouts struct{ known typeutil.Map }

// IsThread reports whether t is gpu.Thread.
func IsThread(t types.Type) bool {
	named, ok := types.Unalias(t).(*types.Named)
	return ok && named.Obj().Name() == "Thread" && named.Obj().Pkg().Path() == reach.GPU
}

// Of returns the layout of a type.
func (ls *Layouts) Of(t types.Type) *Layout {
	if l, ok := ls.known.At(t).(*Layout); ok {
		return l
	}
	l := ls.layOut(t)
	if l.TooLarge = l.TooLarge || len(l.Parts) > MaxParts || l.Size > maxSize; l.TooLarge {
		l.Parts, l.Size = nil, 0
	}
	ls.known.Set(t, l)
	return l
}

func words(size int64, parts ...ir.Type) *Layout {
	l := &Layout{Size: size, Align: parts[0].Align, Pointers: parts[0].Kind > ir.Float}
	for i, t := range parts {
		l.Parts = append(l.Parts, Part{int64(i) * t.Size, t})
	}
	return l
}

func (ls *Layouts) layOut(t types.Type) *Layout {
	switch u := t.Underlying().(type) {
	case *types.Basic:
		return layOutBasic(types.Default(u).(*types.Basic))
	case *types.Pointer:
		return words(8, ir.Address)
	case *types.Slice:
		return words(24, ir.Address, ir.Int, ir.Int)
	case *types.Interface:
		return words(16, ir.Known)
	case *types.Array:
		return layOutArray(ls.Of(u.Elem()), u.Len())
	case *types.Struct:
		if IsThread(t) {
			return &Layout{Size: 8, Align: 8, Pointers: true}
		}
		return ls.layOutFields(u.NumFields(), u.Field)
	case *types.Tuple:
		return ls.layOutFields(u.Len(), u.At)
	}
	return words(8, ir.Known)
}

func layOutBasic(t *types.Basic) *Layout {
	info := t.Info()
	if info&(types.IsNumeric|types.IsBoolean) == 0 {
		if info&types.IsString != 0 {
			return words(16, ir.Known)
		}
		return words(8, ir.Known)
	}
	size := types.SizesFor("gc", "amd64").Sizeof(t)
	part := ir.Type{Kind: ir.Signed, Size: size, Align: size}
	switch {
	case info&types.IsComplex != 0:
		part = ir.Type{Kind: ir.Float, Size: size / 2, Align: size / 2}
		return words(size, part, part)
	case info&types.IsFloat != 0:
		part.Kind = ir.Float
	case info&types.IsBoolean != 0:
		part.Kind = ir.Bool
	case info&types.IsUnsigned != 0:
		part.Kind = ir.Unsigned
	}
	return words(size, part)
}

func layOutArray(element *Layout, n int64) *Layout {
	l := &Layout{Size: element.Size * n, Align: element.Align, Pointers: element.Pointers}
	switch {
	case element.TooLarge || element.Size > 0 && n > maxSize/element.Size:
		l.TooLarge = true
	case len(element.Parts) == 0:
	case n*int64(len(element.Parts)) > maxArrayParts || n > 0 && element.Whole():
		l.Parts = []Part{{0, ir.Type{Kind: ir.Array, Size: l.Size, Align: l.Align}}}
	default:
		for i := range n {
			l.add(element, i*element.Size)
		}
	}
	return l
}

func (l *Layout) add(inner *Layout, offset int64) {
	for _, part := range inner.Parts {
		l.Parts = append(l.Parts, Part{offset + part.Offset, part.Type})
	}
}

// AlignUp rounds a size up to a multiple of a power of two.
func AlignUp(size, align int64) int64 { return (size + align - 1) &^ (align - 1) }

func (ls *Layouts) layOutFields(n int, field func(int) *types.Var) *Layout {
	l := &Layout{Align: 1}
	for i := range n {
		inner := ls.Of(field(i).Type())
		offset := AlignUp(l.Size, inner.Align)
		l.Fields = append(l.Fields, Field{inner, offset, len(l.Parts)})
		l.add(inner, offset)
		l.Size, l.Align = offset+inner.Size, max(l.Align, inner.Align)
		l.Pointers, l.TooLarge = l.Pointers || inner.Pointers, l.TooLarge || inner.TooLarge
		if i == n-1 && inner.Size == 0 && l.Size > 0 { // so that its address is inside the struct
			l.Size++
		}
	}
	l.Size = AlignUp(l.Size, l.Align)
	return l
}
