package library

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/pelletier/go-toml/v2"
	"github.com/pelletier/go-toml/v2/unstable"
)

const (
	// Format is the version of descriptions and of overrides.
	Format = 1
	// MaxFileSize is the size of the largest of either that is read.
	MaxFileSize = 1 << 20
)

// File is a TOML file that has been read, and knows where its entries are.
type File struct {
	Name  string
	Text  []byte
	lines map[[2]string]int // by table and key; the key of a table itself is empty, and that of a list's entry is its index
}

// Has reports whether the file has a table.
func (f File) Has(table string) bool { return f.lines[[2]string{table}] != 0 }

// HasKey reports whether a table of the file has a key.
func (f File) HasKey(table, key string) bool { return f.lines[[2]string{table, key}] != 0 }

// Where returns the file and the line of an entry, or else of its table.
func (f File) Where(table, key string) string {
	return fmt.Sprintf("%s:%d", f.Name, cmp.Or(f.lines[[2]string{table, key}], f.lines[[2]string{table}], 1))
}

// WhereItem is Where for one item of an entry that is a list.
func (f File) WhereItem(table, key string, i int) string {
	if item := key + "." + strconv.Itoa(i); f.HasKey(table, item) {
		return f.Where(table, item)
	}
	return f.Where(table, key)
}

// ReadFile returns as much of a file as Decode needs to accept or refuse it.
func ReadFile(name string) ([]byte, error) {
	file, err := os.Open(name)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return io.ReadAll(io.LimitReader(file, MaxFileSize+1))
}

// Decode reads a file of some kind into content. An unknown key is an error in the tables for which strict is true.
// Errors start with name and the line.
func Decode[T any](name, kind string, text []byte, content *T, strict func(table string) bool) (File, error) {
	if len(text) > MaxFileSize {
		return File{}, fmt.Errorf("%s: the file is larger than the limit of %d MiB", name, MaxFileSize>>20)
	}
	text = bytes.TrimPrefix(text, []byte("\ufeff"))
	if bytes.IndexByte(text, 0) >= 0 {
		return File{}, fmt.Errorf("%s:1: the file is not UTF-8 text, which TOML has to be", name)
	}
	var head struct{ Format int }
	err := toml.Unmarshal(text, &head)
	switch {
	case head.Format > Format:
		return File{}, fmt.Errorf("%s: the file has format %d and this cudagen reads format %d; upgrade cudagen", name, head.Format, Format)
	case err == nil && head.Format != Format:
		return File{}, fmt.Errorf("%s:1: %s starts with the line format = %d", name, kind, Format)
	case err == nil:
		err = toml.NewDecoder(bytes.NewReader(text)).DisallowUnknownFields().Decode(content)
	}
	if unknown, ok := errors.AsType[*toml.StrictMissingError](err); ok {
		var all []error
		for _, e := range unknown.Errors {
			if line, _ := e.Position(); !strings.EqualFold(e.Key()[0], "format") && strict(strings.ToLower(e.Key()[0])) {
				fix := "correct its spelling or remove it"
				if key := e.Key(); len(key) > 1 && key[len(key)-1] == "rule" {
					fix = "move the list of rules above the first table"
				}
				all = append(all, fmt.Errorf("%s:%d: unknown key %q; %s", name, line, strings.Join(e.Key(), "."), fix))
			}
		}
		err = errors.Join(all...)
	} else if bad, ok := errors.AsType[*toml.DecodeError](err); ok {
		line, column := bad.Position()
		err = fmt.Errorf("%s:%d: %s", name, line, cmp.Or(strayCharacter(text, line, column), explain(bad)))
	} else if err != nil {
		err = fmt.Errorf("%s: %w", name, err)
	}
	if err != nil {
		return File{}, err
	}
	return File{name, text, entryLines(text)}, nil
}

// strayCharacter describes what stands at a fault, if it comes from a word processor, a web page or cudagen's own advice.
func strayCharacter(text []byte, line, column int) string {
	lines := bytes.SplitAfterN(text, []byte("\n"), line+1)
	if line < 1 || line > len(lines) || column < 1 || column > len(lines[line-1]) {
		return ""
	}
	rest := lines[line-1][column-1:]
	if len(bytes.TrimSpace(rest)) == 0 && rest[0] < utf8.RuneSelf { // a string that is not closed
		rest = lines[line-1][max(bytes.LastIndexAny(lines[line-1], "’”"), 0):]
	}
	switch r, size := utf8.DecodeRune(rest); {
	case r == '<':
		return "this line still has its choices; keep one of them, without the < and >"
	case bytes.HasPrefix(rest, []byte("with ")):
		return `"with" joins the entries of one choice; remove it, and give each a line of its own`
	case r == 'N' && !bytes.ContainsFunc(rest[1:], unicode.IsLetter):
		return "write a number in place of N"
	case r < utf8.RuneSelf:
		return ""
	case r == utf8.RuneError && size == 1:
		return "this line is not UTF-8 text, which TOML has to be; save the file as that"
	case unicode.Is(unicode.Quotation_Mark, r):
		return fmt.Sprintf(`%#U is a curly quote; write a straight " or '`, r)
	case unicode.IsSpace(r) || !unicode.IsGraphic(r):
		return fmt.Sprintf("%U is a no-break space or another invisible character; write a plain space", r)
	default:
		return fmt.Sprintf("%#U cannot stand outside a string or a comment; write plain ASCII", r)
	}
}

var mistyped = regexp.MustCompile(`^cannot decode TOML (.+) into (?:struct field .*\.(\w+) of type )?(.+)$`)

// explain words a value of the wrong kind without the names of Go's types.
func explain(err *toml.DecodeError) string {
	message := strings.TrimPrefix(err.Error(), "toml: ")
	m := mistyped.FindStringSubmatch(message)
	switch {
	case strings.Contains(message, "escape"):
		return message + `; put a path or a pattern in single quotes, as in 'C:\widget\widget.dll'`
	case strings.HasPrefix(message, "key ") && strings.HasSuffix(message, "is already defined"):
		return message + `; write it once, and join lists, as in ["a", "b"]`
	case m == nil:
		return message
	}
	want := map[string]string{
		"string": "a string in quotes", "int": "a number", "bool": "true or false", "[]string": `a list such as ["name"]`, "[]int": "a list such as [1, 2]",
		"[]library.Pattern": `a list such as ["name"]`, "library.Pattern": "a string in quotes", "model.Version": `a release in quotes, such as "13.2"`,
	}[m[3]]
	if want == "" && strings.HasPrefix(m[3], "[]") {
		want = `a list of tables, such as [{ key = "value" }]`
	}
	return fmt.Sprintf("expected %s here, and found a TOML %s", cmp.Or(want, `a table such as { key = "value" }`), m[1])
}

// entryLines finds the entries of a valid file.
func entryLines(text []byte) map[[2]string]int {
	lines, line, counted := map[[2]string]int{}, 1, uint32(0)
	advance := func(key *unstable.Node) {
		line, counted = line+bytes.Count(text[counted:key.Raw.Offset], []byte("\n")), key.Raw.Offset
	}
	note := func(table, key string) {
		if at := [2]string{strings.ToLower(table), key}; lines[at] == 0 {
			lines[at] = line
		}
	}
	var parser unstable.Parser
	var table []string
	entries := map[string]int{}
	for parser.Reset(text); parser.NextExpression(); {
		var path []string
		expression := parser.Expression()
		if expression.Kind == unstable.KeyValue {
			path = slices.Clone(table)
		}
		for keys := expression.Key(); keys.Next(); {
			advance(keys.Node())
			path = append(path, string(keys.Node().Data))
		}
		if expression.Kind == unstable.ArrayTable && len(path) == 1 {
			path = append(path, strconv.Itoa(entries[path[0]]))
			entries[path[0]]++
		}
		if expression.Kind != unstable.KeyValue {
			table = path[:min(len(path), 2)]
		}
		note(path[0], "")
		if len(path) > 1 {
			note(path[0], path[1])
		}
		if expression.Kind != unstable.KeyValue || expression.Value().Kind != unstable.Array || len(path) > 2 {
			continue
		}
		for i, items := 0, expression.Value().Children(); items.Next(); i++ {
			if members := items.Node().Children(); items.Node().Kind == unstable.InlineTable && members.Next() {
				keys := members.Node().Key()
				keys.Next()
				advance(keys.Node())
			} else if items.Node().Kind == unstable.String {
				advance(items.Node())
			}
			note(path[0], strings.Join(append(path[1:len(path):len(path)], strconv.Itoa(i)), "."))
		}
	}
	return lines
}
