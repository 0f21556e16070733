//go:build linux && amd64

package gokernels

import (
	"flag"
	"fmt"
	"slices"
	"testing"
	"unsafe"

	"github.com/stretchr/testify/require"

	"github.com/cudagen/cudagen/core"
	"github.com/cudagen/cudagen/core/compiler"
	"github.com/cudagen/cudagen/core/coretest"
	"github.com/cudagen/cudagen/internal/gokernels/cpp"
)

var shard = flag.String("shard", "0/1", "on a GPU, run only one of several parts, since NVRTC is faster in several processes")

// slot is the device's memory for one run.
type slot struct {
	memory memory
	flag   [2]uint64
	record [8]uint64
}

func runOnGPU(t *testing.T, subjects []*subject) {
	var part, parts int
	_, err := fmt.Sscanf(*shard, "%d/%d", &part, &parts)
	require.NoError(t, err)
	subjects = subjects[len(subjects)*part/parts : len(subjects)*(part+1)/parts]
	device := coretest.Device(t)
	stream, err := device.NewStream(nil)
	require.NoError(t, err)
	defer stream.Close()
	for group := range slices.Chunk(subjects, 10) {
		source := cpp.Device + cpp.Prelude
		for _, s := range group {
			source += s.Source
		}
		m, err := device.Compile(source, &compiler.Options{Flags: cpp.Flags})
		require.NoError(t, err)
		for _, s := range group {
			kernel, err := m.Kernel(s.Symbol)
			require.NoError(t, err)
			s.launch(t, device, stream, kernel)
		}
		require.NoError(t, m.Close())
		t.Logf("%d programs ran on %s", len(group), device.Info().Name)
	}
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
