package emit

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/dave/jennifer/jen"

	"github.com/cudagen/cudagen/internal/bind"
)

// library writes the package's documentation, and what the runtime files expect the generator to declare.
func (e *emitter) library() {
	l := e.Library
	file := e.file("doc")
	var d doc
	d.paragraph(fmt.Sprintf("Package %s binds %s for %s %v to %v. It needs neither cgo nor a toolkit.", e.options.Package, l.Header, l.Product, min(e.Oldest, cmp.Or(l.Oldest, e.Oldest)), e.Newest))
	refused, failures := "is newer than the "+l.Noun, "A call that fails returns an [*Error], which matches its [Result] constant with [errors.Is]."
	if l.Version == "" {
		refused = "the " + l.Noun + " does not export"
	}
	if l.Result == "" {
		failures = "An error says that the call was not made: what the " + l.Noun + " returns is a result like any other."
	} else if e.Status != nil {
		failures += " A [*StatusError] wraps it, and has the whole [Status]."
	}
	d.paragraph(fmt.Sprintf("The first call loads the %s, unless [Load] has. If there is none, every function returns [%s]. "+
		"A function that %[3]s returns a [*VersionError], which [Require] gives without the call.", l.Noun, l.Missing, refused), failures)
	d.paragraph("Each function calls one C symbol, and every release of this package keeps it so. Outputs are results, and " +
		"an array with its count is a slice. A function whose name ends in Raw takes its pointers as C does.")
	e.aboutLibrary(&d)
	for _, line := range d {
		file.PackageComment(line)
	}

	file = e.file("symbols")
	summary := fmt.Sprintf("%s matches the error of every call when no %s can be loaded. That error says what was tried.", l.Missing, l.Noun)
	file.Add(e.describe(summary, "", 0, 0).code()).Var().Id(l.Missing).Error().Op("=").Id("missing").Values(field("Of", true, jen.Id("&library")))
	e.status(file)
	file.Line().Var().Id("library").Op("=").Add(e.description())

	e.foreignTypes(file)
	e.questions(file)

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

// status writes what the errors need to know about the library's status, if it has one.
func (e *emitter) status(file *jen.File) {
	if e.Library.Result != "" {
		file.Line().Const().Id("statusType").Op("=").Lit(e.Library.Result)
	}
	if e.Status == nil {
		return
	}
	var members []jen.Code
	for _, m := range e.Status.Others {
		value := jen.Id("s").Dot(m.Name)
		members = append(members, jen.Values(jen.Lit(m.C.Name), value, value.Clone().Op("!=").Id("(Status{})").Dot(m.Name)))
	}
	file.Line().Func().Id("statusMembers").Params(jen.Id("s *Status")).Id("[]statusMember").Block(jen.Return(jen.Id("[]statusMember").Values(members...)))
}

// aboutLibrary adds to the package's documentation what not every library has.
func (e *emitter) aboutLibrary(d *doc) {
	if e.DevicePointer != "" {
		d.paragraph("A value that may be on the host or on the device is a [Scalar].")
	}
	if len(e.Library.Windows) == 0 {
		d.paragraph("There is no such " + e.Library.Noun + " for Windows.")
	}
	if link := e.Library.Link; link != "" && !strings.Contains(link, "{") {
		d.paragraph("See " + link)
	}
	var leftOut []string
	for _, o := range e.Library.LeftOut {
		leftOut = append(leftOut, fmt.Sprintf("%v: %s", o.Name, o.Reason))
	}
	for _, err := range e.LeftOut {
		leftOut = append(leftOut, cmp.Or(errors.Unwrap(err), err).Error()) // without the place in the user's header
	}
	if len(leftOut) > 0 {
		d.paragraph("These names of " + e.Library.Header + " are left out:")
	}
	for _, item := range leftOut {
		*d = append(*d, "//   - "+strings.Join(strings.Fields(foreign(item)), " "))
	}
}

// foreignTypes writes what depends on the types of other packages.
func (e *emitter) foreignTypes(file *jen.File) {
	var sizes []jen.Code
	for _, t := range e.Foreign {
		only64 := jen.Parens(jen.Qual("math/bits", "UintSize").Op("/").Lit(64))
		size := unsafeCall("Sizeof", jen.Op("*").New(goType(t.Foreign)))
		sizes = append(sizes, jen.Id("_").Index(number(t.C.Size).Op("*").Add(only64)).Byte().Op("=").Index(size.Op("*").Add(only64)).Byte().Values())
	}
	if len(sizes) > 0 {
		file.Line().Comment("Each type from elsewhere has the size of the C type that it stands for, on the 64-bit platforms that have the library.")
		file.Var().Defs(sizes...)
	}
	if e.DevicePointer != "" {
		file.Line().Comment("OnDevice returns the scalar at an address on the device.")
		file.Func().Id("OnDevice[T any]").Params(jen.Id("p").Add(goType(e.DevicePointer))).Id("Scalar[T]").Block(jen.Return(jen.Id("Scalar[T]{device: word(p)}")))
	}
}

// description returns what the loader is told about the library.
func (e *emitter) description() jen.Code {
	l := e.Library
	text := func(name, value string) jen.Code { return field(name, value != "", jen.Lit(value)) }
	texts := func(name string, list []string) jen.Code {
		return field(name, len(list) > 0, jen.Index().String().ValuesFunc(func(g *jen.Group) {
			for _, item := range list {
				g.Lit(item)
			}
		}))
	}
	var neighbours, needs []jen.Code
	for _, name := range slices.Sorted(maps.Keys(l.Neighbours)) {
		neighbours = append(neighbours, jen.Values(text("File", name), texts("Needs", l.Neighbours[name])))
	}
	for _, need := range l.DriverNeeds() {
		needs = append(needs, jen.Values(field("From", true, number(need.From)), field("Driver", true, number(need.Driver))))
	}
	v, invalid := e.VersionCall, bind.InvalidArgument
	if e.Invalid != nil {
		invalid = e.Invalid.Name
	}
	return jen.Id("description").Custom(lines("{", "}"),
		text("Package", e.options.Package), text("Product", l.Product), text("Noun", l.Noun), text("Header", l.Header), text("Advice", l.Advice),
		texts("Linux", l.Linux), texts("Windows", l.Windows), field("WithDriver", l.WithDriver, jen.True()),
		field("Neighbours", len(neighbours) > 0, jen.Id("[]neighbourhood").Custom(lines("{", "}"), neighbours...)),
		field("Oldest", l.Version != "", number(min(e.Oldest, cmp.Or(l.Oldest, e.Oldest)))), field("NeedsDriver", len(needs) > 0, jen.Id("[]driverNeed").Values(needs...)),
		field("ToolkitVersion", l.ToolkitVersion, jen.True()), text("VersionedSymbols", l.VersionedSymbols),
		field("Version", l.Version != "", jen.Id("versionCall").Values(
			text("Symbol", l.Version), text("Form", v.Form), field("Major", v.Major != 0, number(v.Major)), field("Minor", v.Minor != 0, number(v.Minor)),
			text("Marker", v.Marker), text("Start", v.Start), text("Stop", v.Stop), field("Status", v.Status.Result, jen.Id("argument").Add(passing(v.Status))),
		)),
		field("Failure", l.Result != "", jen.Id("newError")), field("Refusal", true, jen.Id("newVersionError")), field("Invalid", true, jen.Id(invalid)),
	)
}

func procName(f *bind.Func) string { return "proc" + f.Name }

// proc returns the declaration of the runtime's record of a function.
func (e *emitter) proc(f *bind.Func) *jen.Statement {
	var refs uint64
	floatResult := f.Result != nil && (f.Result.Kind == bind.Float32 || f.Result.Kind == bind.Float64)
	special := floatResult || f.Long
	var args []jen.Code
	for i, p := range f.Params {
		if p.Slot != "" && p.Role != bind.Scalar && !p.Result {
			refs |= 1 << i
		}
		special = special || p.Passing != bind.Passing{}
		args = append(args, passing(p.Passing))
	}
	var refused []jen.Code
	for _, s := range f.C.Refused {
		refused = append(refused, jen.Values(field("From", true, number(s.From)), field("To", s.To != 0, number(s.To))))
	}
	return jen.Var().Id(procName(f)).Op("=").Id("proc").Values(
		field("Library", true, jen.Id("&library")),
		field("Symbol", true, jen.Lit(f.C.Symbol)),
		field("Since", e.Library.Version != "", number(f.C.Since)),
		field("Refused", len(refused) > 0, jen.Id("[]span").Values(refused...)),
		field("Refs", refs != 0, jen.Id(fmt.Sprintf("%#b", refs))),
		field("Plain", f.Plain, jen.True()),
		field("Signature", special, jen.Id("&signature").Values(
			field("Args", true, jen.Id("[]argument").Values(args...)), field("FloatResult", floatResult, jen.True()), field("Long", f.Long, jen.True()),
		)),
	)
}

func passing(p bind.Passing) *jen.Statement {
	return jen.Values(
		field("Float", p.Float, jen.True()), field("Size", p.Size != 0, number(p.Size)), field("Memory", p.Memory, jen.True()),
		field("SSE", p.SSE != 0, number(p.SSE)), field("Lane", p.Lane != 0, number(p.Lane)),
		field("Result", p.Result, jen.True()), field("Status", p.Status != 0, number(p.Status)),
	)
}

// field returns one element of a struct literal, or nothing.
func field(name string, present bool, value jen.Code) jen.Code {
	if !present {
		return jen.Null()
	}
	return jen.Id(name).Op(":").Add(value)
}
