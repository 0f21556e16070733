package imageinfo

import (
	"bytes"
	"cmp"
	"regexp"
	"strconv"
	"strings"
)

var ptxParameter = regexp.MustCompile(`\.param\b[^,]*?\.[a-z]+(\d+)(?:x(\d))?\s[^,\[]*(?:\[\s*(\d+)\s*\])?`)

// Parameters returns the sizes of each kernel's parameters, by its symbol. Of a fatbin it reads one part for arch, such as 90,
// since CUDA gives a kernel the same parameters on every architecture.
func Parameters(image []byte, arch int) map[string][]uint64 {
	if bytes.HasPrefix(image, []byte(fatbinMagic)) && len(image) >= fatbinHeader {
		image = nearest(image, arch)
	}
	kernels := map[string][]uint64{}
	switch {
	case bytes.HasPrefix(image, []byte(elfMagic)):
		file := openELF(image)
		for i := 0; file != nil && i < len(file.Sections); i++ {
			if symbol, ok := strings.CutPrefix(file.Sections[i].Name, ".nv.info."); ok {
				if info, err := file.Sections[i].Data(); err == nil {
					kernels[symbol] = cubinParameters(info)
				}
			}
		}
	default:
		for _, entry := range bytes.Split(withoutComments(image), []byte(".entry"))[1:] {
			header, _, _ := bytes.Cut(entry, []byte("{"))
			symbol, list, _ := bytes.Cut(header, []byte("("))
			if bytes.Contains(header, []byte(".texref")) || bytes.Contains(header, []byte(".surfref")) {
				continue // a parameter without a size
			}
			list, _, _ = bytes.Cut(list, []byte(")"))
			sizes := []uint64{}
			for _, m := range ptxParameter.FindAllSubmatch(list, -1) {
				sizes = append(sizes, number(m[1])/8*number(m[2])*number(m[3]))
			}
			if len(sizes) == bytes.Count(list, []byte(".param")) {
				kernels[string(bytes.TrimSpace(symbol))] = sizes
			}
		}
	}
	return kernels
}

// withoutComments drops PTX's comments, and its strings, which may look like one.
func withoutComments(ptx []byte) (code []byte) {
	for {
		at := bytes.IndexAny(ptx, `/"`)
		if at < 0 {
			return append(code, ptx...)
		}
		code, ptx = append(append(code, ptx[:at]...), ' '), ptx[at:]
		skip, end := 1, ""
		switch {
		case ptx[0] == '"':
			end = `"`
		case bytes.HasPrefix(ptx, []byte("//")):
			end = "\n"
		case bytes.HasPrefix(ptx, []byte("/*")):
			skip, end = 2, "*/"
		}
		_, ptx, _ = bytes.Cut(ptx[skip:], []byte(end))
	}
}

// number reads digits, of which none mean 1.
func number(digits []byte) uint64 {
	n, _ := strconv.ParseUint(cmp.Or(string(digits), "1"), 10, 64)
	return n
}

// cubinParameters reads a kernel's attributes, each of which has a form, a kind and a length.
func cubinParameters(info []byte) []uint64 {
	sizes := []uint64{}
	const sized, parameter, largeParameter = 4, 0x17, 0x45
	for len(info) >= 4 {
		form, kind, value := info[0], info[1], info[4:]
		if form == sized {
			value = value[:min(int(le.Uint16(info[2:])), len(value))]
		} else {
			value = nil
		}
		if info = info[4+len(value):]; len(value) < 12 || kind != parameter && kind != largeParameter {
			continue
		}
		ordinal := int(le.Uint16(value[4:]))
		sizes = append(sizes, make([]uint64, max(ordinal+1-len(sizes), 0))...)
		if sizes[ordinal] = uint64(le.Uint16(value[8:])); kind == parameter {
			sizes[ordinal] = uint64(le.Uint32(value[8:]) >> 18)
		}
	}
	return sizes
}
