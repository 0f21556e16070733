package launcher

import (
	"fmt"
	"go/token"
	"go/types"
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

func title(word string) string {
	first, size := utf8.DecodeRuneInString(word)
	return string(unicode.ToUpper(first)) + word[size:]
}

func identifiers(text string) []string {
	return strings.FieldsFunc(text, func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) && r != '_' })
}

// words makes part of a name of type arguments: Float16Int of [half.Float16, int].
func words(text string) (name string) {
	for _, word := range identifiers(text) {
		if !strings.Contains(text, word+".") {
			name += title(word)
		}
	}
	return name
}

var (
	internal  = regexp.MustCompile(`^(.*/)internal(/|$)`)
	qualified = regexp.MustCompile(`([\pL\d_]+)\.([\pL\d_]+)`)
)

// spell writes a type as the file must.
func (f *File) spell(t types.Type, k Kernel) string {
	text := types.TypeString(t, func(pkg *types.Package) string {
		if pkg == f.program.Types {
			return ""
		}
		if owner := internal.FindStringSubmatch(pkg.Path()); owner != nil && !strings.HasPrefix(f.program.Root.ImportPath+"/", owner[1]) {
			f.fail(k.Func.Pos(), "%s takes a type of %s, which this package cannot import; give the type an alias that it can", k.Text, pkg.Path())
		}
		return f.alias(pkg.Path(), pkg.Name())
	})
	for _, match := range qualified.FindAllStringSubmatch(text, -1) {
		if f.taken[match[1]] && !token.IsExported(match[2]) {
			f.fail(k.Func.Pos(), "%s takes a %s, which this package cannot name; export it", k.Text, match[0])
		}
	}
	return text
}

// onDevice writes the type that a launcher takes for a kernel's.
func (f *File) onDevice(t types.Type, k Kernel) string {
	if !f.layouts.Of(t).Pointers {
		return f.spell(t, k)
	} else if slice, ok := t.Underlying().(*types.Slice); ok {
		return fmt.Sprintf("%s.Buffer[%s]", f.Names.Core, f.spell(slice.Elem(), k))
	}
	if i := slices.IndexFunc(f.Twins, func(other twin) bool { return types.Identical(other.t, t) }); i >= 0 {
		return f.Twins[i].Name
	}
	made := twin{Of: f.spell(t, k), t: t}
	var fields []string
	for field := range t.Underlying().(*types.Struct).Fields() {
		made.Fields = append(made.Fields, parameter{Name: field.Name(), OnDevice: f.onDevice(field.Type(), k)})
		fields = append(fields, field.Name()+" "+made.Fields[len(made.Fields)-1].OnDevice)
	}
	named, ok := types.Unalias(t).(*types.Named)
	if !ok {
		return "struct{" + strings.Join(fields, "; ") + "}"
	}
	_, arguments, _ := strings.Cut(f.spell(named, k), "[")
	made.Name = named.Obj().Name() + words(arguments) + "Arg"
	f.declare(made.Name, k.Func.Pos())
	f.Twins = append(f.Twins, made)
	return made.Name
}

// structure writes a type without its names, as package bundle does from reflection when a program loads its kernels.
func structure(t types.Type) string {
	switch t := t.Underlying().(type) {
	case *types.Slice:
		return "[]" + structure(t.Elem())
	case *types.Array:
		return fmt.Sprintf("[%d]%s", t.Len(), structure(t.Elem()))
	case *types.Struct:
		text := "{"
		for field := range t.Fields() {
			text += field.Name() + " " + structure(field.Type()) + ";"
		}
		return text + "}"
	}
	return types.Typ[t.Underlying().(*types.Basic).Kind()].Name()
}
