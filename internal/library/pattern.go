package library

import (
	"fmt"
	"regexp"
	"strings"
)

// maxPattern keeps matching quick, whatever the number of declarations.
const maxPattern = 2000

// Pattern is a regular expression that has to match a whole name. The zero Pattern matches every name.
type Pattern struct{ whole *regexp.Regexp }

// UnmarshalText compiles a pattern.
func (p *Pattern) UnmarshalText(text []byte) (err error) {
	if len(text) > maxPattern {
		return fmt.Errorf("the pattern is longer than the limit of %d bytes; split it", maxPattern)
	}
	if _, err = regexp.Compile(string(text)); err == nil { // by itself, so that a stray parenthesis cannot undo the anchors
		p.whole, err = regexp.Compile("^(?:" + string(text) + ")$")
	}
	if err != nil {
		return fmt.Errorf("%q is not a regular expression (%q); write .* for any text, and \\* for a star", text, strings.TrimPrefix(err.Error(), "error parsing regexp: "))
	}
	return nil
}

// IsZero reports whether no pattern was given.
func (p Pattern) IsZero() bool { return p.whole == nil }

// Match reports whether the pattern matches all of name.
func (p Pattern) Match(name string) bool { return p.whole == nil || p.whole.MatchString(name) }

// Expand returns a template with each ${N} replaced by that group of a name that matches.
func (p Pattern) Expand(template, name string) string {
	return p.whole.ReplaceAllString(name, template)
}

func (p Pattern) String() string {
	if p.whole == nil {
		return ".*"
	}
	return strings.TrimSuffix(strings.TrimPrefix(p.whole.String(), "^(?:"), ")$")
}

var plainNames = regexp.MustCompile(`^\w+(\|\w+)+$`)

// Alternatives returns a pattern for each name of a plain list such as a|b, and else p itself.
func (p Pattern) Alternatives() (all []Pattern) {
	if !plainNames.MatchString(p.String()) {
		return []Pattern{p}
	}
	for name := range strings.SplitSeq(p.String(), "|") {
		all = append(all, Pattern{regexp.MustCompile("^(?:" + name + ")$")})
	}
	return all
}

func (p Pattern) groups() int {
	if p.whole == nil {
		return 0
	}
	return p.whole.NumSubexp()
}
