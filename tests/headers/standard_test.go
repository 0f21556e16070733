package headers

import (
	"fmt"
	"io/fs"
	"os/exec"
	"regexp"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/require"

	"github.com/cudagen/cudagen/internal/header"
	"github.com/cudagen/cudagen/internal/model"
	"github.com/cudagen/cudagen/spec"
	"github.com/cudagen/cudagen/tests/fixture"
)

// standardTypes returns every type that the stand-ins for C and POSIX define.
func standardTypes(t *testing.T) []model.Decl {
	text := "#include <sys/types.h>\n#define CUDA_VERSION 13030\n"
	for _, file := range []string{"c.h", "posix.h"} {
		standIn, err := fs.ReadFile(spec.Files, "include/standard/"+file)
		require.NoError(t, err)
		for _, m := range regexp.MustCompile(`(?m)(\w+_t)[,;]|^(struct \w+) \{`).FindAllSubmatch(standIn, -1) {
			text += fmt.Sprintf("void cuUse%d(%s%s *p);\n", len(text), m[1], m[2])
		}
	}
	release, err := header.Parse(header.Input{FS: fstest.MapFS{"cuda.h": {Data: []byte(text)}}, File: "cuda.h"})
	require.NoError(t, err)
	require.Greater(t, len(release.Types), 50)
	return release.Types
}

func TestStandardTypesAreThoseOfEachSystem(t *testing.T) {
	const c, posix = "stddef stdint stdlib time signal uchar wchar sys/types", " pthread poll sys/time sys/uio sys/socket sys/un netinet/in"
	types := standardTypes(t)
	for compiler, headers := range map[string]string{"gcc": c + posix, "aarch64-linux-gnu-gcc": c + posix, "x86_64-w64-mingw32-gcc": c} {
		t.Run(compiler, func(t *testing.T) {
			var source strings.Builder
			for name := range strings.FieldsSeq(headers) {
				fmt.Fprintf(&source, "#include <%s.h>\n", name)
			}
			check := func(format string, args ...any) { fmt.Fprintf(&source, "_Static_assert("+format+", \"\");\n", args...) }
			for _, d := range types {
				// Windows is refused the rest, and has a wchar_t of its own.
				onWindows := d.From == model.FromC && d.Kind == model.Typedef && !d.IsWideChar() && d.Target != "long" && d.Target != "unsigned long"
				switch {
				case headers == c && !onWindows:
				case d.Kind == model.Typedef:
					check("sizeof(%s) == %d", d.Name, d.Size)
					if !d.IsWideChar() { // every code point fits either way
						check("((%s)-1 < 0) == ((%s)-1 < 0)", d.Name, d.Target)
					}
				case d.Kind == model.Struct:
					name := "struct " + d.Name
					if strings.HasSuffix(d.Name, "_t") { // which has no tag
						name = d.Name
					}
					check("sizeof(%s) == %d && _Alignof(%[1]s) == %[3]d", name, d.Size, d.Align)
					for _, f := range d.Fields {
						check("offsetof(%s, %s) == %d && sizeof(((%[1]s *)0)->%[2]s) == %[4]d", name, f.Name, f.Offset, f.Size)
					}
				}
			}
			cmd := exec.Command(fixture.Tool(t, compiler), "-D_GNU_SOURCE", "-fsyntax-only", "-xc", "-")
			cmd.Stdin = strings.NewReader(source.String())
			out, err := cmd.CombinedOutput()
			require.NoError(t, err, "%s", out)
		})
	}
}
