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
		line, _ := bad.Position()
		err = fmt.Errorf("%s:%d: %s", name, line, explain(bad))
	} else if err != nil {
		err = fmt.Errorf("%s: %w", name, err)
	}
	if err != nil {
		return File{}, err
	}
	return File{name, text, entryLines(text)}, nil
}

var mistyped = regexp.MustCompile(`^cannot decode TOML (.+) into (?:struct field .*\.(\w+) of type )?(.+)$`)

// explain words a value of the wrong kind without the names of Go's types.
func explain(err *toml.DecodeError) string {
	message := strings.TrimPrefix(err.Error(), "toml: ")
	m := mistyped.FindStringSubmatch(message)
	if m == nil {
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
		switch {
		case len(path) > 1:
			note(path[0], path[1])
		case expression.Kind == unstable.KeyValue && expression.Value().Kind == unstable.Array:
			for i, items := 0, expression.Value().Children(); items.Next(); i++ {
				if members := items.Node().Children(); items.Node().Kind == unstable.InlineTable && members.Next() {
					keys := members.Node().Key()
					keys.Next()
					advance(keys.Node())
				}
				note(path[0], strconv.Itoa(i))
			}
		}
	}
	return lines
}
