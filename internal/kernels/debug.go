package kernels

import (
	"bytes"
	"cmp"
	"debug/dwarf"
	"debug/elf"
	"encoding/binary"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"unicode/utf8"
)

// What NVIDIA's debug information has beyond the standard.
const (
	attrLinkageName = dwarf.Attr(0x2007)
	constantSpace   = 4
	globalSpace     = 5
	kernelBit       = 0x10 // of a symbol's st_other
)

// debugInfo is what a build with -G says about a source file.
type debugInfo struct {
	entities []*entity // kernels and variables, in the order of their declarations
	declared map[dwarf.Type]position
	probed   map[int]probeResult
}

type position struct {
	file string
	line int
}

// entity is a kernel or a variable.
type entity struct {
	position
	symbol   string
	params   []parameter
	variable dwarf.Type // nil for a kernel
}

type parameter struct {
	name string
	typ  dwarf.Type
}

func openCubin(cubin []byte) (*elf.File, []elf.Symbol, error) {
	// NVRTC 12 puts its own version where debug/elf insists on ELF's.
	if cubin = slices.Clone(cubin); len(cubin) >= 24 {
		binary.LittleEndian.PutUint32(cubin[20:], uint32(elf.EV_CURRENT))
	}
	file, err := elf.NewFile(bytes.NewReader(cubin))
	if err != nil {
		return nil, nil, err
	}
	symbols, err := file.Symbols()
	return file, symbols, err
}

// definedSymbols returns the kernels and the variables of an image, each with whether it is a kernel.
func definedSymbols(image []byte, ptx bool) (map[string]bool, error) {
	defined := map[string]bool{}
	if ptx {
		for line := range strings.Lines(string(image)) {
			end := strings.IndexAny(line, "[=;")
			if strings.Contains(line, ".entry ") {
				end = strings.Index(line, "(")
			}
			if strings.HasPrefix(line, ".") && end > 0 {
				words := strings.Fields(line[:end])
				defined[words[len(words)-1]] = slices.Contains(words, ".entry")
			}
		}
		return defined, nil
	}
	_, symbols, err := openCubin(image)
	for _, s := range symbols {
		// Releases differ in the type that they give a variable.
		if kind := elf.ST_TYPE(s.Info); kind != elf.STT_SECTION && (kind != elf.STT_FUNC || s.Other&kernelBit != 0) {
			defined[s.Name] = kind == elf.STT_FUNC
		}
	}
	return defined, err
}

type debugReader struct {
	debugInfo
	data    *dwarf.Data
	entries *dwarf.Reader
	defined map[string]bool
	known   []string
	files   []string
}

// readDebugInfo reads a cubin. A position in one of the known files has that name, and any other an absolute one.
func readDebugInfo(cubin []byte, known []string) (*debugInfo, error) {
	file, _, err := openCubin(cubin)
	if err != nil {
		return nil, err
	}
	r := &debugReader{debugInfo: debugInfo{declared: map[dwarf.Type]position{}, probed: map[int]probeResult{}}, known: known}
	if r.defined, err = definedSymbols(cubin, false); err != nil {
		return nil, err
	}
	if r.data, err = file.DWARF(); err != nil {
		return nil, err
	}
	for r.entries = r.data.Reader(); ; {
		entry, err := r.entries.Next()
		if entry == nil {
			slices.SortFunc(r.entities, func(a, b *entity) int {
				return cmp.Or(strings.Compare(a.file, b.file), a.line-b.line, strings.Compare(a.symbol, b.symbol))
			})
			return &r.debugInfo, cmp.Or(err, r.checkComplete())
		}
		if err := r.read(entry); err != nil {
			return nil, err
		}
	}
}

// checkComplete makes sure that no kernel goes unmentioned, should a compiler describe it in a way that is not known here.
func (r *debugReader) checkComplete() error {
	for _, e := range r.entities {
		delete(r.defined, e.symbol)
	}
	for symbol, kernel := range r.defined {
		if kernel {
			return fmt.Errorf("it does not describe the kernel %s", symbol)
		}
	}
	return nil
}

func (r *debugReader) read(entry *dwarf.Entry) error {
	switch entry.Tag {
	case dwarf.TagCompileUnit:
		return r.readFiles(entry)
	case dwarf.TagSubprogram:
		return r.readFunction(entry)
	case dwarf.TagStructType, dwarf.TagClassType, dwarf.TagUnionType, dwarf.TagEnumerationType:
		t, err := r.data.Type(entry.Offset)
		r.declared[t] = r.position(entry)
		return err
	case dwarf.TagVariable:
		symbol := linkageName(entry)
		space, _ := entry.Val(dwarf.AttrAddrClass).(int64)
		_, defined := r.defined[symbol]
		if local := strings.HasPrefix(symbol, "_ZZ"); local || !defined || space != constantSpace && space != globalSpace {
			return nil
		}
		t, err := r.typeOf(entry)
		r.entities = append(r.entities, &entity{position: r.position(entry), symbol: symbol, variable: t})
		return err
	}
	return nil
}

func (r *debugReader) readFiles(unit *dwarf.Entry) error {
	lines, err := r.data.LineReader(unit)
	if lines == nil {
		return err
	}
	// The build may be from the cache, and so from another folder.
	dir, _ := unit.Val(dwarf.AttrCompDir).(string)
	names := map[string]string{}
	for _, name := range r.known {
		names[pathKey(filepath.Join(dir, name))] = name
	}
	r.files = make([]string, len(lines.Files()))
	for i, file := range lines.Files() {
		if file != nil {
			r.files[i] = cmp.Or(names[pathKey(file.Name)], file.Name)
		}
	}
	return nil
}

// pathKey is the same for a path and for its spelling in debug information, which is that of a C string: a byte beyond ASCII
// is in octal, and the last backslash has been taken for a separator.
func pathKey(name string) string {
	var key strings.Builder
	for _, c := range []byte(filepath.Clean(name)) {
		switch {
		case c == '\\':
			key.WriteByte('/')
		case c >= utf8.RuneSelf:
			fmt.Fprintf(&key, "/%o", c)
		default:
			key.WriteByte(c)
		}
	}
	return filepath.Clean(key.String())
}

func (r *debugReader) readFunction(function *dwarf.Entry) error {
	e := &entity{position: r.position(function), symbol: linkageName(function)}
	result, isProbe := parseProbe(e.symbol)
	if !r.defined[e.symbol] && !isProbe {
		r.entries.SkipChildren()
		return nil
	}
	for function.Children {
		entry, err := r.entries.Next()
		if err != nil {
			return err
		} else if entry == nil || entry.Tag == 0 {
			break
		}
		if entry.Tag == dwarf.TagFormalParameter {
			name, _ := entry.Val(dwarf.AttrName).(string)
			t, err := r.typeOf(entry)
			if err != nil {
				return err
			}
			e.params = append(e.params, parameter{name, t})
		}
		r.entries.SkipChildren()
	}
	if !isProbe {
		r.entities = append(r.entities, e)
	} else if len(e.params) > 0 {
		result.typ = pointee(e.params[0].typ)
		r.probed[result.id] = result
	}
	return nil
}

func (r *debugReader) typeOf(entry *dwarf.Entry) (dwarf.Type, error) {
	offset, ok := entry.Val(dwarf.AttrType).(dwarf.Offset)
	if !ok {
		return new(dwarf.VoidType), nil
	}
	return r.data.Type(offset)
}

func (r *debugReader) position(entry *dwarf.Entry) position {
	file, _ := entry.Val(dwarf.AttrDeclFile).(int64)
	line, _ := entry.Val(dwarf.AttrDeclLine).(int64)
	if file < 0 || file >= int64(len(r.files)) {
		return position{}
	}
	return position{r.files[file], int(line)}
}

func linkageName(entry *dwarf.Entry) string {
	for _, attr := range []dwarf.Attr{attrLinkageName, dwarf.AttrLinkageName, dwarf.AttrName} {
		if name, ok := entry.Val(attr).(string); ok {
			return name
		}
	}
	return ""
}

// bare returns a type without its typedefs and qualifiers.
func bare(t dwarf.Type) dwarf.Type {
	for {
		switch wrapper := t.(type) {
		case *dwarf.TypedefType:
			t = wrapper.Type
		case *dwarf.QualType:
			t = wrapper.Type
		default:
			return t
		}
	}
}

// pointee returns what t points to, or nil if it is no pointer.
func pointee(t dwarf.Type) dwarf.Type {
	if p, ok := bare(t).(*dwarf.PtrType); ok {
		return bare(p.Type)
	}
	return nil
}

// isConst reports whether a variable, or each of its elements, is const.
func isConst(t dwarf.Type) bool {
	switch t := t.(type) {
	case *dwarf.TypedefType:
		return isConst(t.Type)
	case *dwarf.ArrayType:
		return isConst(t.Type)
	case *dwarf.QualType:
		return t.Qual == "const" || isConst(t.Type)
	}
	return false
}
