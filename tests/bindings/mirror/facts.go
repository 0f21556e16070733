package mirror

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/stretchr/testify/require"

	"github.com/cudagen/cudagen/internal/model"
	"github.com/cudagen/cudagen/tests/bindings/plan"
)

// addFacts asks the newest header that has each of the ledger's constants, types and members for its numbers.
func (a *api) addFacts() {
	cTypes, covered := map[string]string{}, map[string]bool{}
	for _, e := range a.ledger {
		owner, member, _ := strings.Cut(e.goName, ".")
		switch kind, rest, _ := strings.Cut(e.declaration, " "); {
		case kind == "const" && e.c != "-":
			covered[e.c] = true
			r, c := a.findConstant(e.c)
			if strings.ContainsAny(string(c.Value), ".e") {
				e.c = "(union { double d; uint64_t bits; }){" + e.c + "}.bits"
			}
			a.addFact(r, plan.Fact{Kind: plan.Constant, Go: e.goName, C: e.c})
		case kind == "type" && e.c != "-" && !strings.HasPrefix(rest, "func"):
			a.addType(e)
			if !strings.HasPrefix(rest, "=") { // an alias has its target's members
				cTypes[e.goName] = e.c
			}
		case cTypes[owner] != "" && (kind == "field" || strings.HasPrefix(e.declaration, "method (*")):
			name := member
			if e.c != "-" {
				name = e.c[strings.LastIndex(e.c, ".")+1:]
			}
			covered[cTypes[owner]+"."+a.addMember(owner, member, cTypes[owner], name)] = true
		}
	}

	// The other direction: nothing of the newest header is missing from Go.
	newest := a.history[0]
	for _, d := range newest.Types {
		for _, c := range d.Values { // of an enum that is another package's
			covered[c.Name] = covered[c.Name] || a.library.Types[d.Name] != ""
		}
	}
	for _, c := range constants(newest) {
		require.True(a.tb, covered[c.Name], "%s has no Go constant", c.Name)
	}
	for _, name := range cTypes {
		if d, _ := resolve(newest, name); d != nil && d.IsRecord() && slices.Contains(a.releasesOf(name), newest) {
			for _, f := range d.Fields {
				require.True(a.tb, f.Reserved() || covered[name+"."+f.Name], "%s.%s has no Go field or accessor", name, f.Name)
			}
		}
	}
}

func (a *api) addFact(r *model.Release, f plan.Fact) {
	line(&a.unit(r).facts, "out[%d] = (uint64_t)(%s);", len(a.plan.Facts), f.C)
	a.plan.Facts = append(a.plan.Facts, f)
}

func constants(r *model.Release) []model.Constant {
	all := append([]model.Constant{}, r.Constants...)
	for _, d := range r.Types {
		all = append(all, d.Values...)
	}
	return all
}

func (a *api) findConstant(name string) (*model.Release, model.Constant) {
	if a.constants == nil {
		a.constants = map[*model.Release]map[string]model.Constant{}
		for _, r := range a.history {
			a.constants[r] = map[string]model.Constant{}
			for _, c := range constants(r) {
				a.constants[r][c.Name] = c
			}
		}
	}
	r := a.witness(a.history, func(r *model.Release) string { return string(a.constants[r][name].Value) })
	require.NotNil(a.tb, r, "no release has the constant %s", name)
	return r, a.constants[r][name]
}

// releasesOf returns the releases in which a type has one layout: Name@12.9 from then until its next, and Name before any.
func (a *api) releasesOf(name string) []*model.Release {
	start := func(name string) (string, model.Version) {
		plain, rest, _ := strings.Cut(name, "@")
		plain, _, _ = strings.Cut(plain, ".")
		version, _ := model.ParseVersion(variantPattern.FindString(rest))
		return plain, version
	}
	plain, from := start(name)
	releases := slices.Clone(a.history)
	for _, e := range a.ledger {
		if strings.HasPrefix(e.c, plain+"@") {
			_, next := start(e.c)
			releases = slices.DeleteFunc(releases, func(r *model.Release) bool { return r.Version < from || next > from && r.Version >= next })
		}
	}
	return releases
}

var variantPattern = regexp.MustCompile(`@?\d+\.\d+`)

// resolve returns a type, which may be one that is defined in place, as Parent.field, and how C can spell it.
func resolve(r *model.Release, name string) (*model.Decl, string) {
	root, path, nested := strings.Cut(variantPattern.ReplaceAllString(name, ""), ".")
	d := declared(r, root)
	if d == nil {
		return nil, ""
	}
	if d.Tag == root {
		root = strings.Replace(string(d.Kind), string(model.Opaque), "struct", 1) + " " + root
	}
	if nested {
		if slices.ContainsFunc(d.Fields, func(f model.Field) bool { return f.Name == path && f.Type.IsArray() }) {
			return declared(r, d.Name+"."+path), fmt.Sprintf("__typeof__(((%s *)0)->%s[0])", root, path)
		}
		return declared(r, d.Name+"."+path), fmt.Sprintf("__typeof__(((%s *)0)->%s)", root, path)
	}
	return d, root
}

func (a *api) addType(e entry) {
	releases := a.releasesOf(e.c)
	if strings.HasPrefix(e.declaration, "type =") { // an alias keeps the meaning that it had first
		has := func(r *model.Release) bool { return declared(r, e.c) != nil }
		var oldest *model.Release
		for _, r := range a.history {
			if has(r) {
				oldest = r
			}
		}
		releases = slices.DeleteFunc(releases, func(r *model.Release) bool { return !has(r) || declared(r, e.c).Name != declared(oldest, e.c).Name })
	}
	r := a.witness(releases, func(r *model.Release) string {
		if d, _ := resolve(r, e.c); d != nil {
			return fmt.Sprint(d.Size, d.Align, d.Init)
		}
		return ""
	})
	require.NotNil(a.tb, r, "no release has the type %s", e.c)
	d, c := resolve(r, e.c)
	if d.Kind != model.Opaque {
		a.addFact(r, plan.Fact{Kind: plan.Size, Go: e.goName, C: "sizeof(" + c + ")"})
		a.addFact(r, plan.Fact{Kind: plan.Align, Go: e.goName, C: "_Alignof(" + c + ")"})
	}
	if d.Init != nil && a.hasHeader(r) && slices.ContainsFunc(a.ledger, func(c entry) bool { return c.goName == "New"+e.goName }) {
		value := d.Init.Macro
		if len(d.Init.Values) == 1 && d.Init.Values[0].Name != "version" { // it has a macro, and no member for it
			value = "{0}"
		} else if len(d.Init.Values) == 1 { // the macro is that field's value
			value = "{." + d.Init.Values[0].Name + " = " + value + "}"
		}
		a.addFact(r, plan.Fact{Kind: plan.Initial, Go: "New" + e.goName, C: "({ static const " + c + " v = " + value + "; checksum(&v, sizeof v); })"})
	}
}

// addMember finds a member by a name that may be spelled as Go does, and returns C's spelling.
func (a *api) addMember(goType, goMember, cType, name string) string {
	fold := func(s string) string { return strings.ToLower(strings.ReplaceAll(s, "_", "")) }
	find := func(r *model.Release) (_ model.Field, record string) {
		if d, c := resolve(r, cType); d != nil {
			if i := slices.IndexFunc(d.Fields, func(f model.Field) bool { return fold(f.Name) == fold(name) }); i >= 0 {
				return d.Fields[i], c
			}
		}
		return model.Field{}, ""
	}
	r := a.witness(a.releasesOf(cType), func(r *model.Release) string {
		if f, c := find(r); c != "" {
			return fmt.Sprint(f.Offset, f.Size)
		}
		return ""
	})
	require.NotNil(a.tb, r, "%s.%s matches no member of %s", goType, goMember, cType)
	f, c := find(r)
	a.addFact(r, plan.Fact{Kind: plan.Offset, Go: goType, Member: goMember, C: fmt.Sprintf("offsetof(%s, %s)", c, f.Name)})
	if !a.differs(r, f.Type) { // no function that takes it can be called
		a.addFact(r, plan.Fact{Kind: plan.Size, Go: goType, Member: goMember, C: fmt.Sprintf("sizeof(((%s *)0)->%s)", c, f.Name)})
	}
	return f.Name
}
