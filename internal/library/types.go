package library

import (
	"bytes"
	"errors"
	"go/token"
	"go/types"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/cudagen/cudagen/internal/model"
	"github.com/cudagen/cudagen/spec"
)

var qualified = regexp.MustCompile(`^(\w[\w.~/-]*)\.([A-Z]\w*)$`)

// resolveTypes adds the default types, and gives each package its full import path. A type of the library's own package is
// declared there, and so is not in Types.
func (l *Library) resolveTypes(d *defaults) error {
	all := maps.Clone(d.Library.Types)
	maps.Copy(all, l.Types)
	given := l.Types
	l.Types, l.ownTypes = map[string]string{}, map[string]bool{}
	var errs []error
	for _, c := range slices.Sorted(maps.Keys(all)) {
		goType := all[c]
		basic, _ := types.Universe.Lookup(goType).(*types.TypeName)
		switch m := qualified.FindStringSubmatch(goType); {
		case goType == "", m != nil && m[1] == l.Name:
			l.ownTypes[c] = true
		case basic != nil && !types.IsInterface(basic.Type()) && goType != "string":
			l.Types[c] = goType
		case m == nil || !token.IsIdentifier(path.Base(m[1])):
			errs = append(errs, l.Fault("types", `%q is not a Go type; write a number's type, or a package and a name as in "example.com/widget.Handle"`, goType))
		case !slices.Contains(Shipped(), m[1]) && strings.Contains(m[1], "/"):
			l.Types[c] = goType
		case given[c] != "" && !declares(m[1], m[2]):
			errs = append(errs, l.Fault("types", "no package of cudagen has the type %s; correct it, or give your own package's full import path", goType))
		default:
			l.Types[c] = d.Packages + "/" + goType
		}
	}
	return errors.Join(errs...)
}

// Imported returns the Go type, with its import path, that a shipped package has for a type that was read from its stand-in.
// A callback is not one, since Go has it as a func and C wants a pointer.
func (l *Library) Imported(d *model.Decl) string {
	defaults, err := readDefaults()
	if err != nil || !d.IsImported() || d.Kind == model.Callback || l.ownTypes[d.Name] {
		return ""
	}
	ledger, _ := spec.Files.ReadFile(path.Join(d.From, LedgerFile)) // one that is not shipped declares nothing
	for _, name := range append([]string{d.Name}, d.Aliases...) {
		_, rest, _ := bytes.Cut(ledger, []byte("\n"+name+"\t"))
		if goName, rest, _ := bytes.Cut(rest, []byte("\t")); bytes.HasPrefix(rest, []byte("type ")) {
			return defaults.Packages + "/" + d.From + "." + string(goName)
		}
	}
	return ""
}

// declares reports whether the ledger of a shipped package has a type.
func declares(pkg, name string) bool {
	ledger, _ := spec.Files.ReadFile(path.Join(pkg, LedgerFile)) // one that is not shipped declares nothing
	return bytes.Contains(ledger, []byte("\t"+name+"\ttype "))
}
