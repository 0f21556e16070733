package header

import (
	"fmt"
	"slices"
	"strings"

	"modernc.org/cc/v4"

	"github.com/cudagen/cudagen/internal/model"
)

// initialized returns the struct that a macro fills in, or nil.
func (r *reader) initialized(macro string) *model.Decl {
	for _, given := range r.files.library.Initializers {
		if !given.Macro.Match(macro) {
			continue
		}
		e := r.typedefs[given.Macro.Expand(given.Type, macro)]
		if i := slices.IndexFunc(r.release.Types, func(d model.Decl) bool { return e != nil && d.Name == e.name && d.Kind == model.Struct }); i >= 0 {
			return &r.release.Types[i]
		}
	}
	return nil
}

// initializers gives each stamped struct the values of its macro, as `T v = MACRO` would for a list in braces, and
// `T v = {MACRO}` for a number. cc evaluates only macros, so each item of a list is made one, for a second parse.
func (r *reader) initializers() error {
	item := func(macro string, i int) string { return fmt.Sprintf("__cudagen_%s_%d", macro, i) }
	var defines strings.Builder
	items := map[string][]string{}
	for _, m := range r.stamps {
		name := m.Name.SrcStr()
		for i, text := range listItems(m.ReplacementList()) {
			fmt.Fprintf(&defines, "#define %s (%s)\n", item(name, i), text)
			items[name] = append(items[name], item(name, i))
		}
	}
	ast := r.ast
	if defines.Len() > 0 {
		var err error
		if ast, err = r.files.translate(defines.String()); err != nil {
			return err
		}
	}
	for _, m := range r.stamps {
		name := m.Name.SrcStr()
		d, values := r.initialized(name), items[name]
		if values == nil {
			values = []string{name}
		}
		d.Init = &model.Initializer{Macro: name}
		for i, macro := range values {
			value := number(ast.Macros[macro].Value())
			if i >= len(d.Fields) || value == "" || d.Fields[i].Type.IsArray() {
				file, _ := userFile(m.Position())
				return r.files.library.Blame(fmt.Errorf("%s:%d: item %d of %s is not a number for a field of %s", r.files.display(file), m.Position().Line, i+1, name, d.Name), "initializers")
			}
			if value != "0" {
				d.Init.Values = append(d.Init.Values, model.Constant{Name: d.Fields[i].Name, Value: value})
			}
		}
	}
	return nil
}

// listItems returns the text of each item of a list in braces, and nothing for any other tokens.
func listItems(tokens []cc.Token) (items []string) {
	var text string
	depth := 0
	for _, token := range tokens {
		switch s := strings.TrimSpace(token.SrcStr()); {
		case s == "":
		case depth == 0 && s != "{":
			return nil
		case depth == 0:
			depth++
		case depth == 1 && (s == "," || s == "}"):
			if text != "" {
				items, text = append(items, text), ""
			}
		default:
			depth += strings.Count("({", s) - strings.Count(")}", s)
			text += s + " "
		}
	}
	return items
}
