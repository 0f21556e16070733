package report

import (
	"regexp"
	"strings"
	"text/template"
	"unicode"
)

var functions = template.FuncMap{"plain": plain, "prose": prose, "code": code}

// plain keeps text on its line and in its cell, and keeps it from driving a terminal.
func plain(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsPrint(r) {
			return r
		}
		return unicode.ReplacementChar
	}, text)
}

// markup matches what Markdown acts on inside a line, the starts of GitHub's bare links included.
var markup = regexp.MustCompile("[\\\\`*_\\[\\]<>|&#~$@]|://|(?i)www\\.")

// prose returns Markdown that shows as text. It is for the middle of a line or a table cell.
func prose(text string) string {
	return markup.ReplaceAllStringFunc(plain(text), func(match string) string {
		at := strings.IndexFunc(match, func(r rune) bool { return !unicode.IsLetter(r) })
		return match[:at] + `\` + match[at:]
	})
}

// code returns a Markdown code span, or prose where the text could end the span or its table cell.
func code(text string) string {
	if text == "" || strings.ContainsAny(text, "`|<\\") {
		return prose(text)
	}
	return "`" + plain(text) + "`"
}
