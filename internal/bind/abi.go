package bind

import (
	"errors"
	"fmt"

	"github.com/cudagen/cudagen/internal/model"
)

// maxWords is how many words of arguments the call path carries, beside eight registers that may stay empty.
const maxWords = 56

// Passing says how a value that is no integer or pointer travels. The runtime's argument type has the same fields.
type Passing struct {
	Float  bool
	Size   int64 // of a struct passed by value
	Memory bool
	SSE    int
	Lane   int64
	Result bool  // it is the struct that the function returns
	Status int64 // one more than the offset of the status in that, if it holds one
}

// classifier works out how values travel. It remembers each type, which any number of others may hold.
type classifier struct {
	*model.History
	records map[string]map[leaf]bool
	held    map[string]contents
}

func newClassifier(h *model.History) classifier {
	return classifier{h, map[string]map[leaf]bool{}, map[string]contents{}}
}

// Unbindable returns an error for each function that Go cannot call, with its reason.
func Unbindable(h *model.History) (errs []error) {
	abi := newClassifier(h)
	for _, f := range h.Functions {
		if err := abi.bindable(f); err != nil {
			errs = append(errs, err)
		}
	}
	return errs
}

func (h classifier) bindable(f *model.FunctionHistory) error {
	err := h.checkSignature(f.Signature)
	if err == nil {
		return nil
	}
	if err = fmt.Errorf("%s cannot be bound: %s", f.Symbol, err.Error()); f.Position != "" {
		err = fmt.Errorf("%s: %w", f.Position, err)
	}
	return err
}

func (h classifier) checkSignature(s model.Signature) error {
	if s.Variadic {
		return errors.New("it takes a variable number of arguments")
	}
	result, err := h.passing(s.Result)
	if err != nil {
		return fmt.Errorf("its result %w", err)
	}
	if result.Size > maxSlot || h.alignment(s.Result) > 128 {
		return fmt.Errorf("it returns a struct of more than %d bytes, or that is aligned to more than 128", maxSlot)
	}
	words := min(result.Size, 1)
	for _, param := range s.Params {
		p, err := h.passing(param.Type)
		if err == nil && isNothing(h.History, param.Type) {
			err = errors.New("is void")
		}
		if err == nil && h.alignment(param.Type) > 8 {
			err = errors.New("is a struct by value that is aligned to more than 8 bytes")
		}
		if err != nil {
			return fmt.Errorf("parameter %q %w", param.Name, err)
		}
		words += max((p.Size+7)/8, 1)
	}
	if words > maxWords {
		return fmt.Errorf("its arguments take %d bytes, and the limit is %d", 8*words, 8*maxWords)
	}
	return nil
}

// alignment returns that of a struct, and 0 for any other type.
func (h classifier) alignment(c model.Type) int64 {
	if c = h.Underlying(c); !c.IsPointer() && h.Type(c.Base()) != nil {
		return h.Type(c.Base()).Align
	}
	return 0
}

// passing classifies a parameter or a result for System V and AAPCS64. Windows needs only its size.
func (h classifier) passing(c model.Type) (Passing, error) {
	c = h.Underlying(c)
	t := h.Type(c.Base())
	switch {
	case c.IsPointer():
		return Passing{}, nil
	case c.IsArray() || h.contents(c).unsupported:
		return Passing{}, errors.New("has a type that Go lacks, such as long double, __int128 or a vector")
	case t == nil || !t.IsRecord() && t.Kind != model.Opaque:
		return Passing{Float: model.Primitives[c.Base()].IsFloat()}, nil
	case t.Size == 0:
		return Passing{}, errors.New("is a struct by value that is empty or undefined")
	case t.Size > 32:
		return Passing{Size: t.Size, Memory: true}, nil
	}

	p := Passing{Size: t.Size, Memory: t.Size > 16}
	var floats, integers int
	covered, lanes := map[int64]bool{}, map[int64]bool{}
	leaves, _ := h.leaves(c)
	for l := range leaves {
		p.Memory = p.Memory || !l.bits && l.offset%l.size != 0
		for eight := l.offset / 8; eight <= (l.offset+l.size-1)/8; eight++ {
			if l.float {
				floats |= 1 << eight
			} else {
				integers |= 1 << eight
			}
		}
		covered[l.offset], lanes[l.size], p.Lane = true, true, l.size
	}
	if !p.Memory {
		p.SSE = floats &^ integers
	}
	if integers != 0 || len(lanes) != 1 || len(covered) > 4 || int64(len(covered))*p.Lane != t.Size {
		p.Lane = 0
	}
	return p, nil
}

// leaf is a scalar inside a value.
type leaf struct {
	offset, size int64
	float, bits  bool
}

// leaves returns the scalars of a small value, and its size.
func (h classifier) leaves(c model.Type) (set map[leaf]bool, size int64) {
	c, set = h.Underlying(c), map[leaf]bool{}
	add := func(inner map[leaf]bool, offset int64) {
		for l := range inner {
			l.offset += offset
			set[l] = true
		}
	}
	switch t := h.Type(c.Base()); {
	case c.IsArray() && c.Len() == 0:
		return nil, 0
	case c.IsArray():
		inner, one := h.leaves(c.Elem())
		for ; size < c.Len()*one; size += one {
			add(inner, size)
		}
		return set, size
	case c.IsPointer():
		size = 8
	case t == nil:
		size = model.Primitives[c.Base()].Size
	case t.IsRecord() && h.records[t.Name] != nil:
		return h.records[t.Name], t.Size
	case t.IsRecord():
		h.records[t.Name] = map[leaf]bool{} // members that have left a union can form a circle
		for _, f := range t.Fields {
			if f.Bits != 0 {
				set[leaf{offset: f.Offset, size: f.Size, bits: true}] = true
			} else {
				inner, _ := h.leaves(f.Type)
				add(inner, f.Offset)
			}
		}
		h.records[t.Name] = set
		return set, t.Size
	default:
		size = t.Size
	}
	if size > 0 {
		set[leaf{size: size, float: !c.IsPointer() && model.Primitives[c.Base()].IsFloat()}] = true
	}
	return set, size
}

// contents is what a value holds at any depth.
type contents struct{ pointer, unsupported bool }

func (h classifier) contents(c model.Type) contents {
	for c.IsArray() {
		c = c.Elem()
	}
	t := h.Type(c.Base())
	if c.IsPointer() || t == nil {
		return contents{c.IsPointer(), !c.IsPointer() && c.Base() == model.Unsupported}
	}
	all, known := h.held[t.Name]
	if known {
		return all
	}
	if h.held[t.Name] = all; t.Kind == model.Typedef {
		all = h.contents(t.Target)
	}
	for _, f := range t.Fields {
		inner := h.contents(f.Type)
		all = contents{all.pointer || inner.pointer, all.unsupported || inner.unsupported}
	}
	h.held[t.Name] = all
	return all
}

// isNothing reports whether c is void under any name.
func isNothing(h *model.History, c model.Type) bool {
	c = h.Underlying(c)
	return !c.IsPointer() && c.Base() == "void"
}
