package kernels

import (
	"context"
	"fmt"
	"slices"

	"github.com/cudagen/cudagen/core/compiler"
	"github.com/cudagen/cudagen/generated/nvrtc"
)

type nvrtcBackend struct{}

// openNVRTC loads a library, or the one that a search finds.
func openNVRTC(path string) (*toolchain, error) {
	if path != "" {
		if err := nvrtc.Load(path); err != nil {
			return nil, err
		}
	}
	info, err := compiler.Describe()
	if err != nil {
		return nil, fmt.Errorf("%w; this command takes that path from CUDAGEN_NVRTC", err)
	}
	return &toolchain{nvrtcBackend{}, info, "NVRTC"}, nil
}

func (nvrtcBackend) compile(ctx context.Context, u unit) (*compiler.Image, error) {
	if u.debug {
		u.flags = append(slices.Clip(u.flags), "--device-debug", "--undefine-macro=__CUDACC_DEBUG__")
	}
	return compiler.Compile(ctx, u.text+u.more, u.target.String(), &compiler.Options{FileName: u.name, Dir: u.dir, Names: u.names, Flags: u.flags})
}
