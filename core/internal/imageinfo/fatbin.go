package imageinfo

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"fmt"
	"iter"
	"slices"
	"strings"

	"github.com/pierrec/lz4/v4"
)

// part is one of a fatbin's images.
type part struct {
	Kind, _      uint16
	HeaderSize   uint32
	PaddedSize   uint64
	PackedSize   uint32
	_            uint32
	Minor, Major uint16 // the version of PTX
	Arch         uint32
	_            uint64
	Flags        uint64
	_            uint64
	UnpackedSize uint64
}

const (
	partHeader         = 64
	ptxPart, cubinPart = 1, 2
	lz4Flag, zstdFlag  = 0x2000, 0x8000
)

// parts returns each part of a fatbin with its bytes, as far as the image goes.
func parts(image []byte) iter.Seq2[part, []byte] {
	return func(yield func(part, []byte) bool) {
		for rest := image[min(int(le.Uint16(image[6:])), len(image)):]; ; {
			var p part
			if _, err := binary.Decode(rest, le, &p); err != nil || p.HeaderSize < partHeader {
				return
			}
			rest = rest[min(uint64(p.HeaderSize), uint64(len(rest))):]
			size := min(p.PaddedSize, uint64(len(rest)))
			if !yield(p, rest[:size]) {
				return
			}
			rest = rest[size:]
		}
	}
}

func fatbin(image []byte) string {
	var phrases []string
	for p := range parts(image) {
		phrase := fmt.Sprintf("machine code for sm_%d", p.Arch)
		if p.Kind == ptxPart {
			phrase = fmt.Sprintf("PTX for sm_%d that needs CUDA %s", p.Arch, releaseOfPTX(int(p.Major), int(p.Minor)))
		}
		phrases = append(phrases, phrase)
	}
	if phrases == nil {
		return ""
	}
	return "a fatbin of " + strings.Join(slices.Compact(phrases), ", ")
}

// nearest returns the PTX or cubin in a fatbin that is for the newest architecture up to arch, or nil if it cannot be read.
func nearest(image []byte, arch int) []byte {
	var best part
	var data []byte
	for p, stored := range parts(image) {
		if (p.Kind == ptxPart || p.Kind == cubinPart) && best.Arch < p.Arch && int64(p.Arch) <= int64(arch) {
			best, data = p, stored
		}
	}
	packed := data[:min(uint64(best.PackedSize), uint64(len(data)))]
	switch {
	case best.Flags&lz4Flag != 0:
		const mostGain = 255
		data = make([]byte, min(best.UnpackedSize, mostGain*uint64(len(packed))))
		if _, err := lz4.UncompressBlock(packed, data); err != nil {
			return nil
		}
	case best.Flags&zstdFlag != 0:
		return unzstd(packed, best.UnpackedSize)
	}
	return data
}

// unzstd returns nil for bytes that are damaged. It presents them as an ELF file's compressed section, since that is the one way to
// the standard library's decoder, and another would add 0.5 MB to every program.
func unzstd(packed []byte, size uint64) []byte {
	var file struct {
		elf.Header64
		Section elf.Section64
		elf.Chdr64
	}
	header, section, prefix := binary.Size(file.Header64), binary.Size(file.Section), binary.Size(file.Chdr64)
	file.Header64 = elf.Header64{Version: uint32(elf.EV_CURRENT), Shoff: uint64(header), Shentsize: uint16(section), Shnum: 1}
	copy(file.Ident[:], append([]byte(elfMagic), byte(elf.ELFCLASS64), byte(elf.ELFDATA2LSB), byte(elf.EV_CURRENT)))
	file.Section = elf.Section64{Type: uint32(elf.SHT_PROGBITS), Flags: uint64(elf.SHF_COMPRESSED), Off: uint64(header + section), Size: uint64(prefix + len(packed))}
	file.Chdr64 = elf.Chdr64{Type: uint32(elf.COMPRESS_ZSTD), Size: size}
	front, _ := binary.Append(nil, le, file)
	f, err := elf.NewFile(bytes.NewReader(append(front, packed...)))
	if err != nil {
		return nil
	}
	data, _ := f.Sections[0].Data()
	return data
}
