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
	debugPTX
	entities    []*entity // kernels and variables, in the order of their declarations
	declared    map[dwarf.Type]position
	members     map[*dwarf.StructField]position
	probed      map[int]probeResult
	probedTypes map[dwarf.Type]probeResult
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
	typ  dwarf.Type // nil if the debug information lacks the parameter
}

func cubinSymbols(cubin []byte) ([]elf.Symbol, error) {
	// NVRTC 12 puts its own version where debug/elf insists on ELF's.
	if cubin = slices.Clone(cubin); len(cubin) >= 24 {
		binary.LittleEndian.PutUint32(cubin[20:], uint32(elf.EV_CURRENT))
	}
	file, err := elf.NewFile(bytes.NewReader(cubin))
	if err != nil {
		return nil, err
	}
	return file.Symbols()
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
			if strings.HasPrefix(line, ".") && !strings.HasPrefix(line, ".extern") && end > 0 {
				words := strings.Fields(line[:end])
				defined[words[len(words)-1]] = slices.Contains(words, ".entry")
			}
		}
		return defined, nil
	}
	symbols, err := cubinSymbols(image)
	for _, s := range symbols {
		// Releases differ in the type that they give a variable.
		if kind := elf.ST_TYPE(s.Info); s.Section != elf.SHN_UNDEF && kind != elf.STT_SECTION && (kind != elf.STT_FUNC || s.Other&kernelBit != 0) {
			defined[s.Name] = kind == elf.STT_FUNC
		}
	}
	return defined, err
}

type debugReader struct {
	debugInfo
	entries *dwarf.Reader
	defined map[string]bool
	known   []string
}

// readDebugInfo reads PTX. A position in one of the known files has that name, and any other an absolute one.
func readDebugInfo(ptx []byte, known []string) (_ *debugInfo, err error) {
	r := &debugReader{known: known, debugInfo: debugInfo{
		declared: map[dwarf.Type]position{}, members: map[*dwarf.StructField]position{},
		probed: map[int]probeResult{}, probedTypes: map[dwarf.Type]probeResult{},
	}}
	r.defined, _ = definedSymbols(ptx, true)
	if r.debugPTX, err = readDebugPTX(ptx); err != nil {
		return nil, err
	} else if r.data == nil {
		return &r.debugInfo, r.checkComplete()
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
		r.nameFiles(entry)
	case dwarf.TagSubprogram:
		return r.readFunction(entry)
	case dwarf.TagStructType, dwarf.TagClassType, dwarf.TagUnionType, dwarf.TagEnumerationType:
		t, err := r.data.Type(entry.Offset)
		if r.declared[t] = r.position(entry); err == nil && entry.Children {
			r.readMembers(entry, t)
		}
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

func (r *debugReader) readMembers(entry *dwarf.Entry, t dwarf.Type) {
	record, ok := t.(*dwarf.StructType)
	if !ok {
		return
	}
	children := r.data.Reader()
	children.Seek(entry.Offset)
	_, _ = children.Next() // the type has just been read from the same entries
	for fields := record.Field; len(fields) > 0; children.SkipChildren() {
		child, _ := children.Next()
		if child == nil {
			return
		} else if child.Tag == dwarf.TagMember {
			r.members[fields[0]], fields = r.position(child), fields[1:]
		}
	}
}

func (r *debugReader) nameFiles(unit *dwarf.Entry) {
	// The build may be from the cache, and so from another folder.
	dir, _ := unit.Val(dwarf.AttrCompDir).(string)
	names := map[string]string{}
	for _, name := range r.known {
		names[pathKey(filepath.Join(dir, name))] = name
	}
	for i, file := range r.files {
		if !filepath.IsAbs(file) {
			file = filepath.Join(dir, file)
		}
		r.files[i] = cmp.Or(names[pathKey(strings.ReplaceAll(file, `\\`, "/"))], file)
	}
}

// pathKey is the same for a path and for its spelling in debug information, which is that of a C string: a byte beyond ASCII
// is in octal.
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
		e.params = complete(e.params, r.params[e.symbol])
		r.entities = append(r.entities, e)
	} else if len(e.params) > 0 {
		result.typ = pointee(e.params[0].typ)
		r.probed[result.id], r.probedTypes[result.typ] = result, result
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
	return position{r.files[int(file)], int(line)}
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
