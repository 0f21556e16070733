//go:build linux && amd64

package kernels

import (
	"archive/zip"
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cudagen/cudagen/internal/source"
	"github.com/cudagen/cudagen/tests/fixture"
)

func TestAFetchedNVRTCIsAllThatGeneratingNeeds(t *testing.T) {
	t.Parallel()
	p := newProject(t, "12.9", map[string]string{"a.cu": "#include <cuda_fp16.h>\n__global__ void k(half *) {}"})
	p = p.with("CUDAGEN_NVRTC=", "CUDAGEN_CACHE="+t.TempDir(), "LD_LIBRARY_PATH=", "CUDA_HOME=", "CUDA_PATH=", "CONDA_PREFIX=", "VIRTUAL_ENV=")
	said, code := p.try("cudagen", "kernels", "a.cu", "-o", "out", "--arch", "75")
	if code == 0 {
		t.Skip("this machine has an NVRTC of its own")
	}
	assert.Regexp(t, "^cudagen: NVRTC is not installed; run `cudagen fetch nvrtc`", said)
	assert.Contains(t, p.run("cudagen", "doctor"), "`cudagen fetch nvrtc`")

	lib, include := filepath.Dir(fixture.NVRTC(t, "12.9")), fixture.Include(t, "12.9")
	mirror, manifest := fstest.MapFS{}, map[string]map[string]map[string]string{}
	for component, files := range map[string]map[string]string{
		"cuda_nvrtc":   {"lib/libnvrtc.so.12.9.86": lib + "/libnvrtc.so.12", "lib/libnvrtc-builtins.so.12.9.86": lib + "/libnvrtc-builtins.so.12.9"},
		"libnvjitlink": {"lib/libnvJitLink.so.12.0.76": fixture.OldestNvJitLink(t)},
		"cuda_cudart": {
			"include/cuda_fp16.h": include + "/cuda_fp16.h", "include/cuda_fp16.hpp": include + "/cuda_fp16.hpp", "include/cuda_runtime_api.h": include + "/cuda_runtime_api.h",
		},
		"cuda_cccl": {}, "cuda_nvcc": {},
	} {
		var archive bytes.Buffer
		w := zip.NewWriter(&archive)
		for name, from := range files {
			content, err := os.ReadFile(from)
			require.NoError(t, err)
			entry, err := w.CreateHeader(&zip.FileHeader{Name: component + "-archive/" + name, Method: zip.Store})
			require.NoError(t, err)
			_, err = entry.Write(content)
			require.NoError(t, err)
		}
		require.NoError(t, w.Close())
		mirror[component+".zip"] = &fstest.MapFile{Data: archive.Bytes()}
		manifest[component] = map[string]map[string]string{"linux-x86_64": {"relative_path": component + ".zip", "sha256": fmt.Sprintf("%x", sha256.Sum256(archive.Bytes()))}}
	}
	text, err := json.Marshal(manifest)
	require.NoError(t, err)
	mirror["redistrib_"+source.NVRTCRelease+".json"] = &fstest.MapFile{Data: text}
	server := httptest.NewServer(http.FileServerFS(mirror))
	defer server.Close()

	lines := strings.Fields(p.run("cudagen", "fetch", "nvrtc", "--mirror", server.URL))
	assert.FileExists(t, lines[len(lines)-1])
	assert.Contains(t, p.generate("a.cu"), "has 1 of 1 kernels, compiled by NVRTC 12.9")
	assert.Contains(t, p.run("cudagen", "doctor"), lines[len(lines)-1])
}
