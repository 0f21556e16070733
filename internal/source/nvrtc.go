package source

import (
	"archive/tar"
	"archive/zip"
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"

	"github.com/ulikunitz/xz"
)

// NVRTCRelease is the CUDA release that [Fetcher.FetchNVRTC] takes. It is the last whose code runs on CUDA 12 drivers.
const NVRTCRelease = "12.9.1"

var (
	// The compiler, its linker, and the headers of the runtime, of CCCL and of crt/.
	nvrtcComponents = []string{"cuda_nvrtc", "libnvjitlink", "cuda_cudart", "cuda_cccl", "cuda_nvcc"}
	platforms       = map[string]string{"linux/amd64": "linux-x86_64", "linux/arm64": "linux-sbsa", "windows/amd64": "windows-x86_64"}
	// A library is kept under the name that the loader asks for, so that no link is needed.
	compilerFile = regexp.MustCompile(`^(?:(include/.+)|(lib/lib(?:nvrtc|nvJitLink)\.so\.\d+|lib/libnvrtc-builtins\.so\.\d+\.\d+)[.\d]*|` +
		`(bin/(?:nvrtc|nvJitLink)[\w-]*\.dll))$`)
)

// Compiler is where a cache has the libraries that [Fetcher.FetchNVRTC] takes, if it has been run.
type Compiler struct{ NVRTC, Linker string }

// CompilerIn returns the files of a cache, and whether they are there.
func CompilerIn(cache string) (Compiler, bool) {
	c := compilerUnder(filepath.Join(cache, "nvrtc-"+NVRTCRelease))
	return c, cache != "" && c.check() == nil
}

func compilerUnder(root string) Compiler {
	if runtime.GOOS == "windows" {
		return Compiler{filepath.Join(root, "bin", "nvrtc64_120_0.dll"), filepath.Join(root, "bin", "nvJitLink_120_0.dll")}
	}
	return Compiler{filepath.Join(root, "lib", "libnvrtc.so.12"), filepath.Join(root, "lib", "libnvJitLink.so.12")}
}

func (c Compiler) check() error {
	for _, file := range []string{c.NVRTC, c.Linker} {
		if _, err := os.Stat(file); err != nil {
			return fmt.Errorf("the archives have no %s; nothing was kept", filepath.Base(file))
		}
	}
	return nil
}

// FetchNVRTC returns the NVRTC library of the cache. Unless that is there, it downloads it, with the headers that kernels include.
func (f Fetcher) FetchNVRTC(ctx context.Context) (string, error) {
	c, present := CompilerIn(f.Cache)
	if present {
		return c.NVRTC, nil
	}
	platform := platforms[runtime.GOOS+"/"+runtime.GOARCH]
	if platform == "" {
		return "", fmt.Errorf("NVIDIA has no NVRTC for %s/%s; generate on Linux or Windows", runtime.GOOS, runtime.GOARCH)
	}
	mirror, err := f.mirror()
	if err != nil {
		return "", err
	}
	manifest, err := readManifest(ctx, mirror.JoinPath("redistrib_"+NVRTCRelease+".json"))
	if err != nil {
		return "", err
	}
	entries := make([]download, len(nvrtcComponents))
	for i, component := range nvrtcComponents {
		if entries[i], err = manifest.archive(component, platform); err != nil {
			return "", err
		}
	}
	work, err := f.workFolder()
	if err != nil {
		return "", err
	}
	defer os.RemoveAll(work) //nolint:errcheck // a leftover is never read
	staged := filepath.Join(work, "release")
	for i, entry := range entries {
		address, archive := mirror.JoinPath(entry.Path), filepath.Join(work, "archive"+path.Ext(entry.Path))
		if err := f.save(ctx, address, entry, archive); err != nil {
			return "", err
		}
		fmt.Fprintln(f.Progress, "unpacking", nvrtcComponents[i])
		if err := eachFile(ctx, archive, func(name string, content io.Reader) error { return keep(staged, nvrtcComponents[i], name, content) }); err != nil {
			return "", fmt.Errorf("%s: %w", address.Redacted(), err)
		}
	}
	if err := compilerUnder(staged).check(); err != nil {
		return "", err
	}
	return c.NVRTC, publish(staged, filepath.Dir(filepath.Dir(c.NVRTC)), func() bool { return c.check() == nil })
}

// keep writes a file of an archive under root, if it is a header, one of the libraries, or the licence.
func keep(root, component, name string, content io.Reader) error {
	if !filepath.IsLocal(name) {
		return fmt.Errorf("entry %q lies outside the archive", name)
	}
	_, name, _ = strings.Cut(path.Clean(name), "/") // all is in one folder
	if m := compilerFile.FindStringSubmatch(name); m != nil {
		name = m[1] + m[2] + m[3]
	} else if name == "LICENSE" {
		name += "-" + component
	} else {
		return nil
	}
	target := filepath.Join(root, name)
	if err := os.MkdirAll(filepath.Dir(target), 0o755); err != nil {
		return err
	}
	file, err := os.Create(target)
	if err != nil {
		return err
	}
	_, err = io.Copy(file, io.LimitReader(content, maxStream))
	return errors.Join(err, file.Close())
}

// eachFile calls f for each regular file of a zip or a tar.xz archive.
func eachFile(ctx context.Context, archive string, f func(name string, content io.Reader) error) error {
	file, err := os.Open(archive)
	if err != nil {
		return err
	}
	defer file.Close()
	defer context.AfterFunc(ctx, func() { _ = file.Close() })()
	if hasSuffix(archive, ".zip") {
		size, _ := file.Seek(0, io.SeekEnd)
		zipped, err := zip.NewReader(file, size)
		for i := 0; err == nil && i < len(zipped.File); i++ {
			var content io.Reader
			if content, err = zipped.File[i].Open(); err == nil && zipped.File[i].Mode().IsRegular() {
				err = f(zipped.File[i].Name, content)
			}
		}
		return cmp.Or(ctx.Err(), err)
	}
	decompressed, err := xz.NewReader(bufio.NewReader(file))
	for entries := tar.NewReader(io.LimitReader(decompressed, maxStream)); err == nil; {
		var entry *tar.Header
		if entry, err = entries.Next(); errors.Is(err, io.EOF) {
			return nil
		} else if err == nil && entry.Typeflag == tar.TypeReg {
			err = f(entry.Name, entries)
		}
	}
	return cmp.Or(ctx.Err(), err)
}
