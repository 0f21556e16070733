package emit

import (
	"bytes"
	"fmt"
	"go/format"
	"path"
	"strings"

	"github.com/dave/jennifer/jen"

	"github.com/cudagen/cudagen/internal/bind"
	"github.com/cudagen/cudagen/internal/model"
)

const (
	// KernelArchive is the file of compiled code that a package of kernels embeds.
	KernelArchive = "images.gen.bin"
	// KernelSubject is what such a package's comment says that it binds, where others name a header.
	KernelSubject = "kernels"

	bundlePath = bind.CorePath + "/bundle"
)

// KernelOptions says how to write a package of kernels.
type KernelOptions struct {
	Package string
	ID      string        // of the archive
	Driver  model.Version // the oldest that it runs on
	Serves  []string
}

type kernelEmitter struct {
	emitter
	*bind.KernelPackage
	KernelOptions
	out *jen.File
}

// KernelFiles returns the source files of a package of kernels, by name.
func KernelFiles(p *bind.KernelPackage, options KernelOptions) (map[string][]byte, error) {
	e := &kernelEmitter{KernelPackage: p, KernelOptions: options}
	e.emitter = emitter{Package: &p.Package, options: Options{Package: options.Package}, files: map[string]*jen.File{}, usersProse: true}
	e.out = e.file("kernels")
	e.out.Anon("embed")
	for _, imported := range []string{bind.CorePath, bundlePath} {
		e.out.ImportName(imported, path.Base(imported))
	}
	e.loader()
	for i, k := range p.Kernels {
		e.launcher(i, k)
	}
	for i, v := range p.Variables {
		e.method(v.Name, sourceDoc(v.C.Origin, fmt.Sprintf("%s returns the variable %s of %s, which is closed with the kernels.", v.Name, v.C.Name, v.C.Source))).Params().Add(buffer(v.Elem)).Block(jen.Return(jen.Id("ks").Dot(variableField(i)))).Line()
	}
	accessors := false
	for _, t := range p.Types {
		e.deviceType(t)
		accessors = accessors || len(t.Accessors) > 0
	}

	for _, a := range p.Arguments {
		e.argument(a)
	}
	e.numbers()

	out := map[string][]byte{}
	if accessors {
		sources, err := template("runtime")
		if err != nil {
			return nil, err
		}
		addCopy(out, "members.go", inPackage(sources["members.go"], options.Package))
		e.wordHelpers()
	}
	for name, file := range e.files {
		var source bytes.Buffer
		if err := file.Render(&source); err != nil {
			cause, _, _ := strings.Cut(err.Error(), " while formatting source")
			return nil, fmt.Errorf("%s.gen.go would not be valid Go, which is a fault in cudagen: %s", name, cause)
		}
		out[name+".gen.go"] = settled(source.Bytes())
	}
	return out, nil
}

// settled formats source until that changes nothing. One pass over a comment can make a list or a block that the next indents.
func settled(source []byte) []byte {
	for range 8 {
		next, err := format.Source(source)
		if err != nil || bytes.Equal(next, source) {
			break
		}
		source = next
	}
	return source
}

// sourceDoc returns a summary, and then the user's comment with its own lines.
func sourceDoc(origin model.Origin, summary ...string) doc {
	var d doc
	d.paragraph(foreign(strings.Join(summary, " ")))
	d.source(origin.Comment)
	return d
}

func (d *doc) source(comment string) {
	if comment != "" {
		d.gap()
	}
	for line := range strings.Lines(foreign(comment)) {
		*d = append(*d, strings.TrimRight("// "+line, " \n"))
	}
}

func comment(sentences ...string) (d doc) {
	d.paragraph(sentences...)
	return d
}

func core(name string) *jen.Statement { return jen.Qual(bind.CorePath, name) }

func buffer(elem bind.GoType) *jen.Statement { return core("Buffer").Types(goType(elem)) }

func variableField(i int) string { return fmt.Sprint("v", i) }

func (e *kernelEmitter) method(name string, d doc) *jen.Statement {
	return e.out.Add(d.code()).Func().Params(jen.Id("ks").Id("*Kernels")).Id(name)
}

func (e *kernelEmitter) loader() {
	about := comment(fmt.Sprintf("Package %s binds %s for Go: [Load] gives a typed method for each. It needs only the driver, and embeds %s.",
		e.KernelOptions.Package, KernelSubject, strings.Join(e.Serves, " and ")))
	for _, line := range about {
		e.out.PackageComment(line)
	}
	e.out.Comment("//go:embed " + KernelArchive).Line().Var().Id("images").String().Line()

	open := []jen.Code{jen.Id("device"), jen.Id("images"), jen.Lit(e.ID)}
	e.out.Add(comment("Kernels is the package's code on one device. It is safe for concurrent use.").code()).Type().Id("Kernels").StructFunc(func(g *jen.Group) {
		g.Id("bundle").Op("*").Qual(bundlePath, "Bundle")
		for i, v := range e.Variables {
			g.Id(variableField(i)).Add(buffer(v.Elem))
			open = append(open, jen.Line().Qual(bundlePath, "Variable").Call(jen.Id("&ks").Dot(variableField(i))))
		}
	}).Line()

	load := comment("Load prepares the kernels for a device, or says why the GPU or its driver cannot run them.",
		"It loads the source files that have variables, and leaves any other until one of its kernels is launched.")
	load = append(load, fmt.Sprintf("// Since CUDA %v.", e.Driver))
	e.out.Add(load.code()).Func().Id("Load").Params(jen.Id("device").Op("*").Add(core("Device"))).Params(jen.Id("*Kernels"), jen.Error()).Block(
		jen.Id("ks := new(Kernels)"),
		jen.Var().Err().Error(),
		jen.If(jen.Id("ks.bundle, err =").Qual(bundlePath, "Open").Call(open...), jen.Id("err != nil")).Block(jen.Return(jen.Nil(), jen.Err())),
		jen.Return(jen.Id("ks"), jen.Nil()),
	).Line()

	e.method("Preload", comment("Preload loads every kernel now. Loading can wait for the device's work, which a service may not want of a launch.")).Params().Error().Block(jen.Return(jen.Id("ks.bundle.Preload()"))).Line()
	e.method("Kernel", comment("Kernel returns the kernel that a method launches, to ask for its attributes and occupancy.")).Params(jen.Id("method").String()).Params(jen.Op("*").Add(core("Kernel")), jen.Error()).Block(jen.Return(jen.Id("ks.bundle.Kernel(method)"))).Line()
	e.method("With", comment("With returns the same kernels, to be launched with options. Closing either closes both.")).Params(jen.Id("options").Add(core("LaunchOptions"))).Id("*Kernels").Block(
		jen.Id("other := *ks"), jen.Id("other.bundle = ks.bundle.With(options)"), jen.Return(jen.Id("&other")),
	).Line()
	e.method("Close", comment("Close unloads the kernels, once no graph uses them.")).Params().Error().Block(
		jen.If(jen.Id("ks == nil")).Block(jen.Return(jen.Nil())), jen.Return(jen.Id("ks.bundle.Close()")),
	).Line()
}

func (e *kernelEmitter) launcher(index int, k *bind.Kernel) {
	params := []jen.Code{jen.Id("stream").Op("*").Add(core("Stream")), jen.Id("config").Add(core("LaunchConfig"))}
	var args launchArgs
	for _, p := range k.Params {
		typ := goType(p.Type)
		switch {
		case p.Holder != nil:
			typ = holderType(p.Holder)
			args.addHolder(k, p)
		case p.Type == "":
			typ = core("AnyBuffer")
			args.add(core("AnyBufferArg").Call(jen.Id("&"+p.Name)), nil)
		case p.Align > 0:
			typ = buffer(p.Type)
			args.add(core("BufferArg").Call(jen.Id("&"+p.Name), number(p.Align)), nil)
		default:
			args.add(core("ValueArg").Call(jen.Id("&"+p.Name)), nil)
		}
		params = append(params, jen.Id(p.Name).Add(typ))
	}
	list := jen.Options{Open: "(", Close: ")", Separator: ",", Multi: len(k.Params) > 6}
	e.method(k.Name, sourceDoc(k.C.Origin, fmt.Sprintf("%s launches %s of %s.", k.Name, k.C.Name, k.C.Source))).Custom(list, params...).Error().Block(args.body(index, list)...).Line()
}

func (e *kernelEmitter) numbers() {
	var defs []jen.Code
	for _, n := range e.Numbers {
		defs = append(defs, sourceDoc(n.C.Origin, fmt.Sprintf("%s is %s of %s.", n.Name, n.C.Name, n.C.Source)).code().Id(n.Name).Id(string(n.Type)).Op("=").Id(n.C.Value))
	}
	if len(defs) > 0 {
		e.file("constants").Const().Defs(defs...)
	}
}

func (e *kernelEmitter) deviceType(t *bind.Type) {
	file, origin := e.file("types"), e.Origins[t]
	summary := []string{fmt.Sprintf("%s is the %s %s.", t.Name, t.C.Kind, t.C.Name)}
	if t.C.Kind == model.Enum {
		file.Add(sourceDoc(origin, summary...).code()).Type().Id(t.Name).Add(goType(t.Underlying)).Line()
		e.enum(file, t)
		return
	}

	// An index that is not 0 does not compile.
	zero := jen.Id(t.Name).Values()
	checks := []jen.Code{jen.Var().Id("x").Id("[1]struct{}"), jen.Id("_ = x").Index(unsafeCall("Sizeof", zero).Op("-").Add(number(t.C.Size)))}
	members := t.Accessors
	for _, s := range t.Slots {
		if !s.Filler {
			members = append(members[:len(members):len(members)], s.Member)
			checks = append(checks, jen.Id("_ = x").Index(unsafeCall("Offsetof", zero.Clone().Dot(s.Name)).Op("-").Add(number(s.C.Offset))))
		}
	}
	var pointers []string
	for _, m := range members {
		if strings.HasSuffix(string(m.Type), string(bind.DevicePointer)) {
			pointers = append(pointers, m.Name)
		}
	}
	if len(pointers) > 0 {
		summary = append(summary, "Its pointers ("+strings.Join(pointers, ", ")+") are plain addresses in memory:",
			"call UseOn for their buffers before a launch that reads them.")
	}
	e.record(file, t, sourceDoc(origin, summary...))
	file.Comment("This compiles only where Go lays " + t.Name + " out as the device does.").Line().Func().Id("_").Params().Block(checks...).Line()
}

// wordHelpers adds what the accessors of members take from a library's call path.
func (e *kernelEmitter) wordHelpers() {
	file := e.file("types")
	file.Type().Id("word").Op("=").Uint64().Line()
	file.Func().Id("pointer").Params(jen.Id("p").Qual("unsafe", "Pointer")).Id("word").Block(jen.Return(jen.Id("word(uintptr(p))"))).Line()
	file.Func().Id("truth").Params(jen.Id("b").Bool()).Id("word").Block(jen.If(jen.Id("b")).Block(jen.Return(jen.Lit(1))), jen.Return(jen.Lit(0)))
}
