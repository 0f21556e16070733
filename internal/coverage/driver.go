package coverage

import (
	"bytes"
	"debug/elf"
	"debug/pe"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/cudagen/cudagen/internal/library"
)

// Library is what a shared library exports of an API.
type Library struct {
	Path    string
	Exports []string // sorted
}

// ReadLibrary lists the functions of an API that a Linux or Windows library exports, without loading it.
func ReadLibrary(l *library.Library, path string) (*Library, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	var magic [2]byte
	if _, err := file.ReadAt(magic[:], 0); err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	read := elfExports
	if string(magic[:]) == "MZ" {
		read = peExports
	}
	names, err := read(file)
	if err != nil {
		return nil, fmt.Errorf("%s is not a Linux or Windows shared library: %w", path, err)
	}
	names = slices.DeleteFunc(plainNames(l, names), func(name string) bool { return !belongs(l, name) })
	if len(names) == 0 {
		return nil, fmt.Errorf("%s exports no function of %s", path, l.Header)
	}
	slices.Sort(names)
	return &Library{Path: path, Exports: slices.Compact(names)}, nil
}

// plainNames takes the release out of the symbols that have one in them.
func plainNames(l *library.Library, names []string) []string {
	if l.VersionedSymbols == "" {
		return names
	}
	parts := strings.NewReplacer(`\{name\}`, `(\w+?)`, `\{major\}`, `\d+`, `\{minor\}`, `\d+`)
	versioned := regexp.MustCompile("^" + parts.Replace(regexp.QuoteMeta(l.VersionedSymbols)) + "$")
	for i, name := range names {
		names[i] = versioned.ReplaceAllString(name, "$1")
	}
	return names
}

var wordStart = regexp.MustCompile(`^[A-Z_]\w*$`)

// belongs reports whether a symbol is one of the library's prefixes and then another word.
func belongs(l *library.Library, name string) bool {
	return !l.Omits(name) && (len(l.Prefixes) == 0 || slices.ContainsFunc(l.Prefixes, func(prefix string) bool {
		rest, ok := strings.CutPrefix(name, prefix)
		return ok && (wordStart.MatchString(rest) || strings.HasSuffix(prefix, "_"))
	}))
}

func (l *Library) has(symbol string) bool {
	_, found := slices.BinarySearch(l.Exports, symbol)
	return found
}

func elfExports(r io.ReaderAt) ([]string, error) {
	file, err := elf.NewFile(r)
	if err != nil {
		return nil, err
	}
	symbols, err := file.DynamicSymbols()
	var names []string
	for _, s := range symbols {
		if kind := elf.ST_TYPE(s.Info); s.Section != elf.SHN_UNDEF && (kind == elf.STT_FUNC || kind == elf.STT_GNU_IFUNC) {
			names = append(names, s.Name)
		}
	}
	return names, err
}

// peExports reads the export table itself, since debug/pe lists only imports.
func peExports(r io.ReaderAt) ([]string, error) {
	file, err := pe.NewFile(r)
	if err != nil {
		return nil, err
	}
	header, ok := file.OptionalHeader.(*pe.OptionalHeader64)
	if !ok {
		return nil, errors.New("it is not a 64-bit DLL")
	}
	address := header.DataDirectory[pe.IMAGE_DIRECTORY_ENTRY_EXPORT].VirtualAddress
	i := slices.IndexFunc(file.Sections, func(s *pe.Section) bool { return address-s.VirtualAddress < s.VirtualSize })
	if address == 0 || i < 0 {
		return nil, errors.New("it has no export table")
	}
	section, err := file.Sections[i].Data()
	if err != nil {
		return nil, err
	}
	at := func(address uint32) []byte {
		return section[min(uint64(address-file.Sections[i].VirtualAddress), uint64(len(section))):]
	}
	var directory struct {
		_         [6]uint32
		NameCount uint32
		_         uint32
		Names     uint32
	}
	damaged := errors.New("its export table is damaged")
	if _, err := binary.Decode(at(address), binary.LittleEndian, &directory); err != nil {
		return nil, damaged
	}
	pointers := at(directory.Names)
	if uint64(len(pointers)) < 4*uint64(directory.NameCount) {
		return nil, damaged
	}
	const longestName = 256 // mangled C++ names may be longer, and are of no interest
	var names []string
	for n := range int(directory.NameCount) {
		text := at(binary.LittleEndian.Uint32(pointers[4*n:]))
		if len(text) == 0 {
			return nil, damaged
		}
		if name, _, ended := bytes.Cut(text[:min(len(text), longestName)], []byte{0}); ended {
			names = append(names, string(name))
		}
	}
	return names, nil
}
