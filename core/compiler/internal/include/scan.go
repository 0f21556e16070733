package include

import "strings"

// directive is a place where a text names another file.
type directive struct {
	name       string // of the file, or else the text in its place
	quoted     bool
	computed   bool // a macro gives the name
	probe      bool // __has_include, or a macro around it
	asked      bool // the probe is in a condition, and not in a macro's definition
	next       bool // the search goes on after the includer's folder
	start, end int  // what to replace: from the word include to the end of the name, or the whole probe
	macroEnd   int  // of an include that a macro names, whose operand starts at end
}

// scanner finds directives whatever the conditions around them, so it finds at least those that the compiler obeys.
// It must know comments and literals, since what it finds is rewritten.
type scanner struct {
	text  string
	at    int
	found []directive
}

func scan(text string) []directive {
	s := scanner{text: text}
	inDirective, inCondition, lineStart, previous := false, false, true, ""
	for s.blanks(); s.at < len(text); s.blanks() {
		first, start := lineStart, s.at
		lineStart = false
		switch c := s.peek(); {
		case c == '\n':
			s.at++
			inDirective, lineStart = false, true
		case first && (s.take("#") || s.take("%:")):
			s.blanks()
			inDirective, start = true, s.at
			if previous = s.word(); previous == "include" || previous == "include_next" || previous == "import" {
				d := s.operand()
				d.start, d.end, d.next = start, s.at, previous == "include_next"
				if d.computed && isWord(s.peek()) {
					d.macroEnd = s.restOfLine()
				}
				s.found = append(s.found, d)
			}
			inCondition = previous == "if" || previous == "elif"
		case c == '"' || c == '\'':
			s.literal(c)
		case isWord(c):
			word := s.word()
			if s.peek() == '"' && (word == "R" || word == "u8R" || word == "uR" || word == "UR" || word == "LR") {
				s.rawLiteral()
			} else if inDirective && previous != "define" && strings.Contains(strings.ToLower(word), "has_include") {
				s.probe(word, start, inCondition)
			}
			previous = word
		default:
			s.at++
		}
	}
	return s.found
}

func isWord(c byte) bool {
	return c == '_' || c == '$' || c >= 0x80 || c-'0' < 10 || (c|0x20)-'a' < 26
}

// peek returns the next byte, after any spliced line ends, or 0 at the end.
func (s *scanner) peek() byte {
	for s.at+1 < len(s.text) && s.text[s.at] == '\\' && s.text[s.at+1] == '\n' {
		s.at += 2
	}
	if s.at >= len(s.text) {
		return 0
	}
	return s.text[s.at]
}

func (s *scanner) take(token string) bool {
	start := s.at
	for i := range len(token) {
		if s.peek() != token[i] {
			s.at = start
			return false
		}
		s.at++
	}
	return true
}

// blanks passes spaces and comments, up to the end of the line.
func (s *scanner) blanks() {
	for {
		switch c := s.peek(); {
		case c == ' ' || c == '\t' || c == '\f' || c == '\v':
			s.at++
		case c == '/' && s.take("//"):
			s.until('\n')
		case c == '/' && s.take("/*"):
			for s.at < len(s.text) && !s.take("*/") {
				s.at++
			}
		default:
			return
		}
	}
}

// until returns what comes before a byte or the end of the line.
func (s *scanner) until(stop byte) string {
	start := s.at
	for c := s.peek(); c != stop && c != '\n' && s.at < len(s.text); c = s.peek() {
		s.at++
	}
	return s.since(start)
}

func (s *scanner) since(start int) string { return strings.ReplaceAll(s.text[start:s.at], "\\\n", "") }

// word reads an identifier, or a number with its digit separators.
func (s *scanner) word() string {
	number, start := s.peek()-'0' < 10, s.at
	for c := s.peek(); isWord(c) || number && c == '\''; c = s.peek() {
		s.at++
	}
	return s.since(start)
}

// literal passes a string or a character. One that is left open, as in prose under #if 0, ends with its line.
func (s *scanner) literal(quote byte) {
	for s.at++; s.at < len(s.text); s.at++ {
		switch s.peek() {
		case '\n', 0:
			return
		case quote:
			s.at++
			return
		case '\\':
			s.at++
		}
	}
	s.at = len(s.text)
}

func (s *scanner) rawLiteral() {
	s.at++
	closing := ")" + s.until('(') + `"`
	if n := strings.Index(s.text[s.at:], closing); n >= 0 {
		s.at += n + len(closing)
	} else {
		s.at = len(s.text)
	}
}

func (s *scanner) operand() (d directive) {
	s.blanks()
	closing := ">"
	if d.quoted = s.take(`"`); d.quoted {
		closing = `"`
	} else if !s.take("<") {
		start := s.at
		d.name, d.computed = strings.TrimSpace(s.until('\n')), true
		s.at = start
		return d
	}
	d.name = s.until(closing[0])
	d.computed = !s.take(closing)
	return d
}

// restOfLine passes the tokens of a line, and returns where the last one ends.
func (s *scanner) restOfLine() (end int) {
	for c := s.peek(); c != '\n' && s.at < len(s.text); c = s.peek() {
		if c == '"' {
			s.literal(c)
		} else {
			s.at++
		}
		end = s.at
		s.blanks()
	}
	return end
}

func (s *scanner) probe(word string, start int, asked bool) {
	if s.blanks(); !s.take("(") {
		return
	}
	d := s.operand()
	s.blanks()
	d.computed = d.computed || !s.take(")")
	d.probe, d.asked, d.next, d.start, d.end = true, asked, strings.HasSuffix(word, "_next"), start, s.at
	s.found = append(s.found, d)
}
