package generate

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/cudagen/cudagen/internal/bind"
	"github.com/cudagen/cudagen/internal/model"
)

// maxAdvice is the most functions that get a line of advice each. A whole library has hundreds, which would bury the rest.
const maxAdvice = 50

// report says what the SOURCEs added to the built-in releases, and what needs a person's eye.
func report(w io.Writer, p *bind.Package, known *model.History) {
	var funcs []string
	for _, f := range p.Funcs {
		if f.Forward == nil && !slices.ContainsFunc(known.Symbol(f.C.Symbol), func(k *model.FunctionHistory) bool { return k.Variant == f.C.Variant }) {
			note := ""
			if f.C.Variant != 0 {
				note = ", with another signature"
			}
			funcs = append(funcs, fmt.Sprintf("%s (%s%s)", f.Name, f.C.Symbol, note))
		}
	}
	var types, consts, changed []string
	for _, t := range p.Types {
		if known.Type(t.C.Name) == nil && t.Macros == "" {
			types = append(types, t.Name)
		}
	}
	for _, c := range p.Consts {
		if old := known.Constant(c.C.Name); old == nil {
			consts = append(consts, c.Name)
		} else if was, is := old.ValueAt(p.Newest), c.C.ValueAt(p.Newest); was != is {
			changed = append(changed, fmt.Sprintf("%s (%s, was %s)", c.Name, is, was))
		}
	}
	section(w, "new functions", funcs)
	section(w, "new types", types)
	section(w, "new constants", consts)
	section(w, "constants with a new value", changed)
	section(w, "new revisions that took the roles of one with the same parameters", p.Inherited)
	if unreviewed := "awaiting review, and bound with C's pointers as Raw"; len(p.Unreviewed) <= maxAdvice {
		section(w, unreviewed, p.Unreviewed)
	} else {
		fmt.Fprintf(w, "%s (%d):\n  `cudagen roles` lists their pointers; a rule describes many at once\n", unreviewed, len(p.Unreviewed))
	}
	var leftOut []string
	for _, err := range p.LeftOut {
		leftOut = append(leftOut, err.Error())
	}
	section(w, "left out", leftOut)
	section(w, "warnings", p.Warnings)
}

func section(w io.Writer, title string, lines []string) {
	if len(lines) > 0 {
		fmt.Fprintf(w, "%s (%d):\n  %s\n", title, len(lines), strings.Join(lines, "\n  "))
	}
}
