package include

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// hostOnly says what a kernel can use in place of a standard header that NVRTC cannot serve.
var hostOnly = []struct{ headers, instead string }{
	{"vector deque list forward_list queue stack valarray memory", "use a pointer and a length, <array> or <cuda/std/span>"},
	{"iostream ostream istream sstream fstream iomanip iosfwd format print", "use printf from <stdio.h>"},
	{"string string_view regex", "use const char *"},
	{"map set unordered_map unordered_set", "use sorted arrays, or a hash table in a buffer"},
	{"random", "use <curand_kernel.h>"},
	{"stdexcept exception", "use assert, or write a status to a buffer"},
	{"thread mutex future condition_variable pthread.h omp.h", "use <cooperative_groups.h> or <cuda/atomic>"},
	{"complex.h", "use <cuComplex.h> or <cuda/std/complex>"},
	{"ctype.h cctype locale", "compare the characters yourself"},
	{"filesystem typeinfo signal.h csignal unistd.h fcntl.h errno.h cerrno sys/time.h sys/stat.h windows.h", moveHostCode},
	{"cublas_v2.h cublasLt.h cufft.h cusparse.h cudnn.h nccl.h cuda_profiler_api.h torch/extension.h ATen/ATen.h", moveHostCode},
}

const moveHostCode = "move the host's code to Go, or put it under #ifndef __CUDACC_RTC__"

// inLibcudacxx are the standard headers that libcu++ has and we do not.
const inLibcudacxx = "atomic barrier bit bitset chrono complex concepts expected functional iterator latch mdspan numbers numeric " +
	"optional ranges ratio semaphore span tuple variant version"

// packages says who ships the headers whose names have certain beginnings. The first match counts.
var packages = []struct{ prefixes, conda, wheel, wheel12 string }{
	{"cub/ thrust/ cuda/ nv/", "cuda-cccl", "nvidia-cuda-cccl", "nvidia-cuda-cccl-cu12"},
	{"crt/", "cuda-crt", "nvidia-cuda-crt", "nvidia-cuda-nvcc-cu12"},
	{"curand", "libcurand-dev", "nvidia-curand", "nvidia-curand-cu12"},
	{
		"cuda_fp cuda_bf16 cuda_pipeline cuda_awbarrier cuComplex.h cooperative_groups mma.h math_constants.h nvfunctional " +
			"builtin_types.h driver_types.h device_functions.h device_atomic_functions.h math_functions.h sm_ texture_ surface_",
		"cuda-cudart-dev", "nvidia-cuda-runtime", "nvidia-cuda-runtime-cu12",
	},
}

var (
	missingHeader = regexp.MustCompile(`(?m)^(?:(.*)\(\d+\): )?catastrophic error: (?:cannot|could not) open source file "(.*)"`)
	hostCode      = regexp.MustCompile(`__host__ function is not allowed|device-side kernel launch|identifier "cuda[A-Z]\w+" is undefined`)
	inAlgorithms  = regexp.MustCompile(`(?m)^\S.*[/\\](thrust|cub)[/\\].*\(\d+\): (catastrophic )?error`)
)

// Missing returns the header that a log says could not be opened, if any, and the file that includes it.
func Missing(log string) (includer, name string) {
	if m := missingHeader.FindStringSubmatch(log); m != nil {
		return m[1], m[2]
	}
	return "", ""
}

// Advice says what to do about the failure that a release of NVRTC has logged, if it is one that we know.
func (p *Plan) Advice(log string, major, minor int) string {
	_, name := Missing(log)
	switch install := installing(name, major, minor); {
	case install != "":
		return install
	case inAlgorithms.MatchString(log) && slices.ContainsFunc(p.Roots, func(root string) bool {
		return strings.Contains(root, "/thrust/") || strings.Contains(root, "/cub/device/")
	}):
		return "NVRTC cannot serve most of Thrust, or CUB's device-wide algorithms, which are host code; use <cub/block/...>, <cub/warp/...> or <cuda/std/...>"
	case name == "" && hostCode.MatchString(log):
		return "NVRTC compiles only kernels and device code; " + moveHostCode
	}
	return replacing(name)
}

func replacing(name string) string {
	for _, h := range hostOnly {
		if slices.Contains(strings.Fields(h.headers), name) {
			return fmt.Sprintf("<%s> is for the host, and NVRTC cannot serve it; %s", name, h.instead)
		}
	}
	if slices.Contains(strings.Fields(inLibcudacxx), name) {
		return fmt.Sprintf("NVRTC cannot serve <%s>; use <cuda/std/%[1]s>, whose names are in cuda::std", name)
	}
	return ""
}

func installing(name string, major, minor int) string {
	for _, p := range packages {
		if slices.ContainsFunc(strings.Fields(p.prefixes), func(prefix string) bool { return strings.HasPrefix(name, prefix) }) {
			if major == 12 {
				p.wheel = p.wheel12
			}
			return fmt.Sprintf("<%s> is not installed with this NVRTC; add it with `conda install -c conda-forge %s cuda-version=%d.%d` "+
				"or `pip install %s`, or name its folder with -I", name, p.conda, major, minor, p.wheel)
		}
	}
	return ""
}
