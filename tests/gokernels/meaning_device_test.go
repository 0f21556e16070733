//go:build linux && amd64

package gokernels

import (
	"flag"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"
	"unsafe"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cudagen/cudagen/core"
	"github.com/cudagen/cudagen/core/compiler"
	"github.com/cudagen/cudagen/core/coretest"
	"github.com/cudagen/cudagen/generated/nvrtc"
	"github.com/cudagen/cudagen/internal/gokernels/cpp"
	"github.com/cudagen/cudagen/tests/fixture"
)

var (
	shard   = flag.String("shard", "0/1", "run only one of several parts, since NVRTC is faster in several processes")
	release = flag.String("nvrtc", "12.0", "the `release` that compiles for the simulator")
	arch    = flag.String("arch", "compute_90", "what it compiles for; from compute_100 on it has another optimizer")
)

var (
	ptxTarget = regexp.MustCompile(`\.target \w+`)
	shiftBy31 = regexp.MustCompile(`shl\.b64[^;]*, 31;`) // which the machine code can get wrong
)

// slot is the device's memory for one run.
type slot struct {
	memory memory
	flag   [2]uint64
	record [8]uint64
}

// runOnDevice checks what NVRTC makes of the translations. The simulator interprets its PTX, and a GPU runs its machine code.
func runOnDevice(t *testing.T, subjects []*subject) {
	var part, parts int
	_, err := fmt.Sscanf(*shard, "%d/%d", &part, &parts)
	require.NoError(t, err)
	subjects = subjects[len(subjects)*part/parts : len(subjects)*(part+1)/parts]
	if coretest.Simulated() {
		require.NoError(t, nvrtc.Load(fixture.NVRTC(t, *release)))
		subjects = slices.DeleteFunc(subjects, func(s *subject) bool { // the others have shuffles and halves, which it lacks
			return !strings.HasPrefix(s.Name, "random") && !strings.HasPrefix(s.Name, "nvrtc")
		})
	}
	device := coretest.Device(t)
	stream, err := device.NewStream(nil)
	require.NoError(t, err)
	defer stream.Close()
	for group := range slices.Chunk(subjects, 10) {
		source := cpp.Device + cpp.Prelude
		for _, s := range group {
			source += s.Source
		}
		m, err := load(t, device, source)
		require.NoError(t, err)
		for _, s := range group {
			kernel, err := m.Kernel(s.Symbol)
			require.NoError(t, err)
			s.launch(t, device, stream, kernel)
		}
		require.NoError(t, m.Close())
	}
	t.Logf("%d programs ran on %s", len(subjects), device.Info().Name)
}

func load(t *testing.T, device *core.Device, source string) (*core.Module, error) {
	options := &compiler.Options{Flags: cpp.Flags, CacheDir: "off"}
	if !coretest.Simulated() {
		return device.Compile(source, options)
	}
	image, err := compiler.Compile(t.Context(), source, *arch, options)
	require.NoError(t, err)
	assert.Empty(t, image.Log)
	for kernel := range strings.SplitSeq(string(image.Code), ".entry ") {
		name, _, _ := strings.Cut(kernel, "(")
		assert.Empty(t, shiftBy31.FindString(kernel), name)
	}
	return device.LoadModule(ptxTarget.ReplaceAll(image.Code, []byte(".target sm_90")))
}

func (s *subject) launch(t *testing.T, device *core.Device, stream *core.Stream, kernel *core.Kernel) {
	slots := make([]slot, len(s.Runs))
	for i, r := range s.Runs {
		slots[i].memory = r.memory()
	}
	resource, err := device.DefaultResource()
	require.NoError(t, err)
	buffer, err := core.Alloc[slot](resource, stream, len(slots))
	require.NoError(t, err)
	defer buffer.Close()
	require.NoError(t, buffer.Upload(stream, slots))
	for i, r := range s.Runs {
		at := func(offset uintptr) uint64 {
			return uint64(buffer.Ptr()) + uint64(uintptr(i)*unsafe.Sizeof(slot{})+offset)
		}
		report := [4]uint64{at(unsafe.Offsetof(slot{}.flag)), at(unsafe.Offsetof(slot{}.record)), 1}
		require.NoError(t, kernel.Launch(stream, core.Linear(1, 1), r.A, r.B, at(4*xStart), r.Length, at(unsafe.Offsetof(memory{}.Out)), len(memory{}.Out), report))
	}
	require.NoError(t, buffer.Download(stream, slots), s.Name)
	for i := range slots {
		s.compare(t, i, slots[i].memory, slots[i].record)
	}
}
