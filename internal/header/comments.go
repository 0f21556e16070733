package header

import (
	"bytes"
	"regexp"
	"slices"
	"sort"
	"strings"
)

// comment is a documentation comment, with the lines that it spans.
type comment struct {
	first, last int
	text        string
}

// comments indexes the documentation of one file by line. The parser hands a comment to the token after it, which for a
// trailing comment is the wrong declaration.
type comments struct {
	leading  []comment
	trailing map[int]string
	groups   []comment // text is the group that holds from there on
	open     []string  // for each brace that is not closed yet, the group inside it
}

var (
	groupPattern  = regexp.MustCompile(`[\\@](defgroup|addtogroup|ingroup)[ \t]+([A-Za-z_]\w*)|[\\@]([{}])(?:[ \t]*//.*)?`)
	returnPattern = regexp.MustCompile(`(?s)[\\@]returns?\b(.*?)(?:[\\@](?:note|sa|see)|$)`)
	codePattern   = regexp.MustCompile(`\b[A-Z]+_ERROR_[A-Z0-9_]+\b`)
)

func indexComments(text []byte) *comments {
	index := &comments{trailing: map[int]string{}}
	for l := range lex(text) {
		body, ok := bytes.CutPrefix(l.text, []byte("/*"))
		if !ok {
			continue
		}
		body = bytes.TrimSuffix(body, []byte("*/"))
		c := comment{first: l.line, last: l.line + bytes.Count(body, []byte("\n"))}
		switch {
		case bytes.HasPrefix(body, []byte("*<")):
			index.trailing[c.first] = undecorate(body[2:])
		case bytes.HasPrefix(body, []byte("*")):
			c.text = undecorate(body[1:])
			if !index.followGroups(c) {
				index.leading = append(index.leading, c)
			}
		}
	}
	return index
}

// followGroups notes the group that holds after a comment, and reports whether the comment is a group's own.
// Groups nest between @{ and @}. One without braces lasts until the next.
func (c *comments) followGroups(in comment) (ofGroup bool) {
	if !strings.Contains(in.text, "group") && !strings.ContainsAny(in.text, "{}") {
		return false
	}
	group := c.group(in.first + 1)
	for _, m := range groupPattern.FindAllStringSubmatch(in.text, -1) {
		switch command, name, brace := m[1], m[2], m[3]; {
		case brace == "{":
			c.open = append(c.open, group)
		case brace == "}":
			if c.open, group = c.open[:max(len(c.open)-1, 0)], ""; len(c.open) > 0 {
				group = c.open[len(c.open)-1]
			}
		case command != "ingroup":
			group, ofGroup = name, true
		case !ofGroup: // beside a group's definition, it names the parent
			group = name
		}
		c.groups = append(c.groups, comment{in.first, in.last, group})
	}
	return ofGroup || strings.HasPrefix(in.text, "@}")
}

func undecorate(body []byte) string {
	var out strings.Builder
	for line := range bytes.Lines(body) {
		out.Write(bytes.TrimSpace(bytes.TrimPrefix(bytes.TrimSpace(line), []byte("*"))))
		out.WriteByte('\n')
	}
	return strings.TrimSpace(out.String())
}

// before returns the index of the first comment that does not end before line.
func before(list []comment, line int) int {
	return sort.Search(len(list), func(i int) bool { return list[i].last >= line })
}

// between returns the last leading comment that lies after one line and before another.
func (c *comments) between(after, line int) string {
	if i := before(c.leading, line) - 1; i >= 0 && c.leading[i].first > after {
		return c.leading[i].text
	}
	return ""
}

// member returns the comment of the field, enumerator or macro on a line.
func (c *comments) member(line int) string {
	if text, ok := c.trailing[line]; ok {
		return text
	}
	if i := before(c.leading, line) - 1; i >= 0 && c.leading[i].last == line-1 {
		return c.leading[i].text
	}
	return ""
}

func (c *comments) group(line int) string {
	if i := before(c.groups, line) - 1; i >= 0 {
		return c.groups[i].text
	}
	return ""
}

// documentedErrors returns the result codes under \return in a function's comment.
func documentedErrors(doc string) (codes []string) {
	at := strings.LastIndex(doc, "\n\\return")
	if at < 0 {
		return nil
	}
	if m := returnPattern.FindStringSubmatch(doc[at:]); m != nil {
		codes = codePattern.FindAllString(m[1], -1)
	}
	slices.Sort(codes)
	return slices.Compact(codes)
}
