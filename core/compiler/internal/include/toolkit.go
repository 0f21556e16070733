package include

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
)

func holdsAny(dir string, names ...string) bool {
	return slices.ContainsFunc(names, func(name string) bool {
		_, err := os.Stat(filepath.Join(dir, name))
		return err == nil
	})
}

func isToolkit(dir string) bool {
	return holdsAny(dir, "cuda_runtime_api.h", "cub/cub.cuh", "nv/target", "crt/mma.h", "curand_kernel.h")
}

// Toolkit returns the folders of the headers that were installed with an NVRTC library. If the runtime's are not among them,
// it adds those of the first of some other installations that has the same major release.
func Toolkit(library string, major int, others []string) []string {
	libraries := []string{library}
	if target, err := filepath.EvalSymlinks(library); err == nil {
		libraries = append(libraries, target)
	}
	var found []string
	for _, library := range libraries {
		// The library is in lib, lib64 or bin, or one folder further down, as in bin/x64 and lib/x86_64-linux-gnu.
		root := filepath.Dir(filepath.Dir(library))
		if name := filepath.Base(root); name == "bin" || name == "lib" {
			root = filepath.Dir(root)
		}
		roots := []string{root}
		if filepath.Base(root) == "cuda_nvrtc" { // CUDA 12's wheels have a folder each
			for _, wheel := range []string{"cuda_cccl", "cuda_runtime", "cuda_nvcc", "curand"} {
				roots = append(roots, filepath.Join(filepath.Dir(root), wheel))
			}
		}
		if found = foldersUnder(roots...); len(found) > 0 {
			break
		}
	}
	if majorOf(found) != 0 {
		return found
	}
	for _, root := range others {
		if folders := foldersUnder(root, filepath.Join(root, "Library")); majorOf(folders) == major {
			return append(found, folders...)
		}
	}
	return found
}

func foldersUnder(roots ...string) (found []string) {
	var infos []os.FileInfo
	for _, root := range roots {
		for _, include := range []string{"include", "targets/x86_64-linux/include", "targets/sbsa-linux/include", "include/targets/x64"} {
			for _, dir := range []string{filepath.Join(root, include, "cccl"), filepath.Join(root, include)} {
				info, err := os.Stat(dir)
				if err == nil && isToolkit(dir) && !slices.ContainsFunc(infos, func(i os.FileInfo) bool { return os.SameFile(i, info) }) {
					found, infos = append(found, dir), append(infos, info)
				}
			}
		}
	}
	return found
}

var runtimeVersion = regexp.MustCompile(`define\s+CUDART_VERSION\s+(\d+)`)

// majorOf returns the release of the runtime's headers in some folders, or 0 if they have none.
func majorOf(folders []string) int {
	for _, dir := range folders {
		f, err := os.Open(filepath.Join(dir, "cuda_runtime_api.h"))
		if err != nil {
			continue
		}
		defer f.Close()
		head := make([]byte, 16<<10)
		n, _ := f.Read(head)
		if m := runtimeVersion.FindSubmatch(head[:n]); m != nil {
			version, _ := strconv.Atoi(string(m[1]))
			return version / 1000
		}
	}
	return 0
}
