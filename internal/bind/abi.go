package bind

import (
	"errors"
	"fmt"
	"slices"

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
}

// Unbindable returns an error for each function that Go cannot call, with its reason.
func Unbindable(h *model.History) (errs []error) {
	for _, f := range h.Functions {
		if err := bindable(h, f); err != nil {
			errs = append(errs, err)
		}
	}
	return errs
}

func bindable(h *model.History, f *model.FunctionHistory) error {
	err := checkSignature(h, f.Signature)
	if err == nil {
		return nil
	}
	if err = fmt.Errorf("%s cannot be bound: %w", f.Symbol, err); f.Position != "" {
		err = fmt.Errorf("%s: %w", f.Position, err)
	}
	return err
}

func checkSignature(h *model.History, s model.Signature) error {
	if s.Variadic {
		return errors.New("it takes a variable number of arguments")
	}
	if p, err := passing(h, s.Result); err != nil {
		return fmt.Errorf("its result %w", err)
	} else if p.Size != 0 {
		return errors.New("it returns a struct by value")
	}
	words := int64(0)
	for _, param := range s.Params {
		p, err := passing(h, param.Type)
		if err == nil && isNothing(h, param.Type) {
			err = errors.New("is void")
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

// passing classifies a parameter or a result for System V and AAPCS64. Windows needs only its size.
func passing(h *model.History, c model.Type) (Passing, error) {
	c = h.Underlying(c)
	t := h.Type(c.Base())
	unsupported := func(c model.Type) bool { return !c.IsPointer() && c.Base() == model.Unsupported }
	switch {
	case c.IsPointer():
		return Passing{}, nil
	case c.IsArray() || holds(h, c, map[string]bool{}, unsupported):
		return Passing{}, errors.New("has a type that Go lacks, such as long double, __int128 or a vector")
	case t == nil || !t.IsRecord() && t.Kind != model.Opaque:
		return Passing{Float: model.Primitives[c.Base()].IsFloat()}, nil
	case t.Size == 0 || t.Align > 8:
		return Passing{}, errors.New("is a struct by value that is empty, undefined or aligned to more than 8 bytes")
	case t.Size > 32:
		return Passing{Size: t.Size, Memory: true}, nil
	}

	p := Passing{Size: t.Size, Memory: t.Size > 16}
	var floats, integers int
	covered, lanes := map[int64]bool{}, map[int64]bool{}
	leaves(h, c, 0, map[leaf]bool{}, func(offset, size int64, float, bits bool) {
		p.Memory = p.Memory || !bits && offset%size != 0
		for eight := offset / 8; eight <= (offset+size-1)/8; eight++ {
			if float {
				floats |= 1 << eight
			} else {
				integers |= 1 << eight
			}
		}
		covered[offset], lanes[size], p.Lane = true, true, size
	})
	if !p.Memory {
		p.SSE = floats &^ integers
	}
	if integers != 0 || len(lanes) != 1 || len(covered) > 4 || int64(len(covered))*p.Lane != t.Size {
		p.Lane = 0
	}
	return p, nil
}

type leaf struct {
	c      model.Type
	offset int64
}

// leaves visits the scalars of a small value.
func leaves(h *model.History, c model.Type, offset int64, seen map[leaf]bool, visit func(offset, size int64, float, bits bool)) (size int64) {
	c = h.Underlying(c)
	t := h.Type(c.Base())
	switch {
	case c.IsArray():
		for range c.Len() {
			one := leaves(h, c.Elem(), offset+size, seen, visit)
			if one == 0 {
				break
			}
			size += one
		}
		return size
	case c.IsPointer():
		size = 8
	case t == nil:
		size = model.Primitives[c.Base()].Size
	case t.IsRecord() && seen[leaf{c, offset}]:
		return t.Size
	case t.IsRecord():
		seen[leaf{c, offset}] = true
		for _, f := range t.Fields {
			if f.Bits != 0 {
				visit(offset+f.Offset, f.Size, false, true)
			} else {
				leaves(h, f.Type, offset+f.Offset, seen, visit)
			}
		}
		return t.Size
	default:
		size = t.Size
	}
	if size > 0 {
		visit(offset, size, !c.IsPointer() && model.Primitives[c.Base()].IsFloat(), false)
	}
	return size
}

// holds reports whether c, or a type that it holds by value, is one that found accepts.
func holds(h *model.History, c model.Type, seen map[string]bool, found func(model.Type) bool) bool {
	for c.IsArray() {
		c = c.Elem()
	}
	if found(c) {
		return true
	}
	t := h.Type(c.Base())
	if t == nil || seen[t.Name] || c.IsPointer() {
		return false
	}
	seen[t.Name] = true
	return t.Kind == model.Typedef && holds(h, t.Target, seen, found) ||
		slices.ContainsFunc(t.Fields, func(f model.Field) bool { return holds(h, f.Type, seen, found) })
}

// isNothing reports whether c is void under any name.
func isNothing(h *model.History, c model.Type) bool {
	c = h.Underlying(c)
	return !c.IsPointer() && c.Base() == "void"
}
