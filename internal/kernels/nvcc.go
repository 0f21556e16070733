package kernels

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/cudagen/cudagen/core/compiler"
	"github.com/cudagen/cudagen/generated/nvrtc"
	"github.com/cudagen/cudagen/internal/diskcache"
)

// nvccBackend runs nvcc in three steps: preprocessing, compiling to PTX, and assembling. The first is never kept on disk, since
// its result is the one exact key for the second. The builds of a file for one architecture share it.
type nvccBackend struct {
	path     string
	identity []string
	cache    diskcache.Cache // without a Dir there is none
	slots    chan struct{}   // one for each compile that runs

	preprocessed, results sync.Map // by key, the func that returns the one outcome of a step
}

// product is what a step makes.
type product struct {
	code     []byte
	log      string
	includes []string
}

func (n *nvccBackend) compile(ctx context.Context, u unit) (*compiler.Image, error) {
	n.slots <- struct{}{}
	defer func() { <-n.slots }()
	if u.relocatable {
		u.flags = append(slices.Clip(u.flags), "--relocatable-device-code=true")
	}
	source, err := n.preprocess(ctx, u)
	if err != nil {
		return nil, err
	}
	if u.debug {
		u.flags = append(slices.Clip(u.flags), "--device-debug")
	}
	// The compiler puts a hash of the file's absolute path into symbols, unless it is told another path.
	ptx, err := n.step(ctx, u, "source.cup", slices.Concat(source.code, []byte(u.checks)), "--ptx", virtualArch(u), "-Xcicc=--orig_src_path_name,source.cu")
	if err != nil {
		return nil, err
	}
	image := &compiler.Image{Kind: compiler.PTX, Arch: u.target.String(), Code: ptx.code, Log: source.log + ptx.log, Includes: source.includes}
	if !u.target.PTX {
		image.Kind = compiler.Cubin
		image.Code, err = n.machineCode(ctx, ptx.code, u)
	}
	return image, err
}

func (n *nvccBackend) assemble(ctx context.Context, ptx []byte, u unit) ([]byte, error) {
	n.slots <- struct{}{}
	defer func() { <-n.slots }()
	return n.machineCode(ctx, ptx, u)
}

func (n *nvccBackend) machineCode(ctx context.Context, ptx []byte, u unit) ([]byte, error) {
	cubin, err := n.step(ctx, u, "source.ptx", ptx, "--cubin", "--gpu-architecture="+u.target.String())
	return cubin.code, err
}

func virtualArch(u unit) string {
	u.target.PTX = true
	return "--gpu-architecture=" + u.target.String()
}

// preprocess has nvcc read the file where it is, ahead of the tail. The result is kept only for a debug build, which others follow.
func (n *nvccBackend) preprocess(ctx context.Context, u unit) (product, error) {
	for i, name := range u.names {
		u.tail += fmt.Sprintf("#line 1 \"--instantiate\"\nconst void *cudagen_instance%d = (const void *)%s;\n", i, name)
	}
	key := diskcache.KeyOf([]string{u.dir, u.name, u.tail, virtualArch(u)}, u.flags)
	work := sync.OnceValues(func() (product, error) {
		p, err := n.run(ctx, u, "source.cu", []byte(u.tail), "--preprocess", virtualArch(u), "--pre-include="+u.name)
		p.code, p.includes = relocate(p.code, u.name)
		return p, err
	})
	if kept, ok := n.preprocessed.Load(key); ok {
		work = kept.(func() (product, error))
	} else if u.debug {
		n.preprocessed.Store(key, work)
	}
	return work()
}

var (
	lineMarker    = regexp.MustCompile(`^#(?:line)? \d+ (".*")`)
	runtimeHeader = regexp.MustCompile(`(?m)^#(?:line)? \d+ ("/.*/)cuda_runtime\.h"`)
)

// relocate takes the toolkit's folder out of what __FILE__ has become in preprocessed text, and lists the user's headers.
func relocate(text []byte, source string) (relocated []byte, includes []string) {
	var toolkit []byte
	if m := runtimeHeader.FindSubmatch(text); m != nil {
		toolkit = m[1]
	}
	seen := map[string]bool{source: true}
	for line := range bytes.Lines(text) {
		if line[0] != '#' {
			if toolkit != nil && bytes.Contains(line, toolkit) {
				line = bytes.ReplaceAll(line, toolkit, []byte(`"`))
			}
		} else if m := lineMarker.FindSubmatch(line); m != nil {
			name, _ := strconv.Unquote(string(m[1]))
			if name = path.Clean(filepath.ToSlash(name)); !seen[name] && !filepath.IsAbs(name) && !strings.HasPrefix(name, "<") && !strings.HasPrefix(name, "cudagen-") {
				seen[name], includes = true, append(includes, name)
			}
		}
		relocated = append(relocated, line...)
	}
	slices.Sort(includes)
	return relocated, includes
}

// step is run for an input that decides the result. That is worked out once, and kept in the cache.
func (n *nvccBackend) step(ctx context.Context, u unit, name string, input []byte, args ...string) (product, error) {
	var dir string // which debug information for the user records
	if !u.debug && slices.ContainsFunc(u.flags, debugFlag.MatchString) {
		dir = u.dir
	}
	key := diskcache.KeyOf(n.identity, []string{dir, string(input)}, args, u.flags)
	cached := n.cache.Dir != "" && !slices.ContainsFunc(u.flags, readsFiles.MatchString)
	work, _ := n.results.LoadOrStore(key, sync.OnceValues(func() (product, error) {
		if entry, ok := n.cache.Get(key); ok && cached {
			log, code, _ := bytes.Cut(entry, []byte{0})
			if len(code) == 0 {
				return product{}, &compiler.Error{Log: string(log), Err: errors.New("nvcc refuses it")}
			}
			return product{code: code, log: string(log)}, nil
		}
		p, err := n.run(ctx, u, name, input, args...)
		// An error in one of our own lines is an answer, which the next run would ask for again.
		answered := err == nil || ctx.Err() == nil && ourError.MatchString(p.log)
		if input = nil; answered && cached {
			n.cache.Put(key, slices.Concat([]byte(strings.ReplaceAll(p.log, "\x00", "")), []byte{0}, p.code))
		}
		return p, err
	}))
	return work.(func() (product, error))()
}

var (
	debugFlag  = regexp.MustCompile(`^(-G|--device-debug|-lineinfo|--generate-line-info)$`)
	ourError   = regexp.MustCompile(`(?m)^cudagen-\w+\(\d+\): error`)
	readsFiles = regexp.MustCompile(`^--?(optf|options-file|apply-controls)\b`)
)

// run gives nvcc one file, in a folder of its own that leaves no trace in the result.
func (n *nvccBackend) run(ctx context.Context, u unit, name string, input []byte, args ...string) (p product, err error) {
	scratch, err := os.MkdirTemp("", "cudagen-nvcc")
	if err != nil {
		return p, err
	}
	defer os.RemoveAll(scratch) //nolint:errcheck // a temporary folder
	in, out := filepath.Join(scratch, name), filepath.Join(scratch, "result")
	if err := os.WriteFile(in, input, 0o600); err != nil {
		return p, err
	}
	cmd := exec.CommandContext(ctx, n.path, slices.Concat(u.flags, args, []string{in, "-o", out})...)
	cmd.Dir, cmd.Env = u.dir, append(os.Environ(), "TMPDIR="+scratch, "LC_ALL=C")
	said, err := cmd.CombinedOutput()
	p.log = strings.NewReplacer(in, u.name, scratch, ".").Replace(string(said))
	if _, failed := errors.AsType[*exec.ExitError](err); failed {
		return p, cmp.Or(ctx.Err(), error(&compiler.Error{Log: p.log, Err: fmt.Errorf("nvcc: %w", err)}))
	} else if err != nil {
		return p, err
	}
	if p.code, err = os.ReadFile(out); name == "source.cu" {
		p.code = bytes.ReplaceAll(p.code, []byte(strconv.Quote(in)), []byte(`"cudagen-prelude"`))
	}
	return p, err
}

var (
	nvccRelease = regexp.MustCompile(`release (\d+)\.(\d+)`)
	nvccArch    = regexp.MustCompile(`sm_(\d+)`)
)

// openNVCC describes a program, or the one that a search finds.
func openNVCC(ctx context.Context, program string) (*toolchain, error) {
	program, err := findNVCC(program)
	if err != nil {
		return nil, err
	}
	version, err := exec.CommandContext(ctx, program, "--version").CombinedOutput()
	release := nvccRelease.FindSubmatch(version)
	if release == nil {
		return nil, errors.Join(fmt.Errorf("%s does not give its release as nvcc does: %.200q", program, version), err)
	}
	codes, err := exec.CommandContext(ctx, program, "--list-gpu-code").Output()
	if err != nil {
		return nil, fmt.Errorf("%s --list-gpu-code: %w", program, err)
	}
	n := &nvccBackend{path: program, slots: make(chan struct{}, max(runtime.GOMAXPROCS(0), 2))}
	n.identity = []string{program, string(version), os.Getenv("NVCC_PREPEND_FLAGS"), os.Getenv("NVCC_APPEND_FLAGS"), os.Getenv("NVCC_CCBIN")}
	if root := diskcache.Root(""); root != "" {
		n.cache = diskcache.Cache{Dir: filepath.Join(root, "nvcc-1"), MaxBytes: 1 << 30}
	}
	t := &toolchain{backend: n, Info: compiler.Info{Path: program}, name: "nvcc", hosted: true}
	var major, minor int
	_, _ = fmt.Sscan(string(release[1])+" "+string(release[2]), &major, &minor)
	if t.Version = nvrtc.Version(1000*major + 10*minor); major < 12 {
		return nil, fmt.Errorf("%s is %v, and cudagen needs 12.0 or later; name another in CUDAGEN_NVCC", program, t)
	}
	for _, code := range nvccArch.FindAllSubmatch(codes, -1) {
		arch, _ := strconv.Atoi(string(code[1]))
		t.Archs = append(t.Archs, arch)
	}
	if t.Archs = slices.Compact(slices.Sorted(slices.Values(t.Archs))); len(t.Archs) == 0 {
		return nil, fmt.Errorf("%s --list-gpu-code names no architecture", program)
	}
	return t, nil
}

// findNVCC looks where the libraries are looked for: on the search path, in what the user has chosen, and in the system's toolkits.
func findNVCC(given string) (string, error) {
	if given != "" {
		program, err := exec.LookPath(given)
		if err != nil {
			return "", fmt.Errorf("CUDAGEN_NVCC: %w", err)
		}
		return filepath.Abs(program)
	}
	candidates := []string{"nvcc"}
	roots := []string{os.Getenv("CUDA_HOME"), os.Getenv("CUDA_PATH"), os.Getenv("VIRTUAL_ENV"), os.Getenv("CONDA_PREFIX"), "/usr/local/cuda"}
	versioned, _ := filepath.Glob("/usr/local/cuda-*.*")
	slices.Reverse(versioned)
	roots = slices.DeleteFunc(append(roots, versioned...), func(root string) bool { return !filepath.IsAbs(root) })
	for _, root := range roots {
		for _, folder := range []string{"bin", "Library/bin", "lib/python3*/site-packages/nvidia/cu*/bin", "Lib/site-packages/nvidia/cu*/bin"} {
			matches, _ := fs.Glob(os.DirFS(root), folder)
			for _, match := range matches {
				candidates = append(candidates, filepath.Join(root, match, "nvcc"))
			}
		}
	}
	for _, candidate := range candidates {
		if program, err := exec.LookPath(candidate); err == nil {
			return program, nil
		}
	}
	return "", fmt.Errorf("nvcc is not on PATH, nor under %s; install the CUDA toolkit (conda install -c conda-forge cuda-nvcc), or name the program in CUDAGEN_NVCC",
		strings.Join(roots, ", "))
}
