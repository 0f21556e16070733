package header

import (
	"bytes"
	"iter"
)

// lexeme is a comment, a newline, a literal, a word or one other character.
// That is all that the limits and the documentation need to know of C; cc does the parsing.
type lexeme struct {
	text         []byte
	offset, line int
}

func (l lexeme) is(text string) bool { return string(l.text) == text }

func (l lexeme) isComment() bool { return len(l.text) > 1 && l.text[0] == '/' }

func lex(text []byte) iter.Seq[lexeme] {
	return func(yield func(lexeme) bool) {
		for at, line := 0, 1; at < len(text); {
			rest := text[at:]
			n := lexemeLength(rest)
			blank := rest[0] == ' ' || rest[0] == '\t' || rest[0] == '\\' && n == 2
			if !blank && !yield(lexeme{rest[:n], at, line}) {
				return
			}
			at, line = at+n, line+bytes.Count(rest[:n], []byte("\n"))
		}
	}
}

func lexemeLength(text []byte) int {
	n := 1
	switch first := text[0]; {
	case bytes.HasPrefix(text, []byte("\\\n")):
		return 2
	case bytes.HasPrefix(text, []byte("/*")):
		if end := bytes.Index(text[2:], []byte("*/")); end >= 0 {
			return end + 4
		}
		return len(text)
	case bytes.HasPrefix(text, []byte("//")):
		for n < len(text) && (text[n] != '\n' || text[n-1] == '\\') {
			n++
		}
	case first == '"' || first == '\'':
		for ; n < len(text) && text[n] != '\n'; n++ {
			switch text[n] {
			case first:
				return n + 1
			case '\\':
				n++
			}
		}
	case isWordByte(first):
		for n < len(text) && isWordByte(text[n]) {
			n++
		}
	case first == ' ':
		for n < len(text) && text[n] == ' ' {
			n++
		}
	}
	return min(n, len(text))
}

func isWordByte(c byte) bool {
	return c == '_' || c >= 0x80 || '0' <= c && c <= '9' || 'a' <= c|0x20 && c|0x20 <= 'z'
}
