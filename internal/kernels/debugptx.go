package kernels

import (
	"cmp"
	"debug/dwarf"
	"encoding/binary"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// Debug information is read from PTX, which spells out its bytes. To assemble that first would double the time of a build.

// debugPTX is what the PTX of a debug build holds.
type debugPTX struct {
	data      *dwarf.Data    // nil if there is no device code
	files     map[int]string // by the number that declarations have
	functions []string
	externs   []string           // the functions that it calls and does not define
	params    map[string][]int64 // of each kernel, the size of each that is a struct, and 0 for any other
}

var (
	ptxFileLine = regexp.MustCompile(`^\.file\s+(\d+)\s+"(.*)"`)
	ptxStruct   = regexp.MustCompile(`\[(\d+)\]`)
)

func readDebugPTX(code []byte) (p debugPTX, err error) {
	p.files, p.params = map[int]string{}, map[string][]int64{}
	sections := map[string][]byte{}
	var section, kernel string
	for line := range strings.Lines(string(code)) {
		line = strings.TrimSpace(line)
		switch directive, rest, _ := strings.Cut(strings.Replace(line, "\t", " ", 1), " "); {
		case directive == ".section":
			section = strings.Trim(rest, " \t{}")
		case section != "" && strings.HasPrefix(directive, ".b"):
			sections[section] = appendData(sections[section], directive, rest)
		case directive == ".file":
			if m := ptxFileLine.FindStringSubmatch(line); m != nil {
				n, _ := strconv.Atoi(m[1])
				p.files[n] = m[2]
			}
		case directive == ".param" && kernel != "":
			var size int64
			if m := ptxStruct.FindStringSubmatch(rest); m != nil {
				size, _ = strconv.ParseInt(m[1], 10, 64)
			}
			p.params[kernel] = append(p.params[kernel], size)
		case line == ")" || line == "{":
			kernel = ""
		case strings.Contains(line, ".entry") || strings.Contains(line, ".func"):
			m := ptxHead.FindStringSubmatch(line)
			switch {
			case m == nil:
			case m[1] == ".extern":
				p.externs = append(p.externs, m[4])
			case m[3] == ".entry":
				kernel, p.params[m[4]] = m[4], nil
			default:
				p.functions = append(p.functions, m[4])
			}
		}
	}
	if info := sections[".debug_info"]; len(info) > 0 {
		p.data, err = dwarf.New(sections[".debug_abbrev"], nil, nil, info, nil, nil, nil, sections[".debug_str"])
	}
	return p, err
}

// appendData adds the numbers of a directive such as .b32. A label gives 0: it is an address, or the start of a section.
func appendData(data []byte, directive, numbers string) []byte {
	bits, _ := strconv.Atoi(directive[2:])
	numbers, _, _ = strings.Cut(numbers, "//")
	for number := range strings.SplitSeq(numbers, ",") {
		number = strings.TrimSpace(number)
		signed, _ := strconv.ParseInt(number, 0, 64)
		unsigned, _ := strconv.ParseUint(number, 0, 64)
		data = binary.LittleEndian.AppendUint64(data, cmp.Or(unsigned, uint64(signed)))[:len(data)+min(bits/8, 8)]
	}
	return data
}

// complete returns a kernel's parameters with a blank for each that nvcc does not describe, which is a large struct that the
// kernel never reads. Where several have one size, there is no telling which of them is described.
func complete(described []parameter, sizes []int64) []parameter {
	if len(described) >= len(sizes) {
		return described
	}
	sizeOf := func(p parameter) int64 {
		if _, ok := bare(p.typ).(*dwarf.StructType); ok {
			return p.typ.Size()
		}
		return 0
	}
	lacking := map[int64]int{}
	for _, size := range sizes {
		lacking[size]++
	}
	for _, p := range described {
		lacking[sizeOf(p)]--
	}
	described = slices.DeleteFunc(slices.Clone(described), func(p parameter) bool { return lacking[sizeOf(p)] != 0 })
	params := make([]parameter, len(sizes))
	for i, size := range sizes {
		if lacking[size] == 0 && len(described) > 0 {
			params[i], described = described[0], described[1:]
		}
	}
	return params
}
