// Package launcher writes the Go that a package of kernels gains. The kernels and their compiled code's description go in, and
// out comes one file, with Load and a method for each kernel.
package launcher

import (
	"bytes"
	"cmp"
	_ "embed" // the template
	"errors"
	"fmt"
	"go/format"
	"go/token"
	"go/types"
	"slices"
	"strconv"
	"strings"
	"text/template"

	"github.com/cudagen/cudagen/internal/emit"
	"github.com/cudagen/cudagen/internal/gokernels/cpp"
	"github.com/cudagen/cudagen/internal/gokernels/load"
	"github.com/cudagen/cudagen/internal/gokernels/reach"
	"github.com/cudagen/cudagen/internal/gokernels/subset"
)

//go:embed kernels.go.tmpl
var text string

var fileTemplate = template.Must(template.New("").Parse(text))

// Kernel is an instance of a kernel that has been translated.
type Kernel struct {
	*load.Kernel
	Symbol    string
	Arguments []subset.Argument
	Sites     []cpp.Site
}

// Code is what the file says of the compiled code. It is zero if there is none.
type Code struct {
	ID     string
	Serves []string
}

// File is a file of launchers that lacks only its code.
type File struct {
	Marker, Archive, Package, Digest string
	Constraint                       string // what the files of the kernels need in order to be built
	Code
	Imports []string
	Twins   []twin
	Methods []method
	Names   struct{ Core, Bundle, GPU string }

	program *load.Program
	layouts *subset.Layouts
	aliases map[string]string // by import path
	taken   map[string]bool   // the names that the file declares, or has imported
	errs    []error
}

type method struct {
	Kernel
	Name, Func    string
	Given, Thread string // the names of the variables in Bind
	Rest          string // what follows the last argument of a call
	Structure     string // of its parameters
	Doc           []string
	Parameters    []parameter
	Lengths       []string
	Args, Decode  []string
}

type parameter struct{ Name, Type, OnDevice string }

// twin is a struct with a buffer for each slice of another.
type twin struct {
	Name, Of string
	Fields   []parameter
	t        types.Type
}

// Plan names everything, and refuses what cannot be named.
func Plan(program *load.Program, layouts *subset.Layouts, kernels []Kernel, digest string) (*File, error) {
	f := &File{
		Marker: emit.Marker, Archive: emit.KernelArchive, Package: program.Root.Name, Digest: digest,
		program: program, layouts: layouts, aliases: map[string]string{}, taken: map[string]bool{},
	}
	for _, name := range []string{"Load", "Kernels", "kernelsProgram", "kernelsArchive", "error", "int", "nil", "string"} {
		f.declare(name, kernels[0].Func.Pos())
	}
	const root = "github.com/cudagen/cudagen/core"
	f.Names.Core, f.Names.Bundle, f.Names.GPU = f.alias(root, "core"), f.alias(root+"/bundle", "bundle"), f.alias(reach.GPU, "gpu")
	methods := map[string]string{"Close": "", "Kernel": "", "Preload": "", "With": "", "bundle": ""}
	for _, k := range kernels {
		m := f.method(k)
		if other, ok := methods[m.Name]; ok {
			f.fail(k.Func.Pos(), "the method of %s would be %s, which %s has; rename the kernel, or name the instance as in Other=[int]",
				k.Text, m.Name, cmp.Or(other, "every package of kernels"))
		}
		methods[m.Name], f.Methods = k.Text, append(f.Methods, m)
	}
	for _, file := range program.Root.Files {
		for _, spec := range file.Imports {
			if spec.Name != nil && spec.Name.Name == "." && spec.Path.Value == strconv.Quote(reach.GPU) {
				f.fail(spec.Pos(), "the launchers need the name Load, which package gpu has too; import it without the dot")
			}
		}
	}
	f.Constraint = f.buildConstraint(kernels)
	return f, errors.Join(f.errs...)
}

// Method returns the name of the method that launches a kernel, by its index.
func (f *File) Method(i int) string { return f.Methods[i].Name }

// Source returns the file.
func (f *File) Source(code Code) ([]byte, error) {
	f.Code = code
	var out bytes.Buffer
	if err := fileTemplate.Execute(&out, f); err != nil {
		return nil, err
	}
	return format.Source(out.Bytes())
}

func (f *File) fail(pos token.Pos, format string, args ...any) {
	f.errs = append(f.errs, fmt.Errorf("%s: %s", reach.Show(f.program.Position(pos)), fmt.Sprintf(format, args...)))
}

func (f *File) declare(name string, needer token.Pos) {
	if at := f.program.Declares(name); at.IsValid() {
		f.fail(at, "the launchers need the name %s; rename this, or give the kernels a package of their own", name)
	} else if f.taken[name] {
		f.fail(needer, "two of the types that kernels take would both have a twin called %s; rename one", name)
	}
	f.taken[name] = true
}

// alias imports a package, by a name that nothing else has.
func (f *File) alias(path, name string) string {
	if f.aliases[path] == "" {
		alias := name
		for i := 2; f.taken[alias] || f.program.Declares(alias).IsValid() || slices.Contains(ownVariables, alias); i++ {
			alias = fmt.Sprint(name, i)
		}
		spec := strconv.Quote(path)
		if !strings.HasSuffix("/"+path, "/"+alias) {
			spec = alias + " " + spec
		}
		f.aliases[path], f.taken[alias], f.Imports = alias, true, append(f.Imports, spec)
	}
	return f.aliases[path]
}

// ownVariables are those of the template's functions.
var ownVariables = []string{"ks", "stream", "config", "lengths", "arguments", "thread"}

func (f *File) method(k Kernel) method {
	m := method{Kernel: k, Name: k.Method, Func: k.Func.Name.Name}
	name := title(m.Func)
	if arguments := k.SSA.TypeArgs(); len(arguments) > 0 {
		var spelled []string
		for _, t := range arguments {
			spelled = append(spelled, f.spell(t, k))
		}
		name += words(k.Text[len(m.Func):])
		m.Func += "[" + strings.Join(spelled, ", ") + "]"
	}
	m.Name = cmp.Or(m.Name, name)
	if doc := strings.TrimSpace(k.Func.Doc.Text()); doc != "" {
		m.Doc = strings.Split(doc, "\n")
	}
	parameters := slices.Collect(k.SSA.Signature.Params().Variables())[1:]
	for _, v := range parameters {
		m.Structure += structure(v.Type()) + ";"
		m.Parameters = append(m.Parameters, parameter{Type: f.spell(v.Type(), k), OnDevice: f.onDevice(v.Type(), k)})
	}
	// A variable keeps its name unless that would hide something which the generated functions use.
	used := slices.Concat(identifiers(m.Func), []string{"", "_", "int", "error", "nil", f.Names.Core, f.Names.Bundle, f.Names.GPU})
	for _, p := range m.Parameters {
		used = append(used, identifiers(p.Type)...)
	}
	free := func(wanted string, n int) string {
		name := wanted
		for ; slices.Contains(used, name); n++ {
			name = fmt.Sprint(cmp.Or(strings.Trim(wanted, "_"), "p"), n)
		}
		used = append(used, name)
		return name
	}
	m.Given, m.Thread = free("arguments", 1), free("thread", 1)
	used = append(used, ownVariables...)
	for i, v := range parameters {
		m.Parameters[i].Name = free(v.Name(), i+1)
	}
	f.arguments(&m)
	return m
}

func (f *File) arguments(m *method) {
	for _, a := range m.Arguments {
		path := strings.Join(append([]string{m.Parameters[a.Parameter].Name}, a.Fields...), ".")
		if a.Element == nil {
			m.Args = append(m.Args, fmt.Sprintf("%s.ValueArg(&%s)", f.Names.Core, path))
			m.Decode = append(m.Decode, fmt.Sprintf("%s.Value(%s, &%s)", f.Names.Bundle, m.Given, path))
			continue
		}
		m.Args = append(m.Args, fmt.Sprintf("%s.BufferArg(&%s, %d), %[1]s.ValueArg(&lengths[%[4]d])", f.Names.Core, path, a.Element.Align, len(m.Lengths)))
		m.Decode = append(m.Decode, fmt.Sprintf("%s.Slice(%s, &%s)", f.Names.Bundle, m.Given, path))
		m.Lengths = append(m.Lengths, path+".Len()")
	}
	if m.SSA.Signature.Variadic() {
		m.Rest = "..."
	}
}
