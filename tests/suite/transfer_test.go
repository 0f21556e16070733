//go:build linux || windows

package suite

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"runtime"
	"sync"
	"testing"
	"testing/iotest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cudagen/cudagen/core"
	"github.com/cudagen/cudagen/generated/cuda"
	"github.com/cudagen/cudagen/internal/simdriver"
)

// stagedSize is large enough to be staged in either direction, and is no multiple of a chunk.
const stagedSize = 12<<20 + 12345

func noise(seed byte, n int) []byte {
	data := make([]byte, n)
	_, _ = rand.NewChaCha8([32]byte{seed}).Read(data)
	return data
}

// sameBytes spares testify a diff of megabytes.
func sameBytes(tb testing.TB, want, have []byte) {
	tb.Helper()
	if !bytes.Equal(want, have) {
		at := 0
		for at < min(len(want), len(have)) && want[at] == have[at] {
			at++
		}
		tb.Errorf("%d bytes differ from the %d that were expected, from byte %d on", len(have), len(want), at)
	}
}

func TestTransfersMoveExactlyTheirBytes(t *testing.T) {
	r := newRig(t)
	for name, resource := range map[string]core.MemoryResource{
		"device":  r.pool,
		"pinned":  r.device.PlainResource(core.PinnedMemory),
		"managed": r.device.PlainResource(core.ManagedMemory),
	} {
		for _, size := range []int{1, 4097, 256<<10 + 1, 1 << 20, 1<<20 + 1, 6<<20 - 1, stagedSize} {
			t.Run(fmt.Sprint(name, "/", size), func(t *testing.T) {
				whole := keep(core.Alloc[byte](resource, r.stream, size+6))(t)
				require.NoError(t, whole.Fill(r.stream, 0xee))
				data, inner := noise(1, size), must(whole.Slice(3, 3+size))(t)
				source := bytes.Clone(data)
				require.NoError(t, inner.Upload(r.stream, source))
				clear(source) // which is allowed as soon as Upload returns

				guard := []byte{0xee, 0xee, 0xee}
				sameBytes(t, bytes.Join([][]byte{guard, data, guard}, nil), download(t, r.stream, whole))
				sameBytes(t, data, download(t, r.stream, inner))
			})
		}
	}
}

func TestTransfersAreInStreamOrder(t *testing.T) {
	r := newRig(t)
	adder := newAdder(t, r.device)
	b := keep(core.Alloc[uint32](r.pool, r.stream, stagedSize/4))(t)
	last := must(b.Slice(b.Len()-100, b.Len()))(t)
	for _, s := range []*core.Stream{r.stream, r.device.DefaultStream()} {
		require.NoError(t, errors.Join(dawdle(s), b.Fill(s, 1), b.Upload(s, sequence(0, b.Len())), dawdle(s), adder.add(s, last, 7)))
		have := download(t, s, b)
		assert.Equal(t, sequence(0, 100), have[:100])
		assert.Equal(t, sequence(uint32(b.Len())-93, 100), have[b.Len()-100:])
	}
}

func TestUploadFromPinnedMemoryWaitsForTheCopy(t *testing.T) {
	r := newRig(t)
	pinned := upload(t, r.device.PlainResource(core.PinnedMemory), r.stream, sequence(0, 1000))
	host, b := must(pinned.UnsafeHost())(t), keep(core.Alloc[uint32](r.pool, r.stream, 1000))(t)
	require.NoError(t, errors.Join(dawdle(r.stream), b.Upload(r.stream, host)))
	clear(host)
	assert.Equal(t, sequence(0, 1000), download(t, r.stream, b))
}

func TestManyGoroutinesTransferAtOnce(t *testing.T) {
	for _, procs := range []int{1, 8} {
		t.Run(fmt.Sprint("GOMAXPROCS=", procs), func(t *testing.T) {
			defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(procs))
			r := newRig(t)
			var group sync.WaitGroup
			for i := range byte(14) { // more than there is pinned memory for
				s := r.stream
				if i%2 == 0 {
					s = keep(r.device.NewStream(nil))(t)
				}
				b := keep(core.Alloc[byte](r.pool, s, stagedSize-int(i)))(t)
				group.Go(func() {
					want, have := noise(i, b.Len()), make([]byte, b.Len())
					if assert.NoError(t, errors.Join(b.Upload(s, want), b.Download(s, have))) {
						sameBytes(t, want, have)
					}
				})
			}
			group.Wait()
		})
	}
}

const (
	maxStaging              = 48 << 20
	heldTransfers, heldSize = 72, 1 << 19
)

// holdStaging starts more streamed uploads than there is pinned memory for, and leaves them waiting for their readers until the test ends.
func holdStaging(t *testing.T, r *rig) {
	var group sync.WaitGroup
	for range heldTransfers {
		b := keep(core.Alloc[byte](r.pool, r.stream, heldSize))(t)
		reader, writer := io.Pipe()
		group.Go(func() { assert.NoError(t, errOf(b.UploadFrom(r.stream, reader))) })
		must(writer.Write([]byte{1}))(t)
		defer t.Cleanup(func() { must(writer.Write(make([]byte, heldSize-1)))(t) })
	}
	t.Cleanup(group.Wait)
}

func TestNoTransferWaitsForAnothersStaging(t *testing.T) {
	r := newRig(t)
	holdStaging(t, r)
	data := noise(2, stagedSize)
	b := upload(t, r.pool, r.stream, data)
	sameBytes(t, data, download(t, r.stream, b))

	data = noise(3, stagedSize)
	var out bytes.Buffer
	must(b.UploadFrom(r.stream, bytes.NewReader(data)))(t)
	must(b.DownloadTo(r.stream, &out))(t)
	sameBytes(t, data, out.Bytes())
}

func TestStagingIsLazyAndBounded(t *testing.T) {
	needSim(t)
	r := newRig(t)
	before := sim.Live().AllocatedBytes
	small := upload(t, r.pool, r.stream, noise(4, 4096))
	download(t, r.stream, small)
	assert.EqualValues(t, 2<<20+4096, sim.Live().AllocatedBytes-before)

	holdStaging(t, r)
	b := upload(t, r.pool, r.stream, make([]byte, stagedSize))
	before += stagedSize + 4096 + heldTransfers*heldSize
	var group sync.WaitGroup
	for range 20 {
		group.Go(func() { assert.NoError(t, b.Download(r.stream, make([]byte, stagedSize))) })
	}
	group.Wait()
	assert.LessOrEqual(t, sim.Live().AllocatedBytes-before, int64(maxStaging))
}

func TestTransferMakesDoWithoutPinnedMemory(t *testing.T) {
	needSim(t)
	r := newRig(t)
	data := noise(5, stagedSize)
	sim.Fail(simdriver.Fault{Nth: 1, Symbol: "cuMemHostAlloc", Code: int(cuda.ErrOutOfMemory)})
	b := upload(t, r.pool, r.stream, data)
	_, fired := sim.Disarm()
	assert.True(t, fired)
	sameBytes(t, data, download(t, r.stream, b))
}

func TestStreaming(t *testing.T) {
	r := newRig(t)
	for _, kind := range []core.MemoryKind{core.DeviceMemory, core.PinnedMemory, core.ManagedMemory} {
		for _, size := range []int{0, 5, 1 << 20, 3<<20 + 7} {
			t.Run(fmt.Sprint(kind, "/", size), func(t *testing.T) {
				b, data := keep(core.Alloc[byte](r.device.PlainResource(kind), r.stream, size))(t), noise(6, size+9)
				reader := bytes.NewReader(data)
				require.NoError(t, dawdle(r.stream))
				assert.EqualValues(t, size, must(b.UploadFrom(r.stream, iotest.HalfReader(reader)))(t))
				assert.Equal(t, 9, reader.Len(), "what follows is left unread")
				var out bytes.Buffer
				assert.EqualValues(t, size, must(b.DownloadTo(r.stream, &out))(t))
				sameBytes(t, data[:size], out.Bytes())
			})
		}
	}
}

func TestStreamingKeepsNoCopyInTheHeap(t *testing.T) {
	r := newRig(t)
	b := keep(core.Alloc[byte](r.pool, r.stream, 32<<20))(t)
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	must(b.UploadFrom(r.stream, rand.NewChaCha8([32]byte{7})))(t)
	must(b.DownloadTo(r.stream, io.Discard))(t)
	runtime.ReadMemStats(&after)
	assert.Less(t, after.TotalAlloc-before.TotalAlloc, uint64(1<<20))
	sameBytes(t, noise(7, b.Len()), download(t, r.stream, b))
}

type writerFunc func([]byte) (int, error)

func (f writerFunc) Write(p []byte) (int, error) { return f(p) }

func TestStreamingReportsHowFarItGot(t *testing.T) {
	r := newRig(t)
	const part = 1<<20 + 5
	b, data, broken := keep(core.Alloc[byte](r.pool, r.stream, 3<<20))(t), noise(8, part), errors.New("broken")

	n, err := b.UploadFrom(r.stream, bytes.NewReader(data))
	require.ErrorIs(t, err, io.ErrUnexpectedEOF)
	require.ErrorContains(t, err, "1048581 of 3145728 bytes")
	assert.EqualValues(t, part, n)
	sameBytes(t, data, download(t, r.stream, b)[:part])

	require.ErrorIs(t, errOf(b.UploadFrom(r.stream, iotest.ErrReader(broken))), broken)
	n, err = b.DownloadTo(r.stream, writerFunc(func([]byte) (int, error) { return 3, broken }))
	require.ErrorIs(t, err, broken)
	assert.EqualValues(t, 3, n)
	require.ErrorIs(t, errOf(b.DownloadTo(r.stream, writerFunc(func([]byte) (int, error) { return 3, nil }))), io.ErrShortWrite)
	assert.Panics(t, func() {
		_, _ = b.DownloadTo(r.stream, writerFunc(func([]byte) (int, error) { panic("in the writer") }))
	})
	require.ErrorIs(t, errOf(b.UploadFrom(r.stream, nil)), core.ErrArgument)
	require.ErrorIs(t, errOf(b.DownloadTo(r.stream, nil)), core.ErrArgument)

	_, err = b.DownloadTo(r.stream, writerFunc(func(p []byte) (int, error) { return len(p), b.Close() }))
	require.ErrorIs(t, err, core.ErrClosed)
}

// miscounter claims to have moved more bytes than it was given, or fewer than none.
type miscounter int

func (m miscounter) Read(p []byte) (int, error) { return len(p) + int(m), nil }

func (m miscounter) Write(p []byte) (int, error) { return len(p) + int(m), nil }

func TestAReaderOrWriterThatMiscountsStaysInsideTheBuffer(t *testing.T) {
	r := newRig(t)
	b := upload(t, r.pool, r.stream, sequence(1, 100))
	view := must(b.Slice(0, 10))(t)
	for _, wrong := range []miscounter{40, -100} {
		require.ErrorIs(t, errOf(view.UploadFrom(r.stream, wrong)), core.ErrRange)
		require.ErrorIs(t, errOf(view.DownloadTo(r.stream, wrong)), core.ErrRange)
	}
	assert.Equal(t, sequence(1, 100), download(t, r.stream, b))
}

// readerFunc makes a reader of a function.
type readerFunc func([]byte) (int, error)

func (f readerFunc) Read(p []byte) (int, error) { return f(p) }

func TestAnUploadThatACaptureOvertakesIsWholeAndLeavesTheCaptureAlone(t *testing.T) {
	const piece = 1 << 20
	r := newRig(t)
	other, handle := keep(r.device.NewStream(nil))(t), r.stream.Handle()
	b, next := upload(t, r.pool, r.stream, make([]byte, 2*piece)), upload(t, r.pool, other, make([]byte, piece))
	ones, twos := bytes.Repeat([]byte{1}, piece), bytes.Repeat([]byte{2}, piece)
	must(next.UploadFrom(other, bytes.NewReader(twos)))(t) // which makes the staging memory
	whenBlocked(stall(t, r.stream))
	must(b.UploadFrom(r.stream, io.MultiReader(bytes.NewReader(ones), readerFunc(func([]byte) (int, error) {
		return 0, cmp.Or(r.device.Do(func() error { return cuda.StreamBeginCapture(handle, cuda.StreamCaptureModeRelaxed) }), io.EOF)
	}), bytes.NewReader(ones))))(t)
	require.NoError(t, r.device.Do(func() error { return cuda.GraphDestroy(must(cuda.StreamEndCapture(handle))(t)) }))
	must(next.UploadFrom(other, bytes.NewReader(twos)))(t)
	sameBytes(t, bytes.Repeat(ones, 2), download(t, r.stream, b))
}
