package generate

import (
	"bytes"
	"fmt"
	"go/build"
	"go/parser"
	"go/token"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/cudagen/cudagen/internal/emit"
)

var boundHeader = regexp.MustCompile(`^Package \S+ binds (\S+) for `)

// checkFolder refuses a folder that holds another package, which the output would break, or the bindings of another
// header, which it would replace. What cannot be read is left for the writing, or the compiler, to report.
func checkFolder(dir, name, header string) error {
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		built, _ := build.Default.MatchFile(dir, entry.Name())
		if !built || filepath.Ext(entry.Name()) != ".go" || strings.HasSuffix(entry.Name(), "_test.go") {
			continue
		}
		path := filepath.Join(dir, entry.Name())
		text, _ := os.ReadFile(path)
		file, err := parser.ParseFile(token.NewFileSet(), path, text, parser.PackageClauseOnly|parser.ParseComments)
		switch {
		case err != nil:
		case bytes.HasPrefix(text, []byte(emit.Marker)):
			if match := boundHeader.FindStringSubmatch(file.Doc.Text()); match != nil && match[1] != header {
				return fmt.Errorf("%s holds the bindings of %s, and not of %s; check --api, or choose another folder", dir, match[1], header)
			}
		case file.Name.Name != name:
			return fmt.Errorf("%s is in package %s, so package %s cannot be written beside it; choose another folder, or --package", path, file.Name.Name, name)
		}
	}
	return nil
}
