//go:build linux && cgo

package main

import (
	"bytes"
	"context"
	"io"
	"math/rand/v2"
	"os"

	"github.com/cudagen/cudagen/core"
)

func transferBatch(size int) int { return min(max(8<<20/size, 1), 100) }

// transferInCore waits for the stream after an upload, which may return before the device has it all. C waits after both.
func transferInCore(name string, up bool, s *core.Stream, size int, transfer func() error) way {
	return way{name: name, n: transferBatch(size), bytes: size, loop: each(func() error {
		if err := transfer(); err != nil || !up {
			return err
		}
		return s.Sync(context.Background())
	})}
}

// ends returns a buffer and a slice of a size, shrunk for a trial. Every page of the slice has been written.
func (b *bench) ends(size int) (*core.Stream, core.Buffer[byte], []byte) {
	s, host := b.stream(), make([]byte, max(size/b.shrink, 4<<10))
	must(rand.NewChaCha8([32]byte{}).Read(host))
	return s, b.buffer(b.pool(), s, len(host)), host
}

// pinned returns a copy of host in pinned memory.
func (b *bench) pinned(s *core.Stream, host []byte) []byte {
	memory := must(b.buffer(b.device.PlainResource(core.PinnedMemory), s, len(host)).UnsafeHost())
	copy(memory, host)
	return memory
}

func upload(b *bench) {
	s, device, host := b.ends(256 << 20)
	b.Title = "Upload a Go slice of " + sizeName(len(host))
	file := own(b, must(os.CreateTemp("", "bench")))
	check(os.Remove(file.Name()))
	must(file.Write(host))
	b.interleave(
		transferInCore("core, from a cached file", true, s, len(host), func() error {
			must(file.Seek(0, io.SeekStart))
			_, err := device.UploadFrom(s, file)
			return err
		}),
		transferInCore("core", true, s, len(host), func() error { return device.Upload(s, host) }),
		transferInCore("core, from an io.Reader", true, s, len(host), func() error {
			_, err := device.UploadFrom(s, struct{ io.Reader }{bytes.NewReader(host)}) // with no method but Read
			return err
		}),
		transferInC("C, pageable", true, s, device, host),
		transferInC("C, pinned", true, s, device, b.pinned(s, host)),
	)
	b.Targets = []target{
		{Of: "C, pageable", To: "core", AtLeast: 4},
		{Of: "C, pinned", To: "core", AtLeast: 0.85},
		{Of: "C, pageable", To: "core, from a cached file", AtLeast: 3},
		{Of: "C, pageable", To: "core, from an io.Reader"},
	}
}

func download(b *bench) {
	s, device, host := b.ends(256 << 20)
	b.Title = "Download to a Go slice of " + sizeName(len(host))
	check(device.Upload(s, host))
	b.interleave(
		transferInCore("core", false, s, len(host), func() error { return device.Download(s, host) }),
		transferInC("C, pageable", false, s, device, host),
		transferInC("C, pinned", false, s, device, b.pinned(s, host)),
	)
	b.Targets = []target{{Of: "C, pageable", To: "core", AtLeast: 2.5}, {Of: "C, pinned", To: "core", AtLeast: 0.85}}
}

// sweep interleaves each pair by itself, so that a large transfer does not empty the CPU's caches for a small one.
func sweep(b *bench) {
	b.Title, b.RatiosOnly = "Transfers of a Go slice by size, against the driver's direct call", true
	s, whole, all := b.ends(64 << 20)
	inC := b.stream() // so that core's stream is as a user has it, with its handle not given out
	for _, direction := range []struct {
		name     string
		up       bool
		transfer func(core.Buffer[byte], *core.Stream, []byte) error
	}{{"upload", true, core.Buffer[byte].Upload}, {"download", false, core.Buffer[byte].Download}} {
		for _, size := range []int{4 << 10, 64 << 10, 1 << 20, 4 << 20, 6 << 20, 12 << 20, 24 << 20, 64 << 20} {
			if size > len(all) {
				break
			}
			device, host, what := must(whole.Slice(0, size)), all[:size], direction.name+" "+sizeName(size)
			b.interleave(
				transferInCore("core "+what, direction.up, s, size, func() error { return direction.transfer(device, s, host) }),
				transferInC("C "+what, direction.up, inC, device, host),
			)
			// The direct call holds up every other goroutine's, and not doing that may cost a lone transfer a little.
			b.Targets = append(b.Targets, target{Of: "core " + what, To: "C " + what, AtMost: 1.2})
		}
	}
}
