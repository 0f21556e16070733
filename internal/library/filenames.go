package library

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"unicode"
)

var (
	loadable = regexp.MustCompile(`^([^/\\]+$|[/\\$]|[A-Za-z]:[/\\])`)
	twoFiles = regexp.MustCompile(`(?i)\.(so(\.[\d*]+)*|dll)[\s\pZ,;:|]`)
)

// checkFiles reports the names of libraries that no loader would find.
func (l *Library) checkFiles() (errs []error) {
	check := func(where, key, name string) {
		if fault := fileFault(name); fault != "" {
			errs = append(errs, fmt.Errorf("%s: %s: %s", where, key, fault))
		}
	}
	for i, name := range l.Linux {
		check(l.Source.WhereItem("library", "linux", i), "linux", name)
	}
	for i, name := range l.Windows {
		check(l.Source.WhereItem("library", "windows", i), "windows", name)
	}
	for _, file := range slices.Sorted(maps.Keys(l.Neighbours)) {
		for _, name := range l.Neighbours[file] {
			check(l.Source.Where("library", "neighbours"), "neighbours", name)
		}
	}
	return errs
}

func fileFault(name string) string {
	switch {
	case strings.ContainsFunc(name, unicode.IsControl):
		return fmt.Sprintf(`%q holds a control character, since a backslash between double quotes starts an escape; put a path in single quotes, as in 'C:\widget\widget.dll'`, name)
	case strings.TrimSpace(name) != name:
		return fmt.Sprintf("%+q starts or ends with a space; remove it", name)
	case twoFiles.MatchString(name):
		return fmt.Sprintf(`%q is more than one name; give each a string of its own, as in ["a", "b"]`, name)
	case !loadable.MatchString(name):
		return "a relative path is never loaded; give a bare file name, an absolute path, or one that starts with ${VARIABLE}"
	}
	return ""
}
