package include

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// hostOnly says what a kernel can use in place of a standard header that NVRTC cannot serve.
var hostOnly = []struct{ headers, instead string }{
	{"vector deque list forward_list queue stack valarray memory", "; a kernel can use a pointer and a length, <array> or <cuda/std/span>"},
	{"iostream ostream istream sstream fstream iomanip iosfwd format print", "; a kernel can use printf from <stdio.h>"},
	{"string string_view regex", "; a kernel can use const char *"},
	{"map set unordered_map unordered_set", "; a kernel can use sorted arrays, or a hash table in a buffer"},
	{"random", "; a kernel can use <curand_kernel.h>"},
	{"stdexcept exception", "; a kernel can use assert, or a status in a buffer"},
	{"thread mutex future condition_variable pthread.h omp.h", "; a kernel can use <cooperative_groups.h> or <cuda/atomic>"},
	{"complex.h", "; a kernel can use <cuComplex.h> or <cuda/std/complex>"},
	{"ctype.h cctype locale", ""},
	{"filesystem typeinfo signal.h csignal unistd.h fcntl.h errno.h cerrno windows.h getopt.h dirent.h dlfcn.h mpi.h", ""},
	{"cublas_v2.h cublasLt.h cufft.h cusparse.h cudnn.h nccl.h cuda_profiler_api.h torch/extension.h ATen/ATen.h", ""},
}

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
	missingHeader = regexp.MustCompile(`(?m)^(?:.*\(\d+\): )?catastrophic error: (?:cannot|could not) open source file "(.*)".*`)
	hostCode      = regexp.MustCompile(`(?m)^.*: error.*(__host__ function is not allowed|namespace "std" has no member "(cout|cerr|endl|vector|string|exit)"|` +
		`function main cannot|identifier "(cuda[A-Z]\w+|std(err|out)|f(printf|open|flush)|exit|abort|s?rand|ato[if]|puts)" is undefined).*`)
	// These are the host's only in a function that has no annotation.
	launches     = regexp.MustCompile(`(?m)^.*(device-side kernel launch|requires separate compilation|Unresolved extern function '(__)?cuda).*`)
	inAlgorithms = regexp.MustCompile(`(?m)^\S.*[/\\](thrust|cub)[/\\].*\(\d+\): (catastrophic )?error.*`)
	systemHeader = regexp.MustCompile(`^(sys|linux|arpa|netinet|bits|GL)/|^[a-z_]+$`)
)

// Missing returns the header that a log says could not be opened, if any.
func Missing(log string) string {
	if m := missingHeader.FindStringSubmatch(log); m != nil {
		return m[1]
	}
	return ""
}

// Cause returns the line of a log that best shows the host's code. The others are mostly what follows from it.
func Cause(log string) string {
	return cmp.Or(missingHeader.FindString(log), hostCode.FindString(log), launches.FindString(log), inAlgorithms.FindString(log))
}

// Advice says what to do about the failure that a release of NVRTC has logged, if it is one that we know, and whether the
// cause is the host's code. It is told whether the source has functions without an annotation.
func (p *Plan) Advice(log string, unannotated bool, major, minor int) (advice string, host bool) {
	name := Missing(log)
	switch install := installing(name, major, minor); {
	case strings.Contains(log, unanswerable+"__has_include"):
		return "__has_include cannot take a macro here, since NVRTC would look in the working directory; write the header's name out", false
	case install != "":
		return install, false
	case inAlgorithms.MatchString(log) && slices.ContainsFunc(p.Roots, func(root string) bool {
		return strings.Contains(root, "/thrust/") || strings.Contains(root, "/cub/device/")
	}):
		return "most of Thrust, and CUB's device-wide algorithms, are host code; a kernel can use <cub/block/...>, <cub/warp/...> and <cuda/std/...>", true
	case name == "":
		return "", hostCode.MatchString(log) || unannotated && launches.MatchString(log)
	}
	for _, h := range hostOnly {
		if slices.Contains(strings.Fields(h.headers), name) {
			return fmt.Sprintf("<%s> is for the host%s", name, h.instead), true
		}
	}
	if slices.Contains(strings.Fields(inLibcudacxx), name) {
		return fmt.Sprintf("<%s> is for the host; a kernel can use <cuda/std/%[1]s>, whose names are in cuda::std", name), true
	}
	return "", systemHeader.MatchString(name)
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
