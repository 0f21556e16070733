package bind

import (
	"cmp"
	"go/token"
	"go/types"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/cudagen/cudagen/internal/model"
)

// The packages that a package of kernels takes types from.
const (
	CorePath = "github.com/cudagen/cudagen/core"
	halfPath = CorePath + "/half"
	cudaPath = "github.com/cudagen/cudagen/generated/cuda"

	// DevicePointer is a pointer in a struct or in the device's memory.
	DevicePointer GoType = cudaPath + ".DevicePtr"
)

// KernelPackage is the bindings of a program. Its types and constants carry the names that C++ has for them.
type KernelPackage struct {
	Package
	Origins   map[*Type]model.Origin
	Kernels   []*Kernel
	Variables []*Variable
	Arguments []*Argument
	Numbers   []*Number
}

// Kernel is the method that launches a kernel.
type Kernel struct {
	Name   string
	C      model.Kernel
	Params []KernelParam
}

// KernelParam is a value, or a buffer if it has an alignment.
type KernelParam struct {
	Name   string
	Type   GoType // of a buffer, its element; empty if any will do
	Align  int64
	Holder *Holder // of a struct that has pointers, or a span
}

// Variable is the method that returns a variable as a buffer.
type Variable struct {
	Name string
	C    model.Variable
	Elem GoType
}

// vetted are the methods for which go vet demands the signature that the standard library has.
const vetted = "GobDecode GobEncode MarshalJSON MarshalXML ReadByte ReadRune UnmarshalJSON UnmarshalXML UnreadByte UnreadRune WriteByte"

// What every package of kernels declares, and what the body of a launch uses.
var (
	kernelPackageNames = strings.Fields("Kernels Load")
	kernelMethods      = strings.Fields("Close Kernel Preload With " + vetted)
	kernelLocals       = strings.Fields("ks stream config core fmt")
)

// Kernels settles the bindings of a program.
func Kernels(program *model.Program) *KernelPackage {
	b := &argumentBinder{binder: newKernelBinder(program), described: map[string]model.DeviceType{}, holders: map[string]*Holder{}}
	p := &KernelPackage{Origins: map[*Type]model.Origin{}}
	declared, consts := b.declareTypes(), b.declareConsts()

	var wishes []wish
	for _, c := range program.Types {
		t := b.types[c.Name]
		b.described[c.Name] = c
		t.Constructor, p.Origins[t] = "", c.Origin // the driver copies a value to where it is aligned
		wishes = append(wishes, b.wishFor(&t.Name, c.Origin, "Type", "", c.Name))
	}
	for _, c := range consts {
		origin := p.Origins[b.types[string(c.C.Type)]]
		_, origin.Name, _ = strings.Cut(c.C.Name, " ")
		wishes = append(wishes, b.wishFor(&c.Name, origin, "Const", "", c.C.Name))
		c.C.Name = origin.Name
	}
	settle(wishes, kernelPackageNames)
	b.bindConsts(consts)
	b.bindTypes(declared)

	wishes = nil
	for _, c := range program.Kernels {
		k := &Kernel{C: c, Params: b.kernelParams(c.Params)}
		p.Kernels, wishes = append(p.Kernels, k), append(wishes, b.wishFor(&k.Name, c.Origin, "Kernel", c.Signature, c.Symbol))
	}
	for _, c := range program.Variables {
		elem := c.Type
		if elem.IsArray() {
			elem = elem.Elem()
		}
		v := &Variable{C: c, Elem: b.goType(elem)}
		p.Variables, wishes = append(p.Variables, v), append(wishes, b.wishFor(&v.Name, c.Origin, "Variable", "", c.Symbol))
	}
	settle(wishes, kernelMethods)
	b.nameTheRest(p, program.Constants)

	for _, t := range b.Types {
		for i, m := range t.Accessors {
			if enum := b.types[string(m.C.Type)]; enum != nil {
				t.Accessors[i].Signed = strings.HasPrefix(string(enum.C.Target), "int")
			}
		}
		if t.C.Name = p.Origins[t].Name; t.C.Kind == model.Enum {
			t.Underlying = b.goType(t.C.Target) // C++ states it, where C leaves the choice to us
		}
	}
	p.Package = b.Package
	return p
}

// newKernelBinder presents a program's types as the one release of a library.
func newKernelBinder(program *model.Program) *binder {
	b := &binder{overrides: new(Overrides), matched: map[string]bool{}, types: map[string]*Type{}}
	// These are not the driver's words, which grow with its releases: a new one would rename users' methods.
	b.overrides.file.Words = map[string]string{"api": "API", "cpu": "CPU", "gpu": "GPU", "id": "ID", "ids": "IDs", "uuid": "UUID"}
	b.Library.Types = map[string]string{
		model.DevicePointer: string(DevicePointer), model.Half: halfPath + ".Float16", model.BFloat16: halfPath + ".BFloat16",
		model.TexObject: cudaPath + ".TexObject", model.SurfObject: cudaPath + ".SurfObject", model.TensorMap: cudaPath + ".TensorMap",
	}
	release := &model.Release{Types: []model.Decl{
		{Name: model.DevicePointer, Kind: model.Typedef, Size: 8, Target: "uint64_t"},
		{Name: model.Half, Kind: model.Typedef, Size: 2, Target: "uint16_t"},
		{Name: model.BFloat16, Kind: model.Typedef, Size: 2, Target: "uint16_t"},
		{Name: model.TexObject, Kind: model.Typedef, Size: 8, Target: "uint64_t"},
		{Name: model.SurfObject, Kind: model.Typedef, Size: 8, Target: "uint64_t"},
		{Name: model.TensorMap, Kind: model.Typedef, Size: 128, Target: "uint64_t[16]"},
	}}
	b.overrides.file.Field = map[string]struct{ Name, Type string }{}
	for _, t := range program.Types {
		t.Values = slices.Clone(t.Values)
		for i := range t.Values { // two files may each have an enumerator of one name
			t.Values[i].Name = t.Name + " " + t.Values[i].Name
		}
		for _, f := range t.Fields { // in a kernel's struct, a member called padding is data
			b.overrides.file.Field[t.Name+"."+f.Name] = struct{ Name, Type string }{Name: b.identifier(f.Name)}
		}
		release.Types = append(release.Types, t.Decl)
	}
	b.history = model.Merge([]*model.Release{release})
	b.abi = newClassifier(b.history)
	return b
}

func (b *argumentBinder) kernelParams(params []model.KernelParam) (bound []KernelParam) {
	names := taken{}
	for i, c := range params {
		p := KernelParam{Name: cmp.Or(c.Name, "arg"+strconv.Itoa(i)), Align: c.Align}
		if !token.IsKeyword(p.Name) {
			p.Name = b.local(p.Name)
		}
		if token.IsKeyword(p.Name) || types.Universe.Lookup(p.Name) != nil || slices.Contains(kernelLocals, p.Name) {
			p.Name += "Arg"
		}
		switch p.Name = names.take(p.Name, ""); {
		case !c.Type.IsPointer():
			p.Type, p.Holder = b.goType(c.Type), b.holder(c.Type, model.Pointee{})
		case c.Type.Elem() != model.Void:
			p.Type = b.goType(c.Type.Elem())
		}
		bound = append(bound, p)
	}
	return bound
}

// wish is a declaration's wish for a name.
type wish struct {
	name   *string
	marks  [2]string // what may tell it from others that have the same wish: its file, and its parameters
	suffix string    // for a name that the package needs itself
	order  string
}

var (
	cppSigns        = strings.NewReplacer("*", " Ptr ", "-", " Minus ")
	inlineNamespace = regexp.MustCompile(`::__\w+::`)
	numberSuffix    = regexp.MustCompile(`\b(\d+)[ul]+\b`)
	cppPunctuation  = regexp.MustCompile(`\W+`)
)

func (b *binder) wishFor(name *string, origin model.Origin, suffix, signature, key string) wish {
	words := func(cpp string) string {
		cpp = numberSuffix.ReplaceAllString(inlineNamespace.ReplaceAllString(cpp, "::"), "$1")
		return cppPunctuation.ReplaceAllString(cppSigns.Replace(cpp), "_")
	}
	*name = b.identifier(words(origin.Name))
	file := cppPunctuation.ReplaceAllString(strings.TrimSuffix(origin.Source, path.Ext(origin.Source)), "_")
	return wish{name, [2]string{"In" + b.camel(file), b.camel(words(signature))}, suffix, origin.Name + " " + origin.Source + " " + key}
}

// settle makes the names differ. None of those that collide keeps the plain name, so that a call never silently comes to
// mean another kernel when one is added.
func settle(wishes []wish, reserved []string) {
	slices.SortFunc(wishes, func(x, y wish) int { return strings.Compare(x.order, y.order) })
	for level := range len(wish{}.marks) + 1 {
		groups := map[string][]wish{}
		for _, w := range wishes {
			groups[*w.name] = append(groups[*w.name], w)
		}
		for _, group := range groups {
			mark := func(i int) string {
				if level < len(group[i].marks) {
					return group[i].marks[level]
				}
				return "_" + strconv.Itoa(i+1)
			}
			differ := false
			for i := range group {
				differ = differ || mark(i) != mark(0)
			}
			for i := 0; differ && i < len(group); i++ {
				*group[i].name += mark(i)
			}
		}
	}
	names := taken{}
	for _, name := range reserved {
		names[name] = 1
	}
	for _, w := range wishes {
		*w.name = names.take(*w.name, w.suffix)
	}
}
