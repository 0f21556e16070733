package compiler

import (
	"cmp"
	"context"
	"debug/elf"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/cudagen/cudagen/core/compiler/internal/confine"
	"github.com/cudagen/cudagen/core/compiler/internal/include"
	"github.com/cudagen/cudagen/core/internal/imageinfo"
	"github.com/cudagen/cudagen/generated/nvjitlink"
	"github.com/cudagen/cudagen/internal/diskcache"
)

// LinkOptions configures [Link]. The zero value and nil are the defaults.
type LinkOptions struct {
	Flags    []string // nvJitLink's options, such as -maxrregcount=64
	CacheDir string   // as in [Options]
}

var linker struct {
	sync.Mutex
	identity string // of its file, once that is loaded
	version  nvjitlink.Version
}

func linkerIdentity() (string, nvjitlink.Version, error) {
	linker.Lock()
	defer linker.Unlock()
	if linker.identity == "" {
		path, version, err := nvjitlink.Loaded()
		if err == nil {
			err = confine.Library(path)
		}
		if err != nil {
			return "", 0, err
		}
		linker.identity, linker.version = fmt.Sprint(version, include.StampOf(path)), version
	}
	return linker.identity, linker.version, nil
}

var inputTypes = map[Kind]nvjitlink.InputType{Cubin: nvjitlink.InputCubin, PTX: nvjitlink.InputPTX, LTOIR: nvjitlink.InputLTOIR}

// Link links images into a cubin for an architecture such as sm_90, which has all their symbols. Those that are LTO-IR are
// optimised together. A cubin or PTX is compiled for linking with the flag -rdc=true. If a symbol is missing or defined twice,
// or the linker refuses them otherwise, the error is an [*Error].
//
// nvJitLink is a library of its own, which must be no older than the NVRTC that made the images. When ctx is done, Link
// returns its error at once, and the linker finishes in the background.
func Link(ctx context.Context, images []*Image, arch string, options *LinkOptions) (*Image, error) {
	if ctx == nil {
		return nil, errNilContext
	} else if !strings.HasPrefix(arch, "sm_") || len(images) == 0 {
		return nil, fmt.Errorf("compiler: linking %d images for %q; it takes at least one, and an architecture such as sm_90", len(images), arch)
	}
	o := cmp.Or(options, &LinkOptions{})
	if err := checkArch(arch, o.Flags); err != nil {
		return nil, err
	}
	l := linking{flags: append([]string{"-arch=" + arch}, o.Flags...), result: Image{Kind: Cubin, Arch: arch}}
	var contents []string
	for i, image := range images {
		if image == nil || len(image.Code) == 0 || inputTypes[image.Kind] == 0 {
			return nil, fmt.Errorf("compiler: image %d is not a cubin, PTX or LTO-IR", i)
		} else if err := imageinfo.CheckWhole(image.Code); err != nil {
			return nil, fmt.Errorf("compiler: image %d is %w", i, err)
		} else if image.Kind == Cubin && len(image.Code) > 16 && elf.Type(image.Code[16]) == elf.ET_EXEC { // which the linker would pass over
			return nil, fmt.Errorf("compiler: image %d is a whole module, and cannot be linked; compile it with -rdc=true", i)
		}
		if image.Kind == LTOIR && !slices.Contains(l.flags, "-lto") {
			l.flags = append(l.flags, "-lto")
		}
		l.add(image)
		contents = append(contents, image.Kind.String(), string(image.Code))
	}
	identity, version, err := linkerIdentity()
	if err != nil {
		return nil, err
	}
	l.lenient = version < 13000
	return job{
		key:    diskcache.KeyOf([]string{identity, "checked", fmt.Sprint(l.result.Symbols)}, l.flags, contents, l.result.Includes),
		stamps: func() ([]include.Stamp, bool) { return nil, true },
		build:  l.build,
	}.do(ctx, o.CacheDir)
}

// linking is the work of nvJitLink on some images.
type linking struct {
	flags   []string
	inputs  []Image
	result  Image
	lenient bool // the linker may not say that LTO-IR defines what another kind of image does
}

// add copies an image, since the work may outlast the call.
func (l *linking) add(image *Image) {
	l.inputs = append(l.inputs, Image{Kind: image.Kind, Code: append(slices.Clone(image.Code), 0)}) // PTX is read up to a NUL
	if l.result.Symbols == nil && len(image.Symbols) > 0 {
		l.result.Symbols = map[string]string{}
	}
	maps.Copy(l.result.Symbols, image.Symbols)
	l.result.Includes = slices.Compact(slices.Sorted(slices.Values(append(l.result.Includes, image.Includes...))))
}

// checkDefinitions finds a symbol that two images define. nvJitLink would print that, keep the first and succeed.
func (l linking) checkDefinitions() error {
	definedBy := map[string]int{}
	for i, input := range l.inputs {
		if input.Kind == LTOIR {
			continue
		}
		for _, symbol := range imageinfo.Defined(input.Code) {
			if first, ok := definedBy[symbol]; ok {
				return &Error{Log: fmt.Sprintf("images %d and %d both define %s", first, i, symbol), Err: errLinking}
			}
			definedBy[symbol] = i
		}
	}
	optimised := slices.DeleteFunc(slices.Clone(l.inputs), func(input Image) bool { return input.Kind != LTOIR })
	if !l.lenient || len(optimised) == 0 || len(definedBy) == 0 {
		return nil
	}
	// LTO-IR cannot be read, and the PTX that is made of it can.
	ptx, _, err := runLinker(append(slices.Clip(l.flags), "-ptx"), optimised, func(handle nvjitlink.Handle) ([]byte, error) {
		text, err := nvjitlink.GetLinkedPTX(handle)
		return []byte(text), err
	})
	for _, symbol := range imageinfo.Defined(ptx) {
		if first, ok := definedBy[symbol]; ok {
			return &Error{Log: fmt.Sprintf("image %d and one that is LTO-IR both define %s", first, symbol), Err: errLinking}
		}
	}
	return err
}

var (
	errLinking  = errors.New("the images cannot be linked")
	loggedError = regexp.MustCompile(`(?m)^error\s*:`)
)

func (l linking) build(context.Context) (_ *Image, err error) {
	if err := l.checkDefinitions(); err != nil {
		return nil, err
	}
	if l.result.Code, l.result.Log, err = runLinker(l.flags, l.inputs, nvjitlink.GetLinkedCubin); err != nil {
		return nil, err
	}
	return &l.result, nil
}

func runLinker(flags []string, inputs []Image, take func(nvjitlink.Handle) ([]byte, error)) (code []byte, log string, err error) {
	handle, err := nvjitlink.Create(flags)
	if handle == 0 { // one that failed may still have a log
		return nil, "", err
	}
	defer func() { _ = nvjitlink.Destroy(&handle) }()
	for i := 0; i < len(inputs) && err == nil; i++ {
		input := inputs[i]
		if input.Kind != PTX {
			input.Code = input.Code[:len(input.Code)-1]
		}
		err = nvjitlink.AddData(handle, inputTypes[input.Kind], input.Code, fmt.Sprint("image ", i))
	}
	if err == nil {
		err = nvjitlink.Complete(handle)
	}
	if err == nil {
		code, err = take(handle)
	}
	if err == nil && len(code) == 0 {
		err = errors.New("nvJitLink makes no cubin with these flags")
	}
	if log, _ = nvjitlink.GetErrorLog(handle); err == nil && loggedError.MatchString(log) {
		err = errLinking // as when LTO-IR and a cubin define the same symbol
	}
	if err != nil {
		return nil, "", &Error{Log: log, Err: err}
	}
	return code, log, nil
}
