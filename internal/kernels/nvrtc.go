package kernels

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/cudagen/cudagen/core/compiler"
	"github.com/cudagen/cudagen/generated/nvjitlink"
	"github.com/cudagen/cudagen/generated/nvrtc"
	"github.com/cudagen/cudagen/internal/diskcache"
	fetch "github.com/cudagen/cudagen/internal/source"
)

type nvrtcBackend struct {
	path  string
	major int
}

// openNVRTC loads a library, or the one that a search finds, or else the one that `cudagen fetch nvrtc` has left.
func openNVRTC(path string) (*toolchain, error) {
	if fetched, ok := fetch.CompilerIn(diskcache.Store()); ok && path == "" {
		if _, _, err := nvrtc.Loaded(); errors.Is(err, nvrtc.ErrNoLibrary) {
			path = fetched.NVRTC
		}
	}
	if path != "" {
		if err := nvrtc.Load(path); err != nil {
			return nil, err
		}
	}
	info, err := compiler.Describe()
	if errors.Is(err, nvrtc.ErrNoLibrary) {
		return nil, fmt.Errorf("NVRTC is not installed; run `cudagen fetch nvrtc`, or name the library in CUDAGEN_NVRTC\n%w", err)
	} else if err != nil {
		return nil, err
	}
	return &toolchain{backend: nvrtcBackend{info.Path, int(info.Version) / 1000}, Info: info, name: "NVRTC"}, nil
}

func (nvrtcBackend) compile(ctx context.Context, u unit) (*compiler.Image, error) {
	if u.debug {
		u.flags = append(slices.Clip(u.flags), "--device-debug", "--undefine-macro=__CUDACC_DEBUG__")
	}
	if u.relocatable {
		u.flags = append(slices.Clip(u.flags), "--relocatable-device-code=true")
	}
	return compiler.Compile(ctx, u.text+u.tail+u.checks, u.target.String(), &compiler.Options{FileName: u.name, Dir: u.dir, Names: u.names, Flags: u.flags})
}

var linkerFile = regexp.MustCompile(`^(libnvJitLink\.so\.\d+|nvJitLink_\d+_0\.dll)$`)

var assemblerFlag = regexp.MustCompile(`^--?(maxrregcount|Xptxas|ptxas-options)[= ]\s*(.*)`)

// assemble needs nvJitLink, since NVRTC reads no PTX. The one beside NVRTC is of its release.
func (n nvrtcBackend) assemble(ctx context.Context, ptx []byte, u unit) ([]byte, error) {
	beside, _ := os.ReadDir(filepath.Dir(n.path))
	if i := slices.IndexFunc(beside, func(e os.DirEntry) bool { return linkerFile.MatchString(e.Name()) }); i >= 0 {
		if err := nvjitlink.Load(filepath.Join(filepath.Dir(n.path), beside[i].Name())); err != nil {
			return nil, err
		}
	}
	// The package promises the drivers of NVRTC's major release, which may not load another's code.
	if path, version, err := nvjitlink.Loaded(); err != nil {
		return nil, err
	} else if int(version)/1000 != n.major {
		return nil, fmt.Errorf("%s is nvJitLink %v, and NVRTC %d needs one of its own major release; install that beside NVRTC", path, version, n.major)
	}
	var o compiler.LinkOptions
	for _, flag := range u.flags {
		if m := assemblerFlag.FindStringSubmatch(flag); m != nil {
			o.Flags = append(o.Flags, "-"+strings.Replace(m[1], "ptxas-options", "Xptxas", 1)+"="+m[2])
		}
	}
	image, err := compiler.Link(ctx, []*compiler.Image{{Kind: compiler.PTX, Code: ptx}}, u.target.String(), &o)
	if err != nil {
		return nil, err
	}
	return image.Code, nil
}
