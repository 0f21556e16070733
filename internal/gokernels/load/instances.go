package load

import (
	"fmt"
	"go/ast"
	"go/types"
	"hash/maphash"

	"github.com/cudagen/cudagen/internal/gokernels/reach"
)

// Go forbids cycles of instances, but a chain of 40 generic functions can still ask for 2^40 of them, or for a type that long.
const (
	maxInstances = 20_000
	maxTypeParts = 2_000
)

// shape stands for a type argument, which is never built.
type shape struct {
	hash  uint64
	parts int
}

type instanceCounter struct {
	*Program
	seed maphash.Seed
	seen map[instance]bool
}

type instance struct {
	decl *reach.Decl
	hash uint64
}

// limitInstances counts the instances of generic functions before go/ssa builds them all.
func (p *Program) limitInstances(roots []*reach.Decl) error {
	c := instanceCounter{p, maphash.MakeSeed(), map[instance]bool{}}
	for _, root := range roots {
		if err := c.visit(root, nil); err != nil {
			return err
		}
	}
	return nil
}

func (c *instanceCounter) visit(d *reach.Decl, bound map[*types.TypeParam]shape) error {
	for n := range ast.Preorder(d.Decl) {
		id, _ := n.(*ast.Ident)
		fn, ok := c.Info.Uses[id].(*types.Func)
		if !ok || c.decls[fn.Origin()] == nil {
			continue
		}
		parameters, arguments := fn.Origin().Signature().TypeParams(), c.Info.Instances[id].TypeArgs
		if receiver := fn.Signature().Recv(); receiver != nil {
			t := types.Unalias(receiver.Type())
			if pointer, ok := t.(*types.Pointer); ok {
				t = types.Unalias(pointer.Elem())
			}
			if named, ok := t.(*types.Named); ok {
				parameters, arguments = fn.Origin().Signature().RecvTypeParams(), named.TypeArgs()
			}
		}
		all, inner := shape{}, map[*types.TypeParam]shape{}
		for i := range min(parameters.Len(), arguments.Len()) {
			inner[parameters.At(i)] = c.shapeOf(arguments.At(i), bound)
			all = c.join(all, inner[parameters.At(i)])
		}
		key := instance{c.decls[fn.Origin()], all.hash}
		if c.seen[key] {
			continue
		}
		c.seen[key] = true
		if at := reach.Show(c.Position(id.Pos())); all.parts > maxTypeParts {
			return fmt.Errorf("%s: the type arguments of %s grow past the limit of %d parts; nest generic types less deeply", at, id, maxTypeParts)
		} else if len(c.seen) > maxInstances {
			return fmt.Errorf("%s: with %s the kernels pass the limit of %d functions and instances; use fewer type arguments", at, id, maxInstances)
		}
		if err := c.visit(key.decl, inner); err != nil {
			return err
		}
	}
	return nil
}

func (c *instanceCounter) join(a, b shape) shape {
	return shape{maphash.Comparable(c.seed, [2]uint64{a.hash, b.hash}), a.parts + b.parts}
}

func (c *instanceCounter) shapeOf(t types.Type, bound map[*types.TypeParam]shape) shape {
	var label string
	var parts []types.Type
	switch t := types.Unalias(t).(type) {
	case *types.TypeParam:
		return bound[t]
	case *types.Named:
		label = fmt.Sprint(t.Obj().Name(), t.Obj().Pos())
		for argument := range t.TypeArgs().Types() {
			parts = append(parts, argument)
		}
	case *types.Array:
		label, parts = fmt.Sprint(t.Len()), []types.Type{t.Elem()}
	case interface{ Elem() types.Type }:
		label, parts = fmt.Sprintf("%T", t), []types.Type{t.Elem()}
	case *types.Struct:
		for field := range t.Fields() {
			label, parts = label+field.Name()+";", append(parts, field.Type())
		}
	case *types.Signature:
		label, parts = "func", []types.Type{t.Params(), t.Results()}
	case *types.Tuple:
		for v := range t.Variables() {
			parts = append(parts, v.Type())
		}
	default:
		label = t.String()
	}
	s := shape{maphash.String(c.seed, label), 1}
	for _, part := range parts {
		if s = c.join(s, c.shapeOf(part, bound)); s.parts > maxTypeParts {
			break
		}
	}
	return s
}
