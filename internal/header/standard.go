package header

import (
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"modernc.org/token"

	"github.com/cudagen/cudagen/internal/model"
	"github.com/cudagen/cudagen/spec"
)

// The files of spec/include that stand in for the system's headers.
const (
	standardC     = "standard/c.h"
	standardPOSIX = "standard/posix.h"
)

// systemHeaders gives the stand-in of each. On Linux, stdlib.h and time.h bring the types of POSIX with them.
var systemHeaders = func() map[string]string {
	headers := map[string]string{standardC: standardC, standardPOSIX: standardPOSIX}
	for name := range strings.FieldsSeq(`stdint.h stddef.h stdbool.h stdarg.h stdalign.h stdnoreturn.h inttypes.h limits.h string.h
		ctype.h errno.h float.h uchar.h`) {
		headers[name] = standardC
	}
	for name := range strings.FieldsSeq(`stdlib.h time.h wchar.h wctype.h signal.h unistd.h fcntl.h dlfcn.h poll.h pthread.h netdb.h strings.h
		sys/types.h sys/time.h sys/stat.h sys/uio.h sys/mman.h sys/socket.h sys/un.h arpa/inet.h netinet/in.h`) {
		headers[name] = standardPOSIX
	}
	return headers
}()

var (
	clash = regexp.MustCompile(`(?:conflicting types for '|redeclaration of '(?:struct|union) )(\w+)`)
	cWord = regexp.MustCompile(`\w+`)
)

// giveWay withdraws the standard types that cc's messages show the user's files to define in another way, and reports
// whether there were any. One stand-in serves many headers, so it has names that a header may rightly take for itself.
func (f *files) giveWay(messages string) bool {
	before := len(f.withdrawn)
	for message := range strings.Lines(filepath.ToSlash(messages)) {
		if m := clash.FindStringSubmatch(message); m != nil && strings.Contains(message, systemDir+"/standard/") {
			f.withdrawn[m[1]] = true
		}
	}
	return len(f.withdrawn) > before
}

// standard returns the text of a stand-in for the system's headers.
func (f *files) standard(name string) []byte {
	text, _ := spec.Files.ReadFile("include/" + name) // it is embedded
	return cWord.ReplaceAllFunc(text, func(word []byte) []byte {
		if f.withdrawn[string(word)] {
			return append([]byte("__standard_"), word...)
		}
		return word
	})
}

// isReplaced reports whether the description gives a system's header a stand-in, or wants the file that is beside its own.
func (f *files) isReplaced(name string) bool {
	_, given := f.library.StandIns[name]
	return given || (slices.Contains(f.library.Real, name) || slices.Contains(f.library.Own, name)) && f.isRegular(name)
}

// origin returns the From of what is declared at a position.
func (f *files) origin(position token.Position) string {
	switch filepath.ToSlash(position.Filename) {
	case systemDir + "/" + standardC:
		return model.FromC
	case systemDir + "/" + standardPOSIX:
		return model.FromPOSIX
	}
	if name, ok := userFile(position); ok && f.texts[name] != nil && f.texts[name].standIn {
		return f.library.Imports(name)
	}
	return ""
}

// nameStandardTypes records the typedefs of the system's headers, but for those that the user's files declare again.
func (r *reader) nameStandardTypes() {
	for unit := r.ast.TranslationUnit; unit != nil; unit = unit.TranslationUnit {
		declaration := unit.ExternalDeclaration.Declaration
		if declaration == nil || declaration.DeclarationSpecifiers == nil {
			continue
		}
		for d := range declarators(declaration) {
			if d.IsTypename() && d.Name() != "va_list" && r.files.origin(d.Position()) != "" {
				r.nameType(declaration, d, "")
			}
		}
	}
}
