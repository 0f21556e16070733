package compiler

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/cudagen/cudagen/core/compiler/internal/include"
	"github.com/cudagen/cudagen/generated/nvrtc"
	"github.com/cudagen/cudagen/internal/diskcache"
)

// findHeaders lists the folders of NVIDIA's headers: those that NVRTC brings itself, from 13.3 on, and then those of its
// installation, which may have the libraries' too.
func (i *installation) findHeaders() {
	others := []string{os.Getenv("CUDA_HOME"), os.Getenv("CUDA_PATH"), os.Getenv("CONDA_PREFIX"), "/usr/local/cuda"}
	i.IncludeDirs = include.Toolkit(i.Path, int(i.Version/1000), slices.DeleteFunc(others, func(root string) bool { return !filepath.IsAbs(root) }))
	if i.Version < 13030 {
		return
	}
	root := diskcache.Store()
	key := diskcache.KeyOf([]string{fmt.Sprint(i.stamps)})
	if i.bundled, _ = filepath.Abs(filepath.Join(root, fmt.Sprintf("headers-%v-%x", i.Version, key[:4]))); root == "" || !i.unpack() {
		i.bundled = ""
		return
	}
	i.IncludeDirs = append([]string{filepath.Join(i.bundled, "cccl"), i.bundled}, i.IncludeDirs...)
}

// unpack has NVRTC write its headers, unless they are there. It locks the folder against other processes.
func (i *installation) unpack() bool {
	if os.MkdirAll(i.bundled, 0o700) != nil || !(diskcache.Cache{Dir: i.bundled}).Usable() {
		return false
	}
	_, err := nvrtc.InstallBundledHeaders(i.bundled, nvrtc.InstallHeadersSkipIfExists)
	return err == nil
}

// keepHeaders unpacks the headers again if the cache has been deleted.
func (i *installation) keepHeaders() {
	if i.bundled == "" {
		return
	} else if _, err := os.Stat(filepath.Join(i.bundled, "cuda_fp16.h")); err != nil {
		i.unpack() // or else the compile names the header that is missing
	}
}
