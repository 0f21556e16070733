package imageinfo

import (
	"bytes"
	"debug/elf"
	"fmt"
	"regexp"
	"slices"
)

// CheckWhole refuses a binary image that is shorter than its header says. The driver and the linker would read past its end.
func CheckWhole(image []byte) error {
	need := uint64(1)
	end := func(offset, size uint64) uint64 { return min(offset, 1<<62) + min(size, 1<<62) }
	switch {
	case bytes.HasPrefix(image, []byte(elfMagic)):
		if need = elfHeader; len(image) >= elfHeader { // the tables of segments and sections come last in a cubin
			need = max(
				end(le.Uint64(image[32:]), uint64(le.Uint16(image[54:]))*uint64(le.Uint16(image[56:]))),
				end(le.Uint64(image[40:]), uint64(le.Uint16(image[58:]))*uint64(le.Uint16(image[60:]))),
			)
		}
	case bytes.HasPrefix(image, []byte(fatbinMagic)):
		if need = fatbinHeader; len(image) >= fatbinHeader {
			need = end(uint64(le.Uint16(image[6:])), le.Uint64(image[8:]))
		}
	}
	if uint64(len(image)) < need {
		return fmt.Errorf("empty or truncated: it has %d bytes, and needs %d", len(image), need)
	}
	return nil
}

// ptxDefinition passes over the directives, their operands and a function's results, up to the name.
var ptxDefinition = regexp.MustCompile(`(?m)^\.visible(?:\s*(?:\.\w+\b|\d+\b|\([^)]*\)))*\s*([A-Za-z_$][\w$]*)`)

// Defined returns, sorted, the symbols that PTX or a cubin defines and that nothing linked with it may define too.
func Defined(image []byte) (names []string) {
	if !bytes.HasPrefix(image, []byte(elfMagic)) || len(image) < elfHeader {
		for _, m := range ptxDefinition.FindAllSubmatch(image, -1) {
			names = append(names, string(m[1]))
		}
		return slices.Compact(slices.Sorted(slices.Values(names)))
	}
	file := openELF(image)
	if file == nil {
		return nil
	}
	symbols, _ := file.Symbols()
	for _, s := range symbols {
		if elf.ST_BIND(s.Info) == elf.STB_GLOBAL && s.Section != elf.SHN_UNDEF && s.Section < elf.SHN_LORESERVE {
			names = append(names, s.Name)
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(names)))
}

// openELF returns nil for a cubin that cannot be read.
func openELF(image []byte) *elf.File {
	if len(image) < elfHeader {
		return nil
	}
	image = slices.Clone(image)
	le.PutUint32(image[20:], uint32(elf.EV_CURRENT)) // where CUDA 12 writes its release
	file, _ := elf.NewFile(bytes.NewReader(image))
	return file
}
