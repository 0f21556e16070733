// Package imageinfo reads PTX, cubins and fatbins for what the driver and the linker do not check, or do not explain.
package imageinfo

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"regexp"
)

const (
	elfMagic, elfHeader       = "\x7fELF", 64
	fatbinMagic, fatbinHeader = "\x50\xed\x55\xba", 16
)

var (
	le         = binary.LittleEndian
	ptxVersion = regexp.MustCompile(`(?m)^\s*\.version\s+(\d+)\.(\d+)`)
	ptxTarget  = regexp.MustCompile(`\.target\s+(\w+)`)
	release    = regexp.MustCompile(`Cuda compilation tools, release (\d+\.\d+)`)
)

// Describe returns a phrase such as "PTX 9.2 for sm_80, which needs CUDA 13.2", or nothing for bytes that are no image.
func Describe(image []byte) string {
	switch {
	case bytes.HasPrefix(image, []byte(elfMagic)) && len(image) >= elfHeader:
		return cubin(image)
	case bytes.HasPrefix(image, []byte(fatbinMagic)) && len(image) >= fatbinHeader:
		return fatbin(image)
	}
	version, target := ptxVersion.FindSubmatch(image), ptxTarget.FindSubmatch(image)
	if version == nil || target == nil {
		return ""
	}
	var major, minor int
	_, _ = fmt.Sscan(string(version[1])+" "+string(version[2]), &major, &minor)
	return fmt.Sprintf("PTX %d.%d for %s, which needs CUDA %s", major, minor, target[1], releaseOfPTX(major, minor))
}

func releaseOfPTX(major, minor int) string {
	if major == 8 && minor >= 6 { // CUDA 12.6 kept PTX 8.5
		minor++
	}
	return fmt.Sprintf("%d.%d", major+4, minor)
}

func cubin(image []byte) string {
	arch := image[48]
	if abi := image[8]; abi >= 8 {
		arch = image[49]
	}
	text := fmt.Sprintf("machine code for sm_%d", arch)
	if m := release.FindSubmatch(image); m != nil {
		return text + ", from CUDA " + string(m[1])
	} else if version := le.Uint32(image[20:]); version >= 100 { // where ELF has 1
		return fmt.Sprintf("%s, from CUDA %d.%d", text, version/10, version%10)
	}
	return text
}
