package header

import (
	"maps"
	"slices"
)

// omits reports whether the description leaves a name out, and remembers that it did.
func (r *reader) omits(name string) bool {
	if !r.files.library.Omits(name) {
		return false
	}
	r.omitted[name] = true
	return true
}

// listLeftOut records what a user's left_out has matched, so that a misspelled entry shows without the header. That includes
// what looks like a function and is hidden from C, or is inline.
func (r *reader) listLeftOut() {
	if !r.files.library.IsUsers() {
		return
	}
	seen := map[string]bool{}
	for _, f := range r.release.Functions {
		for _, name := range f.Macros {
			seen[name] = true // its function is bound
		}
	}
	for _, t := range r.files.order {
		var previous []byte
		for l := range lex(t.bytes) {
			if l.is("(") && !t.standIn && !seen[string(previous)] {
				seen[string(previous)] = true
				r.omits(string(previous))
			}
			previous = l.text
		}
	}
	r.release.LeftOut = slices.AppendSeq([]string{}, maps.Keys(r.omitted))
	slices.Sort(r.release.LeftOut)
}
