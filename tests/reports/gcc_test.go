package reports

import (
	"debug/dwarf"
	"debug/elf"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/cudagen/cudagen/tests/fixture"
)

// view is what gcc sees in a cuda.h. Nothing in it comes from cudagen's parser.
type view struct {
	facts    map[string]string   // by "function cuInit", "name cuMemAlloc", "deprecated cuLaunch", "constant X", "type T" and "field T.f"
	synonyms map[string][]string // every name of the type that a name means
}

var (
	prototypeLine = regexp.MustCompile(`(?m)cuda\.h:\d+:\w+ \*/ extern (.*?(\w+) \(.*\));$`)
	macroLine     = regexp.MustCompile(`(?m)^#define (\w+) (\S.*)$`)
	deprecatedUse = regexp.MustCompile(`__attribute__\(\(deprecated\)\)\s+CUresult\s+(\w+)`)
)

func gccView(t *testing.T, release string) view {
	t.Helper()
	if runtime.GOOS != "linux" {
		t.Skip("reads ELF objects")
	}
	gcc, include, dir := fixture.Tool(t, "gcc"), fixture.Include(t, release), t.TempDir()
	v := view{map[string]string{}, map[string][]string{}}
	compile := func(text string, flags ...string) string {
		write(t, dir, "probe.c", "#include <stdlib.h>\n#include <stdint.h>\n"+text)
		return output(t, dir, gcc, append([]string{"-w", "-I", include, "probe.c"}, flags...)...)
	}
	debugInfo := func(text string) []dwarf.Type {
		compile(text, "-c", "-g", "-fno-eliminate-unused-debug-types", "-aux-info", "prototypes")
		return readTypes(t, filepath.Join(dir, "probe.o"))
	}
	const header = "#include <cuda.h>\n"
	systemMacros, system := compile("", "-E", "-dM"), map[string]bool{}
	for _, typ := range debugInfo("") {
		system[typ.String()] = true
	}

	names := map[dwarf.Type][]string{}
	spelling := map[string]string{}
	var records []*dwarf.StructType
	for _, typ := range debugInfo(header) {
		if system[typ.String()] {
			continue
		}
		switch typ := typ.(type) {
		case *dwarf.TypedefType:
			root := dwarf.Type(typ)
			for next, ok := root.(*dwarf.TypedefType); ok && !system[next.Type.String()]; next, ok = root.(*dwarf.TypedefType) {
				root = next.Type
			}
			names[root], spelling[typ.Name] = append(names[root], typ.Name), typ.Name
		case *dwarf.EnumType:
			for _, value := range typ.Val {
				v.facts["constant "+value.Name] = fmt.Sprint(value.Val)
			}
		case *dwarf.StructType:
			if !typ.Incomplete {
				records = append(records, typ)
			}
		}
	}
	var addFields func(owner string, record *dwarf.StructType, base int64)
	addFields = func(owner string, record *dwarf.StructType, base int64) {
		for _, f := range record.Field {
			inner, isRecord := f.Type.(*dwarf.StructType)
			if f.Name == "" {
				addFields(owner, inner, base+f.ByteOffset)
				continue
			}
			name := owner + "." + f.Name
			v.facts["field "+name] = fmt.Sprintf("offset %d, size %d", base+f.ByteOffset, f.Type.Size())
			if isRecord && inner.StructName == "" {
				names[inner], spelling[name] = append(names[inner], name), fmt.Sprintf("__typeof__(((%s *)0)->%s)", spelling[owner], f.Name)
				addFields(name, inner, 0)
			}
		}
	}
	for _, record := range records {
		if names[record] == nil && record.StructName != "" {
			names[record], spelling[record.StructName] = []string{record.StructName}, record.Kind+" "+record.StructName
		}
		for _, name := range names[record] {
			addFields(name, record, 0)
		}
	}

	prototypes, err := os.ReadFile(filepath.Join(dir, "prototypes"))
	require.NoError(t, err)
	for _, m := range prototypeLine.FindAllStringSubmatch(string(prototypes), -1) {
		v.facts["function "+m[2]], v.facts["name "+m[2]] = m[1], m[2]
	}

	// Macro values and alignments reach the debug information as the values of enumerators.
	probe, renames := header, header
	var keys []string
	ask := func(key, expression string) {
		probe += fmt.Sprintf("enum { probe%d = (long long)(%s) };\n", len(keys), expression)
		keys = append(keys, key)
	}
	for _, m := range macroLine.FindAllStringSubmatch(compile(header, "-E", "-dM"), -1) {
		switch name := m[1]; {
		case strings.Contains(systemMacros, m[0]) || strings.HasPrefix(name, "__"):
		case strings.HasPrefix(name, "cu"):
			renames += fmt.Sprintf("@ %q %s\n", name, name)
		default:
			ask("constant "+name, name)
		}
	}
	for root, all := range names {
		for _, name := range all {
			v.synonyms[name], v.facts["type "+name] = all, fmt.Sprint("size ", root.Size())
			if _, isRecord := root.(*dwarf.StructType); isRecord {
				ask("type "+name, "_Alignof("+spelling[name]+")")
			}
		}
	}
	for _, typ := range debugInfo(probe) {
		var i int
		if enum, ok := typ.(*dwarf.EnumType); ok {
			if _, err := fmt.Sscanf(enum.Val[0].Name, "probe%d", &i); err == nil {
				if v.facts[keys[i]] != "" && strings.HasPrefix(keys[i], "type ") {
					v.facts[keys[i]] += fmt.Sprint(", alignment ", enum.Val[0].Val)
				} else {
					v.facts[keys[i]] = fmt.Sprint(enum.Val[0].Val)
				}
			}
		}
	}
	expanded := compile(renames, "-E", "-P")
	for _, m := range regexp.MustCompile(`@ "(\w+)" (\w+)`).FindAllStringSubmatch(expanded, -1) {
		v.facts["name "+m[1]] = m[2]
	}
	for _, m := range deprecatedUse.FindAllStringSubmatch(expanded, -1) {
		v.facts["deprecated "+m[1]] = "yes"
	}
	return v
}

func readTypes(t *testing.T, object string) (types []dwarf.Type) {
	t.Helper()
	file, err := elf.Open(object)
	require.NoError(t, err)
	defer file.Close()
	data, err := file.DWARF()
	require.NoError(t, err)
	for reader := data.Reader(); ; {
		entry, err := reader.Next()
		require.NoError(t, err)
		if entry == nil {
			return types
		}
		switch entry.Tag {
		case dwarf.TagTypedef, dwarf.TagEnumerationType, dwarf.TagStructType, dwarf.TagUnionType, dwarf.TagBaseType:
			typ, err := data.Type(entry.Offset)
			require.NoError(t, err)
			types = append(types, typ)
		}
	}
}
