package header

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
)

// MaxSize is the size of the largest header that is read, and of all that it includes together.
const MaxSize = 32 << 20

// cc recurses without a bound, and Go cannot recover from a stack overflow, so text is measured before cc sees it.
const (
	maxTokens      = 1_000_000 // each inclusion counts; cuda.h and cudaTypedefs.h have about a twentieth of it
	maxLines       = 1_000_000
	maxTokenLength = 4096
	maxExpansion   = 2_000_000   // steps of the preprocessor
	maxArrayLength = 999_999_999 // what a model.Type can spell
	maxInclusions  = 1000
	maxNesting     = 200  // of brackets, of #if, and of types that refer to one another
	maxChain       = 4096 // tokens in one directive, or with no comma or semicolon between them
)

// gauge follows a stream of tokens and refuses what would make a parser recurse deeply.
type gauge struct {
	chain int   // tokens in the constructs that are still open
	outer []int // what chain was at each open bracket
}

func (g *gauge) feed(token []byte) error {
	g.chain++
	start := 0
	if len(g.outer) > 0 {
		start = g.outer[len(g.outer)-1]
	}
	switch string(token) {
	case "(", "[", "{", "<%", "<:":
		g.outer = append(g.outer, g.chain)
	case ")", "]", ":>":
		g.chain, g.outer = start, g.outer[:max(len(g.outer)-1, 0)]
	case "}", "%>": // it may end a function, which has no semicolon
		g.outer = g.outer[:max(len(g.outer)-1, 0)]
		return g.feed([]byte(";"))
	case ",", ";":
		g.chain = start
	}
	if len(g.outer) > maxNesting {
		return fmt.Errorf("brackets are nested deeper than the limit of %d", maxNesting)
	}
	if g.chain > maxChain {
		return fmt.Errorf("an expression or declarator is longer than the limit of %d tokens", maxChain)
	}
	return nil
}

// expansionGauge measures the preprocessor's output, which arrives one token to a Write.
type expansionGauge struct {
	gauge
	err error
}

func (g *expansionGauge) Write(token []byte) (int, error) {
	if len(token) > maxTokenLength {
		g.err = errLongToken
	} else if len(bytes.TrimSpace(token)) > 0 {
		g.err = g.feed(token)
	}
	return len(token), g.err
}

var (
	errLongToken  = fmt.Errorf("a name or literal is longer than the limit of %d bytes", maxTokenLength)
	errManyTokens = fmt.Errorf("the header, with all that it includes, has more than the limit of %d tokens", maxTokens)
)

// survey is what one pass over the text of a file finds.
type survey struct {
	tokens   int
	macros   []lexeme     // the names that it defines
	errors   map[int]bool // the lines of its #error directives
	ifs      []int        // the lines of the open #if directives
	unclosed int          // the line of the first macro that leaves a parenthesis open
}

// surveyText checks text against the limits, and returns the line of any error. It turns #line directives into null
// ones in place, since declarations are found by their true file and line.
func surveyText(text []byte) (s survey, line int, err error) {
	if lastLine(text) > maxLines {
		return s, maxLines + 1, fmt.Errorf("the header has more than the limit of %d lines", maxLines)
	}
	s.errors = map[int]bool{}
	var code gauge
	var directive []lexeme
	lineStart := true
	for l := range lex(text) {
		line = l.line
		s.tokens++
		switch {
		case s.tokens > maxTokens:
			err = errManyTokens
		case l.isComment():
			if l.text[1] == '*' && l.offset+len(l.text) == len(text) { // text ends in a newline
				return s, line, errors.New("the header is truncated: the comment that starts here never ends")
			}
			continue
		case len(l.text) > maxTokenLength:
			err = errLongToken
		case l.is("\n"):
			if len(directive) > 1 {
				line, err = directive[0].line, s.directive(directive[1], directive[2:])
			}
			directive = directive[:0]
		case len(directive) > maxChain:
			err = fmt.Errorf("a directive is longer than the limit of %d tokens", maxChain)
		case len(directive) > 0 || lineStart && l.is("#"):
			directive = append(directive, l)
		default:
			err = code.feed(l.text)
		}
		if err != nil {
			return s, line, err
		}
		lineStart = l.is("\n")
	}
	if len(s.ifs) > 0 {
		return s, lastLine(text), fmt.Errorf("the header is truncated: the #if on line %d has no #endif", s.ifs[len(s.ifs)-1])
	}
	if s.unclosed > 0 {
		return s, s.unclosed, errors.New("this macro leaves a parenthesis open, which is outside the limits on nesting")
	}
	return s, 0, nil
}

func lastLine(text []byte) int { return 1 + bytes.Count(bytes.TrimRight(text, "\n"), []byte("\n")) }

func (s *survey) directive(verb lexeme, rest []lexeme) error {
	switch string(verb.text) {
	case "if", "ifdef", "ifndef":
		if s.ifs = append(s.ifs, verb.line); len(s.ifs) > maxNesting {
			return fmt.Errorf("#if is nested deeper than the limit of %d", maxNesting)
		}
	case "endif":
		s.ifs = s.ifs[:max(len(s.ifs)-1, 0)]
	case "line":
		copy(verb.text, "null")
	case "error":
		s.errors[verb.line] = true
		return nil
	case "define":
		if len(rest) > 0 && isWordByte(rest[0].text[0]) {
			s.macros = append(s.macros, rest[0])
		}
	}
	var g gauge
	open := 0
	for _, l := range rest {
		if l.is("(") {
			open++
		} else if l.is(")") {
			open = max(open-1, 0)
		}
		if err := g.feed(l.text); err != nil {
			return err
		}
	}
	// Repeating a macro that leaves a parenthesis open nests an #if without bound, where no gauge can watch.
	if verb.is("define") && open > 0 {
		s.unclosed = cmp.Or(s.unclosed, verb.line)
	}
	return nil
}
