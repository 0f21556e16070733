package diff

import (
	"bytes"
	"fmt"
	"slices"
	"strings"

	"github.com/cudagen/cudagen/internal/bind"
	"github.com/cudagen/cudagen/internal/library"
	"github.com/cudagen/cudagen/internal/model"
)

// ExplainForGo says in each change what happens to a caller of the bindings that are generated from the built-in
// releases and the two that were compared.
func (r *Report) ExplainForGo(l *library.Library, before, after *model.Release) error {
	r.product = l.Product
	known, err := l.Releases()
	if err != nil {
		return err
	}
	var extra []*model.Release
	for _, release := range []*model.Release{before, after} {
		same := func(k *model.Release) bool {
			return k.Version == release.Version && bytes.Equal(model.Encode(k), model.Encode(release))
		}
		if !slices.ContainsFunc(known, same) {
			known, extra = append(known, release), append(extra, release)
		}
	}
	slices.SortStableFunc(extra, func(a, b *model.Release) int { return int(a.Version - b.Version) })
	bindings, err := bind.Builtin(l, extra...)
	if err != nil {
		return err
	}
	g := newGoCaller(r, bindings)
	for i, c := range r.Changes {
		switch c.Kind {
		case Function, Alias:
			r.Changes[i].Go = g.function(c)
		case Type:
			r.Changes[i].Go = g.typ(c)
		case Field:
			r.Changes[i].Go = g.field(c)
		case Constant:
			r.Changes[i].Go = g.constant(c)
		}
	}
	return nil
}

// goCaller holds the bindings by C name.
type goCaller struct {
	*Report
	bindings *bind.Package
	funcs    map[string][]*bind.Func
	types    map[string][]*bind.Type
	consts   map[string]*bind.Const
}

func newGoCaller(r *Report, bindings *bind.Package) *goCaller {
	g := &goCaller{r, bindings, map[string][]*bind.Func{}, map[string][]*bind.Type{}, map[string]*bind.Const{}}
	for _, f := range bindings.Funcs {
		known := g.funcs[f.C.Symbol]
		switch i := slices.IndexFunc(known, func(k *bind.Func) bool { return k.C == f.C }); {
		case f.Forward != nil:
		case i < 0:
			g.funcs[f.C.Symbol] = append(known, f)
		case known[i].Raw: // the reviewed function is the one to name
			known[i] = f
		}
	}
	for _, t := range bindings.Types {
		for _, name := range names(&t.C.Decl) {
			g.types[name] = append(g.types[name], t)
		}
	}
	for _, c := range bindings.Consts {
		g.consts[c.C.Name] = c
	}
	return g
}

// ends returns the candidates that the old and the new release declare. Two releases may have one version, and then the
// old one's came first.
func ends[T any](r *Report, candidates []*T, in func(*T) model.Presence) (was, now *T) {
	for _, candidate := range candidates {
		if was == nil && slices.Contains(in(candidate), r.Old) {
			was = candidate
		}
		if slices.Contains(in(candidate), r.New) {
			now = candidate
		}
	}
	return was, now
}

func (g *goCaller) name(parts ...string) string { return g.API + "." + strings.Join(parts, ".") }

func (g *goCaller) function(c Change) string {
	var was, now *bind.Func
	in := func(f *bind.Func) model.Presence { return f.C.In }
	if c.Old != nil {
		if was, _ = ends(g.Report, g.funcs[c.Old.Symbol], in); was == nil {
			return g.leftOut(c.Old.Symbol)
		}
	}
	if c.New != nil {
		if _, now = ends(g.Report, g.funcs[c.New.Symbol], in); now == nil {
			return g.leftOut(c.New.Symbol)
		}
	}
	switch {
	case c.Kind == Alias && now == nil:
		return g.stays(0, was.Name)
	case c.Kind == Alias:
		return g.stays(0, now.Name)
	case c.Change == Added && now.Raw:
		return g.name(now.Name) + " calls it with C-shaped parameters until it is reviewed." + g.guard(now)
	case c.Change == Added:
		return g.name(now.Name) + " calls it." + g.guard(now)
	case c.Change == Removed && was.LeftIn == 0:
		return g.stays(0, was.Name) + g.guard(was)
	case c.Change == Removed:
		return g.stays(was.LeftIn, was.Name)
	case c.Change == Repointed:
		return fmt.Sprintf("%s still calls %s; %s calls %s.", g.name(was.Name), was.C.Symbol, g.name(now.Name), now.C.Symbol)
	case c.Change == Changed && was != now:
		return fmt.Sprintf("%s has the old signature and %s the new one; each refuses the releases of the other.", g.name(was.Name), g.name(now.Name))
	case c.Change == Changed:
		return g.name(now.Name) + " keeps its signature, since the arguments are passed as before."
	case now.C.Deprecated || now.LeftIn != 0:
		return g.name(now.Name) + " stays, marked Deprecated."
	}
	return g.stays(0, now.Name)
}

func (g *goCaller) guard(f *bind.Func) string {
	return fmt.Sprintf(" It returns a VersionError before %s %v.", g.product, f.C.Since)
}

func (g *goCaller) leftOut(symbol string) string {
	for _, err := range g.bindings.LeftOut {
		if _, reason, found := strings.Cut(" "+err.Error(), " "+symbol+" cannot be bound: "); found {
			return fmt.Sprintf("%s is not bound: %s.", symbol, reason)
		}
	}
	return symbol + " is not bound."
}

// stays describes what a release dropped. It is deprecated only if the newest release lacks it too.
func (g *goCaller) stays(leftIn model.Version, name ...string) string {
	if leftIn != 0 {
		return g.name(name...) + " stays, marked Deprecated."
	}
	return g.name(name...) + " stays."
}

// arrives describes an addition that no call can guard.
func (g *goCaller) arrives(since model.Version, name ...string) string {
	if since == 0 {
		return "It is " + g.name(name...) + "."
	}
	return fmt.Sprintf("It is %s, documented as since %v; no call checks that.", g.name(name...), since)
}

const unbound = "The bindings have no declaration of their own for it."

func (g *goCaller) typeEnds(name string) (was, now *bind.Type) {
	return ends(g.Report, g.types[name], func(t *bind.Type) model.Presence { return t.C.In })
}

func (g *goCaller) typ(c Change) string {
	was, now := g.typeEnds(c.Name)
	switch {
	case c.Old != nil && was == nil, c.New != nil && now == nil:
		return unbound
	case c.Change == Added && slices.Contains(now.C.In, g.Old) && g.Old != g.New:
		return g.stays(0, now.Name)
	case c.Change == Added:
		return g.arrives(now.Since, now.Name)
	case c.Change == Removed:
		return g.stays(was.LeftIn, was.Name)
	case was != now:
		return fmt.Sprintf("%s keeps the old definition, and %s has the new one.", g.name(was.Name), g.name(now.Name))
	case c.Old.Size != c.New.Size || c.Old.Align != c.New.Align:
		return fmt.Sprintf("%s serves both releases, with the newest layout: size %d, alignment %d.", g.name(now.Name), now.C.Size, now.C.Align)
	}
	return g.stays(0, now.Name)
}

func (g *goCaller) field(c Change) string {
	dot := strings.LastIndex(c.Name, ".")
	field := c.Name[dot+1:]
	was, now := g.typeEnds(c.Name[:dot])
	if now == nil {
		return unbound
	}
	if was != nil && was != now {
		return fmt.Sprintf("%s keeps the old layout, and %s has the new one.", g.name(was.Name), g.name(now.Name))
	}
	members := slices.Clone(now.Accessors)
	for _, slot := range now.Slots {
		if !slot.Filler {
			members = append(members, slot.Member)
		}
	}
	i := slices.IndexFunc(members, func(m bind.Member) bool { return m.C.Name == field })
	switch {
	case i < 0:
		return g.name(now.Name) + " does not export it."
	case c.Change == Added:
		return g.arrives(members[i].Since, now.Name, members[i].Name)
	}
	return g.stays(members[i].LeftIn, now.Name, members[i].Name)
}

func (g *goCaller) constant(c Change) string {
	bound := g.consts[c.Name]
	switch {
	case bound == nil:
		return unbound
	case c.Change == Added:
		return g.arrives(bound.Since, bound.Name)
	case c.Change == Changed && c.Old.Value != c.New.Value:
		return fmt.Sprintf("%s has the newest value, %s, with every release.", g.name(bound.Name), bound.Value)
	}
	return g.stays(bound.LeftIn, bound.Name)
}
