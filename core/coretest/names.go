package coretest

import (
	"regexp"
	"strings"

	"github.com/ianlancetaylor/demangle"
)

// namesOf returns the names that a kernel answers to, squeezed, from the most exact.
func namesOf(symbol string) []string {
	names := []string{symbol}
	for _, options := range [][]demangle.Option{{demangle.NoParams}, {demangle.NoParams, demangle.NoTemplateParams}} {
		if name, err := demangle.ToString(symbol, options...); err == nil {
			names = append(names, squeeze(name))
		}
	}
	return names
}

// squeeze drops what C++ lets people spell in several ways, or not at all.
var squeeze = strings.NewReplacer("(anonymous namespace)::", "", " ", "").Replace

var mangled = regexp.MustCompile(`\b_Z\w+`)

// withSourceNames gives each C++ symbol in a text the name by which StandIn knows it.
func withSourceNames(text string) string {
	return mangled.ReplaceAllStringFunc(text, func(symbol string) string {
		if names := namesOf(symbol); len(names) > 1 {
			return names[1] + " (" + symbol + ")"
		}
		return symbol
	})
}
