package mirror

import (
	"fmt"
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
			a.addFact(a.releaseOfConstant(e.c), plan.Fact{Kind: plan.Constant, Go: e.goName, C: e.c})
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
	newest := a.releases[0]
	for _, c := range constants(newest) {
		require.True(a.tb, covered[c.Name], "%s has no Go constant", c.Name)
	}
	for _, name := range cTypes {
		if d, _ := resolve(newest, name); d != nil && d.IsRecord() {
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

func (a *api) releaseOfConstant(name string) *model.Release {
	for _, r := range a.releases {
		for _, c := range constants(r) {
			if c.Name == name {
				return r
			}
		}
	}
	a.tb.Fatalf("no release has the constant %s", name)
	return nil
}

// resolve returns a type, which may be one that is defined in place, as Parent.field, and how C can spell it.
func resolve(r *model.Release, name string) (*model.Decl, string) {
	root, path, nested := strings.Cut(name, ".")
	d := declared(r, root)
	if d == nil {
		return nil, ""
	}
	if d.Tag == root {
		root = strings.Replace(string(d.Kind), string(model.Opaque), "struct", 1) + " " + root
	}
	if nested {
		return declared(r, d.Name+"."+path), fmt.Sprintf("__typeof__(((%s *)0)->%s)", root, path)
	}
	return d, root
}

func (a *api) addType(e entry) {
	for _, r := range a.releases {
		if d, c := resolve(r, e.c); d != nil {
			if d.Kind != model.Opaque {
				a.addFact(r, plan.Fact{Kind: plan.Size, Go: e.goName, C: "sizeof(" + c + ")"})
				a.addFact(r, plan.Fact{Kind: plan.Align, Go: e.goName, C: "_Alignof(" + c + ")"})
			}
			return
		}
	}
	a.tb.Fatalf("no release has the type %s", e.c)
}

// addMember finds a member by a name that may be spelled as Go does, and returns C's spelling.
func (a *api) addMember(goType, goMember, cType, name string) string {
	fold := func(s string) string { return strings.ToLower(strings.ReplaceAll(s, "_", "")) }
	for _, r := range a.releases {
		d, c := resolve(r, cType)
		if d == nil {
			continue
		}
		for _, f := range d.Fields {
			if fold(f.Name) == fold(name) {
				a.addFact(r, plan.Fact{Kind: plan.Offset, Go: goType, Member: goMember, C: fmt.Sprintf("offsetof(%s, %s)", c, f.Name)})
				a.addFact(r, plan.Fact{Kind: plan.Size, Go: goType, Member: goMember, C: fmt.Sprintf("sizeof(((%s *)0)->%s)", c, f.Name)})
				return f.Name
			}
		}
	}
	a.tb.Fatalf("%s.%s matches no member of %s", goType, goMember, cType)
	return ""
}
