package bind

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/cudagen/cudagen/internal/model"
)

// advise words the entry that a function lacks. A pointer's type seldom proves its role: it may lead to one value or to many,
// on the host or on the device. Such a pointer gets a line of choices, which is no TOML until the reader has picked one.
func (b *binder) advise(f *Func, open []model.Param) string {
	var names, roles, doubts []string
	proven := map[string][]string{}
	for _, p := range open {
		name := fmt.Sprintf("%q", p.Name)
		names = append(names, name)
		if choices := b.choices(f.C, p); len(choices) > 1 {
			doubts = append(doubts, "<"+strings.Join(choices, " | ")+">")
		} else if role, _, _ := strings.Cut(choices[0], " "); proven[role] == nil {
			roles, proven[role] = append(roles, role), []string{name}
		} else {
			proven[role] = append(proven[role], name)
		}
	}
	subject, task := "parameter "+names[0]+" is", "add"
	if len(names) > 1 {
		subject = "parameters " + strings.Join(names, ", ") + " are"
	}
	if len(doubts) > 0 {
		task = "read its documentation, keep one choice of each <...>, join the lists of one role, and add"
	}
	lines := []string{fmt.Sprintf("%s unreviewed; %s:", subject, task), "[func." + quoteKey(f.key) + "]"}
	for _, role := range roles {
		lines = append(lines, fmt.Sprintf("%s = [%s]", role, strings.Join(proven[role], ", ")))
	}
	return strings.Join(append(lines, doubts...), "\n    ")
}

// choices returns what an entry could say about a pointer. N and COUNT are for the reader to fill in.
func (b *binder) choices(f *model.FunctionHistory, p model.Param) (choices []string) {
	add := func(format string, args ...any) {
		choices = append(choices, fmt.Sprintf(format, append([]any{p.Name}, args...)...))
	}
	pointer := b.history.Underlying(p.Type)
	if !pointer.IsPointer() { // to a function
		add("address = [%q]")
		return choices
	}
	elem := pointer.Elem()
	isText := elem == "const char" || elem.IsConst() && b.isWide(elem)
	// Text may have a length in place of a NUL, if another parameter can give it.
	mayBeLength := func(q model.Param) bool {
		if t := b.history.Underlying(q.Type); p.Name == resultKey {
			return t.IsPointer() && b.isNumber(t.Elem())
		}
		return b.isNumber(q.Type)
	}
	switch length := slices.ContainsFunc(f.Params, mayBeLength); {
	case p.Name == resultKey:
		if isText {
			add("text = [%q]")
		}
		if !isText || length {
			add("address = [%q]")
		}
		return choices
	case isText:
		if add("string = [%q]"); length {
			add("slice.%s = %q", b.countBeside(f, p))
		}
		return choices
	}

	if !p.Type.IsPointer() && b.Library.IsUsers() { // a typedef, as a handle is
		choices = append(choices, fmt.Sprintf("handles = [%q] under [library], and import again", p.Type.Base()))
	}
	if !elem.IsConst() && (elem == "char" || b.isWide(elem)) {
		add(`fill.%[1]s = %[2]q with text = [%[1]q] with capacity = N`, b.countBeside(f, p))
	}
	if b.isVoid(elem) || b.size(elem) > 0 && b.cAlign(elem) <= 8 {
		add("slice.%s = %q", b.countBeside(f, p))
	}
	if b.copyable(elem) {
		role := "out"
		if elem.IsConst() {
			role = "in"
		}
		if add("%[2]s = [%[1]q]", role); role == "out" {
			add("inout = [%q]")
		}
		if !elem.IsArray() {
			add(`%[2]s = [%[1]q] with type.%[1]s = "%[3]s[N] *"`, role, elem)
		}
	}
	if b.Library.Types[b.Library.DevicePointer] != "" { // its header has no type for those, so they look like the host's
		add("device = [%q]")
	}
	add("keep = [%q]")
	add("address = [%q]")
	return choices
}

// isNumber reports whether a value of c could be a length.
func (b *binder) isNumber(c model.Type) bool { return b.isInteger(c) && b.kind(c) == "" }

var countName = regexp.MustCompile(`(?i:count|size|len|length|bytes)$|^(?i:num|nr?$)|^n[A-Z_]`)

// countBeside returns the number that follows or precedes a parameter if it is named like a count, or else a placeholder.
// Any other, such as flags or an index, would get the length of the slice.
func (b *binder) countBeside(f *model.FunctionHistory, p model.Param) string {
	at := slices.IndexFunc(f.Params, func(q model.Param) bool { return q.Name == p.Name })
	for _, i := range []int{at + 1, at - 1} {
		if i >= 0 && i < len(f.Params) && b.isNumber(f.Params[i].Type) && countName.MatchString(f.Params[i].Name) {
			return f.Params[i].Name
		}
	}
	return "COUNT"
}
