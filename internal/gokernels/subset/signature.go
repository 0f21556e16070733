package subset

import (
	"errors"
	"fmt"
	"go/types"
)

// maxArgumentBytes is what every driver takes, less the report.
const maxArgumentBytes = 4096 - 32

// Argument is a kernel's parameter, or a field of one that has slices. A value is one argument of the launch, and a slice is two:
// its address and its length.
type Argument struct {
	*Layout
	Parameter int      // counting from the one after the thread
	Fields    []string // that lead to it from there
	Element   *Layout  // of a slice
}

// Arguments returns how a kernel of a package is given its parameters, and the bytes that they take.
func (ls *Layouts) Arguments(signature *types.Signature, pkg *types.Package) (all []Argument, bytes int64, err error) {
	parameters := signature.Params()
	switch {
	case parameters.Len() == 0 || !IsThread(parameters.At(0).Type()):
		return nil, 0, errors.New("a kernel's first parameter is a gpu.Thread")
	case signature.Results().Len() > 0:
		return nil, 0, errors.New("a kernel returns nothing; write its results to a slice")
	}
	var errs []error
	for i := 1; i < parameters.Len(); i++ {
		found, err := ls.flatten(Argument{Parameter: i - 1}, parameters.At(i).Type(), pkg)
		if all = append(all, found...); err != nil {
			errs = append(errs, fmt.Errorf("parameter %s %w", parameters.At(i).Name(), err))
		}
	}
	for _, a := range all {
		if a.Element != nil {
			bytes = AlignUp(bytes, 8) + 16
		} else {
			bytes = AlignUp(bytes, a.Align) + a.Size
		}
	}
	if bytes > maxArgumentBytes {
		errs = append(errs, fmt.Errorf("the parameters take %d bytes, and the limit is %d; pass the large ones in a slice", bytes, maxArgumentBytes))
	}
	return all, bytes, errors.Join(errs...)
}

func (ls *Layouts) flatten(a Argument, t types.Type, pkg *types.Package) (all []Argument, err error) {
	if why := ls.refuseType(t); why != "" {
		return nil, errors.New("is refused: " + why)
	}
	if a.Layout = ls.Of(t); !a.Pointers {
		if a.Size == 0 {
			return nil, nil
		}
		return []Argument{a}, nil
	}
	name := func(t types.Type) string { return types.TypeString(t, types.RelativeTo(pkg)) }
	if named, ok := types.Unalias(t).(*types.Named); ok && named.Obj().Name() == "Buffer" && named.Obj().Pkg().Name() == "core" {
		return nil, errors.New("is or has a core.Buffer; the kernel takes a slice, and its method then takes the buffer")
	}
	switch u := t.Underlying().(type) {
	case *types.Slice:
		if a.Element = ls.Of(u.Elem()); a.Element.Pointers || a.Element.Size == 0 {
			return nil, fmt.Errorf("has elements of type %s; those of a buffer hold numbers and no pointers, so refer to others by index", name(u.Elem()))
		}
		return []Argument{a}, nil
	case *types.Struct:
		for field := range u.Fields() {
			if field.Name() == "_" || !field.Exported() && field.Pkg() != pkg {
				return nil, fmt.Errorf("is or has a %s, whose field %s a launch cannot set", name(t), field.Name())
			}
			inner := Argument{Parameter: a.Parameter, Fields: append(a.Fields[:len(a.Fields):len(a.Fields)], field.Name())}
			found, err := ls.flatten(inner, field.Type(), pkg)
			if all = append(all, found...); err != nil {
				return nil, err
			}
		}
		return all, nil
	}
	return nil, fmt.Errorf("is or has a %s; a kernel takes numbers, bools, arrays of those, slices, and structs of all these", name(t))
}
