package compiler

import (
	"path/filepath"
	"slices"
	"sync"

	"github.com/cudagen/cudagen/core/compiler/internal/confine"
	"github.com/cudagen/cudagen/core/compiler/internal/include"
	"github.com/cudagen/cudagen/generated/nvrtc"
)

// Info describes the NVRTC in use.
type Info struct {
	Version     nvrtc.Version
	Path        string
	Archs       []int    // ascending, such as 90 for sm_90
	IncludeDirs []string // where the toolkit's headers were found
}

// installation is the NVRTC in use.
type installation struct {
	Info
	stamps  []include.Stamp // of its files, since its version has no patch level
	bundled string          // the folder of the headers that it brings, if it does
}

var inUse struct {
	sync.Mutex
	*installation
}

// Describe returns the NVRTC in use, which it loads unless [nvrtc.Load] or a compile has. If there is none, the error
// matches [nvrtc.ErrNoLibrary] and says how to install it.
func Describe() (Info, error) {
	i, err := describe()
	if err != nil {
		return Info{}, err
	}
	return Info{i.Version, i.Path, slices.Clone(i.Archs), slices.Clone(i.IncludeDirs)}, nil
}

func describe() (*installation, error) {
	inUse.Lock()
	defer inUse.Unlock()
	if inUse.installation != nil {
		inUse.keepHeaders()
		return inUse.installation, nil
	}
	path, version, err := nvrtc.Loaded()
	if err != nil {
		return nil, err
	}
	if err := confine.Library(path); err != nil {
		return nil, err
	}
	archs, err := nvrtc.GetSupportedArchs()
	if err != nil {
		return nil, err
	}
	i := &installation{Info: Info{Version: version, Path: path}}
	for _, arch := range archs {
		i.Archs = append(i.Archs, int(arch))
	}
	slices.Sort(i.Archs)
	i.stamps = []include.Stamp{include.StampOf(path), include.StampOf(filepath.Join(filepath.Dir(path), "libnvrtc-builtins.so."+version.String()))}
	i.findHeaders()
	inUse.installation = i
	return i, nil
}
