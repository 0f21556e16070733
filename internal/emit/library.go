package emit

import (
	"fmt"
	"maps"
	"slices"

	"github.com/dave/jennifer/jen"

	"github.com/cudagen/cudagen/internal/bind"
)

// library writes the package's documentation, and what the runtime files expect the generator to declare.
func (e *emitter) library() {
	l := e.Library
	file := e.file("doc")
	var d doc
	d.paragraph(fmt.Sprintf("Package %s binds %s for %s %v to %v. It needs neither cgo nor a toolkit.", e.options.Package, l.Header, l.Product, e.Oldest, e.Newest))
	d.paragraph(fmt.Sprintf("The first call loads the %s, unless [Load] has. If there is none, every function returns [%s]. "+
		"A function that is newer than the %[1]s returns a [*VersionError], which [Require] gives without the call. "+
		"A call that fails returns an [*Error], which matches its [Result] constant with [errors.Is].", l.Noun, l.Missing))
	d.paragraph("Each function calls one C symbol, and every release of this package keeps it so. Outputs are results, and " +
		"an array with its count is a slice. A function whose name ends in Raw takes its pointers as C does.")
	for _, line := range d {
		file.PackageComment(line)
	}

	file = e.file("symbols")
	summary := fmt.Sprintf("%s matches the error of every call when no %s can be loaded. That error says what was tried.", l.Missing, l.Noun)
	file.Add(e.describe(summary, "", 0, 0).code()).Var().Id(l.Missing).Error().Op("=").Id("missingLibrary").Values()
	paths := func(list []string) jen.Code {
		return jen.Index().String().CustomFunc(lines("{", "}"), func(g *jen.Group) {
			for _, path := range list {
				g.Lit(path)
			}
		})
	}
	file.Line().Var().Id("library").Op("=").Id("description").Values(jen.Dict{
		jen.Id("pkg"): jen.Lit(e.options.Package), jen.Id("product"): jen.Lit(l.Product), jen.Id("noun"): jen.Lit(l.Noun),
		jen.Id("linux"): paths(l.Linux), jen.Id("windows"): paths(l.Windows), jen.Id("advice"): jen.Lit(l.Advice),
		jen.Id("version"): jen.Lit(l.Version), jen.Id("versionInParts"): jen.Lit(e.VersionInParts), jen.Id("invalid"): jen.Id(e.Invalid.Name),
	})

	procs := map[string][]jen.Code{}
	for _, f := range e.Funcs {
		for _, name := range f.CNames {
			procs[name] = append(procs[name], jen.Op("&").Id(procName(f)))
		}
	}
	file.Line().Func().Id("procsOf").Params(jen.Id("name").String()).Id("[]*proc").Block(
		jen.Switch(jen.Id("name")).BlockFunc(func(g *jen.Group) {
			for _, name := range slices.Sorted(maps.Keys(procs)) {
				g.Case(jen.Lit(name)).Block(jen.Return(jen.Id("[]*proc").Values(procs[name]...)))
			}
		}),
		jen.Return(jen.Nil()),
	)
}

func procName(f *bind.Func) string { return "proc" + f.Name }

// proc returns the declaration of the runtime's record of a function.
func proc(f *bind.Func) *jen.Statement {
	var refs uint64
	floatResult := f.Result != nil && (f.Result.Kind == bind.Float32 || f.Result.Kind == bind.Float64)
	special := floatResult || f.Long
	var args []jen.Code
	for i, p := range f.Params {
		if p.Slot != "" {
			refs |= 1 << i
		}
		special = special || p.Passing != bind.Passing{}
		args = append(args, jen.Values(
			field("float", p.Float, jen.True()), field("size", p.Size != 0, number(p.Size)), field("memory", p.Memory, jen.True()),
			field("sse", p.SSE != 0, number(p.SSE)), field("lane", p.Lane != 0, number(p.Lane)),
		))
	}
	var refused []jen.Code
	for _, s := range f.C.Refused {
		refused = append(refused, jen.Values(number(s.From), number(s.To)))
	}
	return jen.Var().Id(procName(f)).Op("=").Id("proc").Values(
		field("symbol", true, jen.Lit(f.C.Symbol)),
		field("since", true, number(f.C.Since)),
		field("refused", len(refused) > 0, jen.Id("[]span").Values(refused...)),
		field("refs", refs != 0, jen.Id(fmt.Sprintf("%#b", refs))),
		field("plain", f.Plain, jen.True()),
		field("signature", special, jen.Id("&signature").Values(
			field("args", true, jen.Id("[]argument").Values(args...)), field("floatResult", floatResult, jen.True()), field("long", f.Long, jen.True()),
		)),
	)
}

// field returns one element of a struct literal, or nothing.
func field(name string, present bool, value jen.Code) jen.Code {
	if !present {
		return jen.Null()
	}
	return jen.Id(name).Op(":").Add(value)
}
