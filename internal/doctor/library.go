package doctor

import (
	"fmt"
	"strings"

	"github.com/cudagen/cudagen/internal/diskcache"
	"github.com/cudagen/cudagen/internal/library"
	"github.com/cudagen/cudagen/internal/model"
	"github.com/cudagen/cudagen/internal/source"
)

// examine loads a library, and judges its release. driver is 0 if there is none.
func examine(l *library.Library, driver model.Version) (Finding, model.Version) {
	f := Finding{Name: l.Name, Status: OK}
	path, version, err := loaders[l.Name]()
	if err != nil {
		problem := strings.TrimSuffix(err.Error(), "; "+l.Advice)
		f.Status, f.Advice = Missing, cure(err, howToInstall(l, driver))
		if fetched, ok := source.CompilerIn(diskcache.Store()); l.Name == "nvrtc" && ok {
			f.Advice += " (`cudagen kernels` needs none, since it has " + fetched.NVRTC + ")"
		} else if l.Name == "nvrtc" {
			f.Advice += " (for `cudagen kernels` alone, run `cudagen fetch nvrtc`)"
		}
		f.Problem = strings.ReplaceAll(problem, ": cannot open shared object file: No such file or directory", " was not found")
		return f, 0
	}
	f.File, f.Version = path, version.String()
	if f.Problem, f.Advice = mismatch(l, version, driver); f.Problem != "" {
		f.Status = Mismatch
	}
	return f, version
}

func howToInstall(l *library.Library, driver model.Version) string {
	if l.WithDriver && driver != 0 { // the GPU is there already
		return "install the rest of NVIDIA's driver, or give the container the capability utility (NVIDIA_DRIVER_CAPABILITIES=compute,utility)"
	}
	if l.WithDriver {
		return "install NVIDIA's driver, or start the container with its GPU (docker run --gpus all)"
	}
	advice, _, _ := strings.Cut(l.Advice, ", or give the library's path") // that is for a program's author
	if driver == 0 {
		return advice
	}
	return strings.ReplaceAll(advice, "=X.Y", "="+driver.String()) + "; take " + releaseFor(driver)
}

func releaseFor(driver model.Version) string {
	return fmt.Sprintf("the release for CUDA %v (in conda, add cuda-version=%[1]v)", driver)
}

// mismatch says what is wrong with a library's release, if anything is, and what to do.
func mismatch(l *library.Library, version, driver model.Version) (problem, advice string) {
	oldest := l.Oldest
	if oldest == 0 {
		oldest = l.Versions()[0] / 1000 * 1000
	}
	var need model.Version
	for from, least := range l.NeedsDriver {
		if release, err := model.ParseVersion(from); err == nil && version >= release {
			need = max(need, least)
		}
	}
	if l.ToolkitVersion {
		need = version
	}
	switch {
	case version < oldest:
		return fmt.Sprintf("it is older than %v, where the bindings begin", oldest), "get a later release: " + howToInstall(l, driver)
	case driver == 0 || need <= driver:
		return "", ""
	case need/1000 == driver/1000:
		problem = "its machine code runs, but the driver refuses its PTX"
	default:
		problem = "little of it will work"
	}
	return fmt.Sprintf("it is for CUDA %v and the driver provides %v, so %s", need, driver, problem),
		fmt.Sprintf("update the driver to CUDA %v, or install %s", need, releaseFor(driver))
}
