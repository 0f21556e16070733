package bind

import (
	"fmt"
	"regexp"
	"slices"

	"github.com/cudagen/cudagen/internal/library"
	"github.com/cudagen/cudagen/internal/model"
)

// checkPatterns finds the patterns of a user's description that match nothing, and so do not do what they say.
func (b *binder) checkPatterns() {
	l := &b.Library
	if !l.IsUsers() {
		return
	}
	var symbols, handles []string
	for _, f := range b.history.Functions {
		symbols = append(symbols, f.Symbol)
	}
	for _, t := range b.history.Types {
		if t.Kind == model.Handle {
			handles = append(append(handles, t.Name), t.Aliases...)
		}
	}
	names, complete := slices.Clip(symbols), true
	for _, r := range b.history.Releases {
		names, complete = append(names, r.LeftOut...), complete && r.LeftOut != nil
	}
	for i, entry := range l.LeftOut {
		for _, p := range entry.Name.Alternatives() {
			if slices.ContainsFunc(names, p.Match) {
				continue
			}
			// A spec that does not list what it left out may have had the name, unless that is a slip for one that it has.
			where := l.Source.WhereItem("library", "left_out", i)
			if meant := b.nearly(p); meant != "" {
				b.errs = append(b.errs, fmt.Errorf("%s: left_out: %v matches nothing in any release; for the function %s, write that", where, p, meant))
			} else if complete {
				b.errs = append(b.errs, fmt.Errorf("%s: left_out: %v matches no function, typedef or macro in any release; correct it or remove it, or import the specs again if it is newer than they are", where, p))
			}
		}
	}
	unmatched := func(key string, p library.Pattern, names []string, kind string) {
		if !slices.ContainsFunc(names, p.Match) {
			b.Warnings = append(b.Warnings, l.Fault(key, "%v matches no %s in any release; correct it, and import any specs again", p, kind).Error())
		}
	}
	for _, p := range l.Handles {
		unmatched("handles", p, handles, "typedef of a pointer")
	}
	for _, g := range l.Groups {
		unmatched("groups", g.Func, symbols, "function")
	}
}

// nearly returns a symbol that a pattern would match but for its case, or whose macro it matches.
func (b *binder) nearly(p library.Pattern) string {
	folded := regexp.MustCompile("^(?i:" + p.String() + ")$") // it has compiled before
	for _, f := range b.history.Functions {
		if folded.MatchString(f.Symbol) || slices.ContainsFunc(f.Macros, folded.MatchString) {
			return f.Symbol
		}
	}
	return ""
}
