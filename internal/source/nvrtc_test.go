//go:build linux && amd64

package source

import (
	"archive/tar"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// compilerMirror has an archive for each component, laid out as NVIDIA's are, and lets a test change their files first.
func compilerMirror(t *testing.T, change func(map[string]tree)) tree {
	components := map[string]tree{
		"cuda_nvrtc": {
			"a/LICENSE": "terms", "a/lib/libnvrtc.so.12.9.86": "compiler", "a/lib/libnvrtc-builtins.so.12.9.86": "builtins",
			"a/lib/libnvrtc.alt.so.12.9.86": "", "a/lib/libnvrtc_static.a": "", "a/lib/stubs/libnvrtc.so": "",
		},
		"libnvjitlink": {"a/lib/libnvJitLink.so.12.9.86": "linker"},
		"cuda_cudart":  {"a/include/cuda_fp16.h": "", "a/lib/libcudart.so.12.9.79": ""},
		"cuda_cccl":    {"a/include/cuda/std/span": ""},
		"cuda_nvcc":    {"a/include/crt/mma.h": "", "a/bin/nvcc": ""},
	}
	change(components)
	mirror, manifest := tree{}, map[string]map[string]download{}
	for name, files := range components {
		archive := files.tarXZ(t, &tar.Header{Name: "a/lib/libnvrtc.so.12", Typeflag: tar.TypeSymlink, Linkname: "/"})
		mirror["/redist/"+name+".tar.xz"] = archive
		manifest[name] = map[string]download{"linux-x86_64": {name + ".tar.xz", fmt.Sprintf("%x", sha256.Sum256([]byte(archive))), json.Number(fmt.Sprint(len(archive)))}}
	}
	text, err := json.Marshal(manifest)
	require.NoError(t, err)
	return mirror.and("/redist/redistrib_"+NVRTCRelease+".json", string(text))
}

func TestFetchNVRTCKeepsTheCompilerAndItsHeaders(t *testing.T) {
	fetcher, server := compilerMirror(t, func(map[string]tree) {}).serve(t)
	var progress strings.Builder
	fetcher.Progress = &progress
	library, err := fetcher.FetchNVRTC(t.Context())
	require.NoError(t, err)
	var kept []string
	for _, file := range filesUnder(t, fetcher.Cache) {
		kept = append(kept, strings.TrimPrefix(file, filepath.Join(fetcher.Cache, "nvrtc-"+NVRTCRelease)+"/"))
	}
	assert.ElementsMatch(t, []string{
		"LICENSE-cuda_nvrtc", "lib/libnvrtc.so.12", "lib/libnvrtc-builtins.so.12.9", "lib/libnvJitLink.so.12",
		"include/cuda_fp16.h", "include/cuda/std/span", "include/crt/mma.h",
	}, kept)
	assert.Equal(t, 5, strings.Count(progress.String(), "checksum matches"))

	server.Close()
	again, err := fetcher.FetchNVRTC(t.Context())
	require.NoError(t, err)
	assert.Equal(t, library, again)
}

func TestAFailedFetchOfNVRTCKeepsNothing(t *testing.T) {
	for want, mirror := range map[string]tree{
		"the manifest has no cuda_cccl archive": compilerMirror(t, func(c map[string]tree) { delete(c, "cuda_cccl") }),
		"the archives have no libnvrtc.so.12":   compilerMirror(t, func(c map[string]tree) { c["cuda_nvrtc"] = tree{} }),
		"lies outside the archive":              compilerMirror(t, func(c map[string]tree) { c["cuda_nvcc"] = tree{"../include/x.h": ""} }),
		"but the manifest says":                 compilerMirror(t, func(map[string]tree) {}).and("/redist/cuda_nvcc.tar.xz", "damaged"),
	} {
		fetcher, _ := mirror.serve(t)
		fetcher.Cache = t.TempDir()
		_, err := fetcher.FetchNVRTC(t.Context())
		require.ErrorContains(t, err, want)
		assert.Empty(t, filesUnder(t, fetcher.Cache))
	}
}

func TestATerminalGetsABar(t *testing.T) {
	var shown strings.Builder
	p := progress{out: &shown, total: 4000, bar: true}
	for range 2 {
		_, _ = p.Write(make([]byte, 2000))
	}
	assert.Equal(t, "\r["+strings.Repeat("#", 20)+strings.Repeat(" ", 20)+"]  50% of 4 kB\r["+strings.Repeat("#", 40)+"] 100% of 4 kB\n", shown.String())
}
