package diff

import (
	"fmt"
	"slices"
	"strings"

	"github.com/cudagen/cudagen/internal/model"
)

func names(d *model.Decl) []string { return append([]string{d.Name}, d.Aliases...) }

// pairTypes finds what each old type became. The keys go from the surest to the least sure, since a plain name can
// move from one revision to the next, a tag can change, and an enum with no tag can be renamed.
func (c *comparison) pairTypes() {
	c.successor = map[*model.Decl]*model.Decl{}
	taken := map[*model.Decl]bool{}
	for _, keys := range []func(*model.Decl) []string{
		func(d *model.Decl) []string {
			return slices.DeleteFunc(names(d), func(name string) bool { base, _ := model.SplitRevision(name); return base == name })
		},
		func(d *model.Decl) []string { return strings.Fields(d.Tag) },
		names,
		func(d *model.Decl) []string {
			if len(d.Values) == 0 {
				return nil
			}
			return []string{d.Values[0].Name}
		},
	} {
		index := map[string]*model.Decl{}
		for i := range c.after.Types {
			for _, key := range keys(&c.after.Types[i]) {
				index[key] = &c.after.Types[i]
			}
		}
		for i := range c.before.Types {
			was := &c.before.Types[i]
			for _, key := range keys(was) {
				if now := index[key]; now != nil && !taken[now] && c.successor[was] == nil {
					c.successor[was], taken[now] = now, true
				}
			}
		}
	}
}

// typeFacts describes d under one of its names.
func typeFacts(name string, d *model.Decl) *Facts {
	f := &Facts{Kind: d.Kind, Type: d.Target, Size: d.Size, Align: d.Align}
	f.Aliases = slices.DeleteFunc(names(d), func(other string) bool { return other == name })
	if !strings.Contains(d.Tag, ".") { // the parser's name for a type that has no tag
		f.Tag = d.Tag
	}
	if d.Kind == model.Callback {
		f.Prototype = d.Prototype("(*" + name + ")")
	}
	return f
}

func (c *comparison) types() {
	survives := map[*model.Decl]bool{}
	for was, now := range c.successor {
		survives[now] = true
		c.decl(was, now)
	}
	// The aliases of a type that comes or goes as a whole are among its facts, and no changes of their own.
	for name, was := range c.before.types {
		switch now := c.after.types[name]; {
		case now == nil && (name == was.Name || c.successor[was] != nil || c.after.types[was.Name] != nil):
			change := Change{Kind: Type, Change: Removed, Name: name, Breaking: true, Old: typeFacts(name, was)}
			if successor := c.successor[was]; successor != nil {
				change.C = "The type is now called " + successor.Name + "."
			}
			c.add(change)
		case now != nil && now != c.successor[was]:
			c.add(Change{
				Kind: Type, Change: Repointed, Name: name, Breaking: true, Old: typeFacts(name, was), New: typeFacts(name, now),
				C: "The name now means another type.",
			})
		}
	}
	for name, now := range c.after.types {
		if c.before.types[name] == nil && (name == now.Name || survives[now] || c.before.types[now.Name] != nil) {
			change := Change{Kind: Type, Change: Added, Name: name, New: typeFacts(name, now)}
			if survives[now] {
				change.C = "A new name for an existing type."
			}
			c.add(change)
		}
	}
}

func (c *comparison) decl(was, now *model.Decl) {
	name := now.Name
	if slices.Contains(names(now), was.Name) {
		name = was.Name
	}
	change := Change{Kind: Type, Change: Changed, Name: name, Breaking: true, Old: typeFacts(name, was), New: typeFacts(name, now)}
	v := max(c.compareTypes(was.Target, now.Target), c.signature(was.Signature, now.Signature))
	switch {
	case was.Kind == model.Opaque && now.IsRecord():
		change.Breaking, change.C = false, "It was incomplete and is now defined."
	case was.Kind != now.Kind:
		change.C = fmt.Sprintf("Its kind went from %s to %s.", was.Kind, now.Kind)
	case was.Size != now.Size || was.Align != now.Align:
		change.C = "Code built with one header disagrees with the other about its size or alignment."
	case v > respelled: // const counts too: a callback must match its type exactly
		change.C = "Its definition differs."
	case change.Old.Tag != change.New.Tag && change.Old.Tag != "":
		change.C = "Only code that spells its tag is affected."
	case v == respelled || change.Old.Tag != change.New.Tag:
		change.Breaking, change.C = false, respelled.reason()
	}
	if change.C != "" {
		c.add(change)
	}
	if was.IsRecord() && now.IsRecord() {
		c.fields(name, was, now)
	}
}

func fieldFacts(f model.Field) *Facts {
	return &Facts{Type: f.Type, Offset: &f.Offset, Size: f.Size, Bits: f.Bits, Shift: f.Shift}
}

func (c *comparison) fields(record string, before, after *model.Decl) {
	const reserved = "The bytes are reserved."
	unmatched := map[string]model.Field{}
	for _, f := range after.Fields {
		unmatched[f.Name] = f
	}
	for _, was := range before.Fields {
		now, kept := unmatched[was.Name]
		delete(unmatched, was.Name)
		change := Change{Kind: Field, Change: Changed, Name: record + "." + was.Name, Old: fieldFacts(was), New: fieldFacts(now)}
		if !kept {
			change.Change, change.New = Removed, nil
		}
		switch v := c.compareTypes(was.Type, now.Type); {
		case !kept || v > respelled || was.Offset != now.Offset || was.Bits != now.Bits || was.Shift != now.Shift:
			change.Breaking = !was.Reserved()
			if was.Reserved() {
				change.C = reserved
			}
		case was.Size != now.Size:
			change.C = "It stays in place; the change in its type's size is listed by itself."
		case v == respelled:
			change.C = v.reason()
		default:
			continue
		}
		c.add(change)
	}
	for _, now := range unmatched {
		change := Change{Kind: Field, Change: Added, Name: record + "." + now.Name, New: fieldFacts(now)}
		if now.Reserved() {
			change.C = reserved
		}
		c.add(change)
	}
}
