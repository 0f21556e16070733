package mirror

import (
	"fmt"
	"slices"
	"strings"

	"github.com/cudagen/cudagen/internal/model"
	"github.com/cudagen/cudagen/tests/bindings/plan"
)

// body is the parts of one C function. Outputs are written before inputs are checked, so that any overlap shows.
type body struct{ before, query, writes, checks strings.Builder }

func line(to *strings.Builder, format string, args ...any) { fmt.Fprintf(to, format+"\n", args...) }

func (a *api) writeFunction(f *function, isHelper bool) {
	w := &a.unit(f.release).funcs
	var b body
	var params []string
	for i, c := range f.c.Params {
		declaration := c.Type.Declare(c.Name)
		if d := declared(f.release, string(c.Type)); d != nil && strings.Contains(d.Name, ".") {
			declaration = d.Prototype("(*" + c.Name + ")")
		}
		params = append(params, declaration)
		line(&b.before, "mirror.args[%d] = &%s;", i, c.Name)
		if f.Params[i].Role == plan.Callback {
			a.writeCallback(w, &b, f, i)
		} else {
			b.param(f, i)
		}
	}
	if len(params) == 0 {
		params = []string{"void"}
	}

	symbol := f.Symbol
	if pattern := a.library.VersionedSymbols; pattern != "" && symbol != a.library.Version {
		major, minor, _ := strings.Cut(f.release.Version.String(), ".")
		symbol = strings.NewReplacer("{name}", symbol, "{major}", major, "{minor}", minor).Replace(pattern)
	}
	line(w, "#undef %s\n%s(%s) {", symbol, f.c.Result.Declare(symbol), strings.Join(params, ", "))
	if f.Symbol == a.library.Version {
		line(w, "if (mirror.mode == LOADING) { %s return 0; }", a.answerVersion(f))
	}
	if a.isAsked(f.Symbol) { // a failure, which leaves the check undone; tests/libraries/checks has the answers
		line(w, "if (strcmp(mirror.target, %q)) return 1;", f.Symbol)
	}
	if isHelper {
		handle, answer := "0", ""
		for _, p := range f.Params {
			if p.Role == plan.Value {
				handle = p.Name
			} else if p.Role == plan.Out && len(f.override.Out) == 1 {
				answer = fmt.Sprintf("*%s = %d;", p.Name, plan.Counted)
			}
		}
		line(w, "if (is_helper(%q, (uintptr_t)%s)) { %s return 0; }", f.Symbol, handle, answer)
	}
	early, result := "mirror.result", "0"
	switch f.Result {
	case plan.Text:
		early, result = `""`, fmt.Sprintf("text(%d, %d)", plan.TextLen, plan.TextResult)
	case plan.Plain:
		line(&b.before, "%s; fill(&returned, sizeof returned, %d); mirror.sizes[31] = sizeof returned;", f.c.Result.Declare("returned"), plan.TextResult)
		early, result = "returned", "returned"
	case plan.Void:
		early, result = "", ""
	}
	line(w, "mirror.calls++;\n%sif (mirror.hook) mirror.hook();", &b.before)
	line(w, "if (mirror.result || mirror.mode == QUIET) return %s;", early)
	line(w, "expect(!strcmp(mirror.target, %q), %[1]q, \"was called instead\");", f.Symbol)
	if slices.ContainsFunc(f.wrappers, func(e entry) bool { return !isReviewed(e) }) {
		var raw body
		for i := range f.Params {
			raw.param(f.raw(a.library.Result), i)
		}
		line(w, "if (mirror.raw) {\n%s%sreturn %s;\n}", &raw.before, &raw.checks, result)
	}
	line(w, "%s%s%sreturn %s;\n}\n", &b.query, &b.writes, &b.checks, result)
}

// answerVersion returns the statements with which the version function reports the newest release.
func (a *api) answerVersion(f *function) string {
	newest, first := int(a.history[0].Version), f.Params[0].Name
	major, minor := newest/1000, newest%1000/10
	switch {
	case len(f.Params) == 1:
		return fmt.Sprintf("*%s = %d;", first, major*a.library.VersionUnits[0]+minor*a.library.VersionUnits[1])
	case f.c.Params[0].Type.IsPointer():
		return fmt.Sprintf("*%s = %d; *%s = %d;", first, major, f.Params[1].Name, minor)
	}
	return fmt.Sprintf("*%s = %s == MAJOR_VERSION ? %d : %d;", f.Params[1].Name, first, major, minor)
}

// pointee returns the size of what a pointer points to. An override may say more than the header, as for void * or
// an array, and never less: the library is compiled from the header.
func pointee(declared, retyped model.Type) string {
	size := func(t model.Type) string {
		if t.Elem().Base() == "void" && !t.Elem().IsPointer() {
			return "1"
		}
		return "sizeof(" + string(t.Elem()) + ")"
	}
	if retyped == "" {
		return size(declared)
	}
	if d := declared.Elem(); (d.Base() != "void" || d.IsPointer()) && !retyped.Elem().IsArray() {
		return size(declared)
	}
	return size(retyped)
}

func (b *body) param(f *function, i int) {
	p, c := f.Params[i], f.c.Params[i].Type
	retyped, out := model.Type(f.override.Type[p.Name]), plan.Output+i
	var size string
	if c.IsPointer() && p.Role != plan.Value {
		size = pointee(c, retyped)
	}
	if p.Role == plan.Scalar && size == "1" {
		size = fmt.Sprint(plan.UntypedSize)
	} else if p.Role == plan.InOut && f.isRevised() {
		size = "(mirror.revised ? mirror.revised : " + size + ")"
	}
	var code strings.Builder
	to := &b.checks
	switch p.Role {
	case plan.Value:
		size = "sizeof " + p.Name
		if retyped != "" && !c.IsPointer() { // an enum, which reaches a wider parameter without its sign
			size = "4"
			line(&code, `expect((uint64_t)%s >> 32 == 0 || sizeof %[1]s == 4, %[1]q, "has high bits");`, p.Name)
		}
		line(&code, "check(%q, &%[1]s, %s, %d);", p.Name, size, i)
	case plan.In:
		line(&code, "check(%q, %[1]s, %s, %d);", p.Name, size, i)
	case plan.InOut:
		line(&code, "check(%q, %[1]s, %s, %d); fill((void *)%[1]s, %[2]s, %[4]d);", p.Name, size, i, out) // the header may say const
	case plan.Scalar:
		line(&code, "if (mirror.omitted) check(%q, &%[1]s, sizeof %[1]s, %d);\nelse {", p.Name, i)
		line(&code, `check(%q, %[1]s, %s, %d); expect((uintptr_t)%[1]s %% (%[2]s & -%[2]s) == 0, %[1]q, "is misaligned");`, p.Name, size, i)
		if p.Written {
			line(&code, "fill(%s, %s, %d);", p.Name, size, out)
		}
		line(&code, "}")
	case plan.String, plan.Image:
		line(&code, "check_text(%q, %[1]s, %d, %d);", p.Name, p.Len, i)
	case plan.Strings:
		line(&code, "for (int i = 0; i < %d; i++) check_text(%q, %[2]s[i], i, %d + i);", p.Len, p.Name, plan.Element+16*i)
	case plan.Slice:
		line(&code, "check(%q, %[1]s, %d * %s, %d);", p.Name, p.Len, size, i)
		if p.Written {
			line(&code, "fill(%s, %d * %s, %d);", p.Name, p.Len, size, out)
		}
	case plan.Count:
		line(&code, `expect(%s == %d, %[1]q, "is not the length");`, p.Name, p.Len)
	case plan.Used, plan.Queried:
		line(&code, `expect(*%s == %d, %[1]q, "is not the length"); --*%[1]s;`, p.Name, p.Len)
	case plan.Returned:
		line(&code, "*%s = %d;", p.Name, p.Len)
	case plan.Out:
		if to = &b.writes; p.Text {
			line(&code, "*%s = text(%d, %d);", p.Name, p.Len, out)
		} else {
			line(&code, "fill(%s, %d * %s, %d);", p.Name, max(f.override.Room[p.Name], 1), size, out)
		}
	case plan.Fill:
		if at := f.position(p.Count); at >= 0 && f.Params[at].Role == plan.Queried {
			line(&b.query, "if (!%s) { *%s = %d; return 0; }", p.Name, p.Count, f.Params[at].Len)
		}
		to = &b.writes
		line(&code, "fill(%s, %d * %s, %d);", p.Name, p.Len, size, out)
		if p.Text {
			line(&code, "%s[%d] = 0;", p.Name, p.Len)
		}
	case plan.Borrowed:
		size = pointee(c.Elem(), "")
		line(&code, "*%s = borrow(%d * %s, %d);", p.Name, p.Len, size, out)
	}

	if size != "" {
		line(&b.before, "mirror.sizes[%d] = %s;", i, size)
	}
	if d := declared(f.release, c.Base()); d != nil && c.IsPointer() && d.Align > 8 && p.Role != plan.Value && p.Role != plan.Scalar {
		line(&b.checks, `expect((uintptr_t)%s %% _Alignof(%s) == 0, %[1]q, "is misaligned");`, p.Name, c.Base())
	}
	guard(to, p, code.String())
}

func guard(to *strings.Builder, p plan.Param, code string) {
	if p.Optional {
		line(to, "if (mirror.omitted) expect(!%s, %[1]q, \"is not NULL\"); else {\n%s}", p.Name, code)
	} else {
		to.WriteString(code)
	}
}

// writeCallback writes a function that fires the callback at position i, and has the body call it twice.
func (a *api) writeCallback(w *strings.Builder, b *body, f *function, i int) {
	p, c := &f.Params[i], f.c.Params[i].Type
	d, o := declared(f.release, string(c)), a.overrides.Type[string(c)]
	line(w, "static %s saved_%s;", c, f.Symbol)
	line(&b.before, "saved_%s = %s; mirror.fire = fire_%[1]s;", f.Symbol, p.Name)
	if data := f.override.Callback[p.Name].Data; data != "" {
		line(w, "static void *data_%s;", f.Symbol)
		line(&b.before, "data_%s = %s;", f.Symbol, data)
	}

	var lengths, names []string
	for _, length := range o.String {
		lengths = append(lengths, length)
	}
	line(w, "static void fire_%s(void) {", f.Symbol)
	for j, arg := range d.Params {
		names = append(names, arg.Name)
		declaration, stream := arg.Type.Declare(arg.Name), plan.CallbackArg+j
		switch {
		case arg.Name == o.Data:
			line(w, "%s = data_%s;", declaration, f.Symbol)
			continue
		case slices.Contains(lengths, arg.Name):
			line(w, "%s = %d;", declaration, plan.TextLen)
			continue
		case arg.Type.IsPointer():
			line(w, "%s = borrow(sizeof *%s, %d);", declaration, arg.Name, stream)
		default:
			line(w, "%s; fill(&%s, sizeof %[2]s, %d);", declaration, arg.Name, stream)
		}
		p.Args = append(p.Args, j)
	}
	call := fmt.Sprintf("saved_%s(%s)", f.Symbol, strings.Join(names, ", "))
	if d.Result == model.Void {
		line(w, "%s;\n}", call)
	} else {
		line(w, "%s = %s;\ncheck(\"the callback's result\", &result, sizeof result, %d);\n}", d.Result.Declare("result"), call, plan.CallbackResult)
	}
	guard(&b.checks, *p, "mirror.fire(); mirror.fire();\n")
}
