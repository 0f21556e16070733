package header

import (
	"bytes"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"unicode"

	"github.com/cudagen/cudagen/internal/model"
)

const expansionMessage = "macro expansion limit exceeded"

var (
	positionPattern = regexp.MustCompile(`^(.+?):(\d+):(?:\d+:)? *(.*)$`)
	// fatalPattern matches the errors after which the preprocessor drops the rest of the text.
	fatalPattern = regexp.MustCompile(expansionMessage + `|include file not found|: invalid argument\n?$`)
	// parserFrames matches the positions in its own source that cc appends to messages.
	parserFrames = regexp.MustCompile(` ?\(\w+\.go:\d+:.*$`)
	// cppLine matches linkage, C++'s keywords, qualified names, attributes, and parameters that are references or have defaults.
	cppLine = regexp.MustCompile(`^(extern\s*"C|(namespace|class|template|using|constexpr|enum class)\b)|^[^/"]*(::|\[\[|[(,][\w\s*]*\w[\s*]*(&\s*\w*\s*[,)]|=[^=;]*\)\s*;))`)
	// parserNoise matches what cc says in place of a cause.
	parserNoise = regexp.MustCompile(`TODO|internal error|\bcc\.[A-Za-z]|%!|^$`)
)

// explain turns the first of cc's messages about the file name into an error for a user.
func (f *files) explain(name, messages string) error {
	first, _, _ := strings.Cut(messages, "\n")
	first = parserFrames.ReplaceAllString(first, "")
	where, message, quote := f.display(name), first, ""
	if m := positionPattern.FindStringSubmatch(first); m != nil {
		message = m[3]
		dir, file, _ := strings.Cut(strings.ReplaceAll(m[1], `\`, "/"), "/")
		if i, err := strconv.Atoi(file); dir == macrosFile && err == nil && i < len(f.order) {
			file = f.order[i].name
		}
		if t := f.texts[file]; t != nil {
			line, _ := strconv.Atoi(m[2])
			where = fmt.Sprintf("%s:%d", f.display(file), min(line, lastLine(t.bytes)))
			quote = t.line(line)
			if t.errors[line] {
				return fmt.Errorf("%s: #error %.300s", where, printable(message))
			}
		}
	}
	lastPlace := fmt.Sprintf("%s:%d", f.display(name), lastLine(f.texts[name].bytes))
	switch {
	case strings.Contains(message, expansionMessage):
		message = fmt.Sprintf("expanding macros takes more than the limit of %d steps", maxExpansion)
	case strings.HasPrefix(first, endFile) || where == lastPlace && strings.HasSuffix(quote, "enum") ||
		strings.Contains(message, "<EOF>") || strings.Contains(message, "unexpected EOF"):
		where = lastPlace
		message = "the header is truncated: it ends inside a declaration"
	case strings.HasPrefix(message, "unexpected ") && cppLine.MatchString(quote):
		message = fmt.Sprintf("%.100q is C++, and a header is read as C; put what C lacks under #ifdef __cplusplus", quote)
	case strings.HasPrefix(message, "unexpected identifier") || strings.HasPrefix(message, "unexpected '*'"):
		message += fmt.Sprintf("; is a type or macro undefined, or a semicolon missing, at %.100q?", quote)
	case parserNoise.MatchString(message):
		message = "this is not valid C, or is an extension that cudagen cannot read"
	}
	err := fmt.Errorf("%s: %.300s", where, printable(strings.ReplaceAll(message, userDir+"/", "")))
	if strings.Contains(message, "include file not found") || strings.Contains(message, "is a type or macro undefined") {
		return f.library.Blame(err, "stand_ins")
	}
	return err
}

func (t *text) line(n int) string {
	for line := range bytes.Lines(t.bytes) {
		if n--; n == 0 {
			return string(bytes.TrimSpace(line))
		}
	}
	return ""
}

// printable keeps a header's text from steering the terminal.
func printable(message string) string {
	return strings.Map(func(r rune) rune {
		if !unicode.IsPrint(r) {
			return '?'
		}
		return r
	}, message)
}

// locate returns the place that first mentions the declaration that failed validation, or else the file main.
func (f *files) locate(main string, invalid error) string {
	if name, ok := model.Culprit(invalid); ok {
		name, _, _ = strings.Cut(name, ".")
		for _, t := range f.order {
			for l := range lex(t.bytes) {
				if l.is(name) {
					return fmt.Sprintf("%s:%d", f.display(t.name), l.line)
				}
			}
		}
	}
	return f.display(main)
}
