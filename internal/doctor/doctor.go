// Package doctor looks at this machine as a program would: it loads the driver and each library through the generated packages, and
// reports what it found, and what to do about what is missing or does not match.
package doctor

import (
	"errors"
	"fmt"
	"strings"

	"github.com/cudagen/cudagen/core"
	"github.com/cudagen/cudagen/core/compiler"
	"github.com/cudagen/cudagen/generated/cublas"
	"github.com/cudagen/cudagen/generated/cublaslt"
	"github.com/cudagen/cudagen/generated/cuda"
	"github.com/cudagen/cudagen/generated/cufft"
	"github.com/cudagen/cudagen/generated/curand"
	"github.com/cudagen/cudagen/generated/nccl"
	"github.com/cudagen/cudagen/generated/nvjitlink"
	"github.com/cudagen/cudagen/generated/nvml"
	"github.com/cudagen/cudagen/generated/nvrtc"
	"github.com/cudagen/cudagen/internal/library"
	"github.com/cudagen/cudagen/internal/model"
)

// Report is all that was found.
type Report struct {
	Format    int       `json:"format"`
	Driver    Finding   `json:"driver"`
	Devices   []Device  `json:"devices"`
	Libraries []Finding `json:"libraries"`
}

// Status is the verdict on the driver or a library.
type Status string

// The verdicts.
const (
	OK       Status = "ok"
	Missing  Status = "missing"  // no file of it loads
	Mismatch Status = "mismatch" // its release does not suit the driver or the bindings
	Faulty   Status = "faulty"   // it loads, and cannot do all of its job
)

// Finding is the state of the driver or of one library.
type Finding struct {
	Name    string `json:"name"`
	Status  Status `json:"status"`
	Version string `json:"version,omitempty"`
	Build   string `json:"build,omitempty"` // the driver's own number, which NVML knows
	File    string `json:"file,omitempty"`
	Problem string `json:"problem,omitempty"`
	Advice  string `json:"advice,omitempty"`
}

// Device is a GPU that the process can see.
type Device struct {
	Ordinal    int    `json:"ordinal"`
	Name       string `json:"name"`
	UUID       string `json:"uuid"`
	PCI        string `json:"pci"`
	Memory     uint64 `json:"memory"`
	Capability string `json:"capability"`
}

type loader func() (path string, version model.Version, err error)

func loaderOf[V ~int | ~int32](loaded func() (string, V, error)) loader {
	return func() (string, model.Version, error) {
		path, version, err := loaded()
		return path, model.Version(version), err
	}
}

var loaders = map[string]loader{
	"cublas": loaderOf(cublas.Loaded), "cublaslt": loaderOf(cublaslt.Loaded), "cuda": loaderOf(cuda.Loaded),
	"cufft": loaderOf(cufft.Loaded), "curand": loaderOf(curand.Loaded), "nccl": loaderOf(nccl.Loaded),
	"nvjitlink": loaderOf(nvjitlink.Loaded), "nvml": loaderOf(nvml.Loaded), "nvrtc": loaderOf(nvrtc.Loaded),
}

// Examine makes the report. It creates no context on any GPU. What the machine lacks is no error.
func Examine() (*Report, error) {
	r := &Report{Format: 1, Devices: []Device{}}
	var driver model.Version
	if r.Driver, driver = examine(library.Default(), 0); r.Driver.Status != Missing {
		r.listDevices()
	}
	for _, name := range library.Shipped() {
		if name == r.Driver.Name {
			continue
		}
		l, err := library.Open(name)
		if err != nil {
			return nil, err
		}
		f, _ := examine(l, driver)
		if f.Status == OK && name == "nvml" {
			r.Driver.Build = startNVML(&f)
		} else if f.Status == OK && name == "nvrtc" {
			findHeaders(&f)
		}
		r.Libraries = append(r.Libraries, f)
	}
	return r, nil
}

func (f *Finding) fault(problem, advice string) {
	f.Status, f.Problem, f.Advice = Faulty, problem, advice
}

func (r *Report) listDevices() {
	devices, err := core.Devices()
	for _, d := range devices {
		handle, err1 := cuda.DeviceGet(int32(d.Ordinal))
		address, err2 := cuda.DeviceGetPCIBusID(handle)
		err = errors.Join(err, err1, err2)
		r.Devices = append(r.Devices, Device{d.Ordinal, d.Name, d.UUID.String(), address, d.TotalMemory, fmt.Sprintf("%d.%d", d.Major, d.Minor)})
	}
	if err != nil {
		r.Driver.fault(err.Error(), cure(err, reinstall))
	} else if len(devices) == 0 {
		r.Driver.fault("the driver sees no GPU", "check that nvidia-smi lists one, that CUDA_VISIBLE_DEVICES does not hide it, and that a container is given it (docker run --gpus all)")
	}
}

// cure goes by an error's text, since that is all that the loader keeps of the files that it tried.
func cure(err error, otherwise string) string {
	switch text := err.Error(); {
	case strings.Contains(text, "STUB_LIBRARY"):
		return "take the toolkit's stubs folder off the loader's path"
	case strings.Contains(text, "SYSTEM_DRIVER_MISMATCH"), strings.Contains(text, "LIB_RM_VERSION_MISMATCH"):
		return "restart after updating the driver, or take a compat folder off the loader's path, as the kernel's module is of another build"
	case strings.Contains(text, "COMPAT_NOT_SUPPORTED_ON_DEVICE"):
		return "take the compat folder off the loader's path, as this GPU cannot use it"
	}
	return otherwise
}

const reinstall = "check that nvidia-smi works here, and install the driver again if it does not"

func startNVML(f *Finding) (build string) {
	err := nvml.Init()
	if err == nil {
		build, err = nvml.SystemGetDriverVersion()
		err = errors.Join(err, nvml.Shutdown())
	}
	if err != nil {
		f.fault(err.Error(), cure(err, reinstall))
	}
	return build
}

func findHeaders(f *Finding) {
	if info, err := compiler.Describe(); err != nil {
		f.fault(err.Error(), "install NVRTC again")
	} else if len(info.IncludeDirs) == 0 {
		f.fault("the toolkit's headers were not found, so no kernel can include cuda_fp16.h or CUB",
			"install them beside NVRTC (conda install -c conda-forge cuda-cudart-dev cuda-cccl cuda-version="+f.Version+"), or set CUDA_HOME")
	}
}
