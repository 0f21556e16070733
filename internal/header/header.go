// Package header parses a library's header into a model.Release, as the library's description says.
// It needs no C compiler and reads no system header.
package header

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"modernc.org/cc/v4"

	"github.com/cudagen/cudagen/internal/library"
	"github.com/cudagen/cudagen/internal/model"
)

// Input is a header and the folder that it is in.
type Input struct {
	Library *library.Library // the default one if it is nil
	FS      fs.FS            // the include folder
	Dir     string           // what to call the folder in messages
	File    string           // the header's name in FS
	// Version is the release of a header that does not state one.
	Version model.Version
	// Budget is shared with the other work on this source, such as unpacking it. It may be nil.
	Budget *Budget
}

// ErrNoVersion is the error for a header that states no release, and whose Input has no Version.
var ErrNoVersion = errors.New("the header does not state its release")

// Parse reads one release. An error names the file, the line where there is one, and the cause.
func Parse(in Input) (*model.Release, error) {
	if in.Library == nil {
		in.Library = library.Default()
	}
	in.Budget = cmp.Or(in.Budget, new(Budget))
	return Spend(in.Budget, filepath.Join(in.Dir, in.File), func() (*model.Release, error) { return parse(in) })
}

func parse(in Input) (release *model.Release, err error) {
	files := newFiles(in)
	name := files.display(in.File)
	defer func() {
		switch r := recover().(type) {
		case nil:
		case refusal:
			release, err = nil, r.error
		default: // cc panics on some malformed input, with nothing to tell a user
			release, err = nil, fmt.Errorf("%s: the header is not valid C; a C compiler can say where", name)
		}
	}()
	main, err := files.read(in.File)
	if err != nil {
		return nil, err
	}
	if len(bytes.TrimSpace(main.bytes)) == 0 {
		return nil, fmt.Errorf("%s: the header is empty", name)
	}
	l := in.Library
	files.alias(l.Header, in.File)
	ast, err := files.translate("")
	if err != nil && !bytes.Contains(bytes.ToLower(main.bytes), bytes.ToLower([]byte(l.Name))) {
		return nil, fmt.Errorf("%w; this does not look like %s", err, l.Header)
	} else if err != nil {
		return nil, err
	}

	r := newReader(ast, files)
	release = r.read()
	if err := r.identifyRelease(in.Version); err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	if err := r.initializers(); err != nil {
		return nil, err
	}
	if l.Typedefs.Header != "" {
		if err := readVersions(files, release); err != nil {
			return nil, err
		}
	}
	if err := release.Validate(); err != nil {
		return nil, fmt.Errorf("%s: %w", files.locate(in.File, err), err)
	}
	return release, nil
}

// identifyRelease checks that the header is the one that was asked for, and settles its version.
func (r *reader) identifyRelease(given model.Version) error {
	l := r.files.library
	stated, err := r.statedVersion()
	hasPrefix := func(f model.Function) bool {
		return len(l.Prefixes) == 0 || slices.ContainsFunc(l.Prefixes, func(prefix string) bool { return strings.HasPrefix(f.Symbol, prefix) })
	}
	switch {
	case err != nil:
		return l.Blame(fmt.Errorf("this is not %s: %w", l.Header, err), "version_macros")
	case len(r.release.Functions) == 0 && r.static != "":
		return l.Blame(fmt.Errorf("its functions, such as %s, are static, so no library exports them; "+
			"a header often has a macro that makes it just declare them", r.static), "defines")
	case len(r.release.Functions) == 0:
		return l.Blame(fmt.Errorf("this is not %s, or it is truncated: it declares no functions", l.Header), "own")
	case stated == 0 && !slices.ContainsFunc(r.release.Functions, hasPrefix):
		return l.Blame(fmt.Errorf("this is not %s: it declares no %s functions", l.Header, l.Name), "prefixes")
	}
	if r.release.Version = cmp.Or(stated, r.release.Version, given); r.release.Version == 0 {
		return ErrNoVersion
	}
	return nil
}

// statedVersion returns the release that the header's macros give, or 0 if the library has no such macros.
func (r *reader) statedVersion() (model.Version, error) {
	l := r.files.library
	var parts []int
	for _, name := range l.VersionMacros {
		n := -1
		if m := r.ast.Macros[name]; m != nil {
			n, _ = strconv.Atoi(string(number(m.Value())))
		}
		parts = append(parts, n)
	}
	switch {
	case len(parts) == 0:
		return 0, nil
	case len(parts) == 1 && l.Version == "" && parts[0] > 0 && parts[0] < 100: // a major alone
		return model.NewVersion(parts[0], 0), nil
	case len(parts) == 1 && l.ReleaseOf(parts[0]) == 0:
		return 0, fmt.Errorf("it does not define %s as a number such as %d", l.VersionMacros[0], 13*l.VersionUnits[0]+2*l.VersionUnits[1])
	case len(parts) == 1:
		return l.ReleaseOf(parts[0]), nil
	case model.NewVersion(parts[0], parts[1]) == 0:
		return 0, fmt.Errorf("it does not define %s as the numbers of a release", strings.Join(l.VersionMacros, " and "))
	}
	return model.NewVersion(parts[0], parts[1]), nil
}

// readVersions sets the PFN of each function: revision K of a name has the Kth oldest of that name's typedefs. Without the
// header of typedefs every PFN is 0. The macro that shows the older ones changes too much else to be used for the rest.
func readVersions(files *files, release *model.Release) error {
	l := files.library
	typedefs := l.Typedefs
	if _, err := files.read(typedefs.Header); errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	ast, err := files.parse(cc.Parse, "#define "+typedefs.Define+"\n", typedefs.Header, "")
	if err != nil {
		return err
	}
	versions := map[string][]model.Version{}
	for name := range ast.Scope.Nodes {
		if typedefs.Pattern.Match(name) {
			function := typedefs.Pattern.Expand("${1}", name)
			n, _ := strconv.Atoi(typedefs.Pattern.Expand("${2}", name))
			versions[function] = append(versions[function], l.ReleaseOf(n))
		}
	}
	if len(versions) == 0 {
		return fmt.Errorf("%s: this is not %s: it has no PFN typedefs", files.display(typedefs.Header), typedefs.Header)
	}
	for _, known := range versions {
		slices.Sort(known)
	}
	for i := range release.Functions {
		f := &release.Functions[i]
		base, revision := model.SplitRevision(f.Symbol)
		if known := versions[base]; revision >= 1 && revision <= len(known) {
			f.PFN = known[revision-1]
		}
	}
	return nil
}
