package suite

import (
	"context"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"io"
	"math"
	"os"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/cudagen/cudagen/core"
	"github.com/cudagen/cudagen/core/ipc"
	"github.com/cudagen/cudagen/generated/cuda"
)

func TestSharedBuffersAndViewsAreOneMemory(t *testing.T) {
	for _, kind := range []core.MemoryKind{core.DeviceMemory, core.PinnedMemory} {
		t.Run(kind.String(), func(t *testing.T) {
			if kind == core.PinnedMemory {
				needVersion(t, 12020)
			}
			betweenProcesses(t, func(t *testing.T, p party) {
				pool := p.offerPool(kind)
				upload(t, pool, p.stream, sequence(0, 77)) // so that the next is not at the pool's start
				b := upload(t, pool, p.stream, sequence(0, 1000))
				require.NoError(t, newAdder(t, p.device).add(p.stream, b, 1))
				p.offer(b)
				p.offer(must(b.Slice(100, 200))(t))
				p.offer(keep(core.Alloc[uint32](pool, p.stream, 0))(t))
				p.outlive()
				assert.Equal(t, slices.Concat(sequence(1, 100), sequence(5101, 100), sequence(201, 800)), download(t, p.stream, b))
			}, func(t *testing.T, p party) {
				pool, descriptor := p.importPool(), p.receive()
				assert.Equal(t, p.device.Info().UUID, descriptor.Device())
				whole, view, empty := p.importBuffer(pool, descriptor), p.importBuffer(pool, p.receive()), p.importBuffer(pool, p.receive())
				assert.Equal(t, []core.MemoryKind{kind, kind, kind}, []core.MemoryKind{pool.Kind(), whole.Kind(), empty.Kind()})
				assert.Empty(t, download(t, p.stream, empty))
				assert.Equal(t, sequence(1, 1000), download(t, p.stream, whole))
				assert.Equal(t, sequence(101, 100), download(t, p.stream, view))
				require.NoError(t, errors.Join(whole.Close(), pool.Close()))
				require.NoError(t, newAdder(t, p.device).add(p.stream, view, 5000))
			})
		})
	}
}

func TestExportAndTheCloseOfAnImportWaitForWork(t *testing.T) {
	fillLate := func(t *testing.T, p party, b core.Buffer[uint32], value uint32) {
		s := keep(p.device.NewStream(nil))(t)
		whenBlocked(stall(t, s))
		require.NoError(t, b.Fill(s, value))
	}
	betweenProcesses(t, func(t *testing.T, p party) {
		b := upload(t, p.offerPool(core.DeviceMemory), p.stream, []uint32{1})
		p.meet()
		fillLate(t, p, b, 2)
		p.offer(b)
		p.meet()
		assert.Equal(t, []uint32{3}, download(t, p.stream, b))
	}, func(t *testing.T, p party) {
		pool := p.importPool()
		p.meet()
		b := p.importBuffer(pool, p.receive())
		assert.Equal(t, []uint32{2}, download(t, p.stream, b))
		fillLate(t, p, b, 3)
		require.NoError(t, b.Close())
		p.meet()
	})
}

func TestSharedEventOrdersTwoProcesses(t *testing.T) {
	betweenProcesses(t, func(t *testing.T, p party) {
		b := upload(t, p.offerPool(core.DeviceMemory), p.stream, []uint32{1, 1})
		e := keep(p.device.NewEvent(&core.EventOptions{Shared: true}))(t)
		require.NoError(t, b.Fill(p.stream, 2)) // since the first fill may wait for the device
		p.offer(b)
		p.offer(e)
		p.meet() // it has imported both
		resume := stall(t, p.stream)
		require.NoError(t, errors.Join(b.Fill(p.stream, 10), e.Record(p.stream)))
		p.meet()
		p.meet() // it has seen the event pending
		whenBlocked(resume)
		p.meet() // it has recorded the event in its turn
		require.NoError(t, e.Sync(p.ctx))
		assert.Equal(t, []uint32{15, 15}, download(t, p.stream, b))
		p.outlive()
	}, func(t *testing.T, p party) {
		b := p.importBuffer(p.importPool(), p.receive())
		e, a := keep(p.device.ImportEvent(p.receive()))(t), newAdder(t, p.device)
		p.meet()
		p.meet()
		assert.False(t, must(e.Done())(t))
		p.meet()
		require.NoError(t, errors.Join(p.stream.WaitEvent(e), a.add(p.stream, b, 5), e.Record(p.stream)))
		p.meet()
	})
}

func TestEachImportHoldsItsOwnReference(t *testing.T) {
	betweenProcesses(t, offerSequence, func(t *testing.T, p party) {
		ofPool, file := p.receiveFile()
		pools := []*core.Pool{keep(p.device.ImportPool(ofPool, file))(t), keep(p.device.ImportPool(ofPool, file))(t)}
		require.NoError(t, file.Close())
		ofBuffer := p.receive()
		first, second, third := p.importBuffer(pools[0], ofBuffer), p.importBuffer(pools[0], ofBuffer), p.importBuffer(pools[1], ofBuffer)
		require.NoError(t, first.Close())
		assert.Equal(t, sequence(1, 1024), download(t, p.stream, second))
		require.NoError(t, errors.Join(second.Close(), pools[0].Close()))
		assert.Equal(t, sequence(1, 1024), download(t, p.stream, third))
		require.NoError(t, third.Close())
		assert.Equal(t, sequence(1, 1024), download(t, p.stream, p.importBuffer(pools[1], ofBuffer)))
	})
}

// offerSequence sends a pool and a buffer of 1 to 1024, and keeps them for as long as the importer lives.
func offerSequence(t *testing.T, p party) {
	p.offer(upload(t, p.offerPool(core.DeviceMemory), p.stream, sequence(1, 1024)))
	p.outlive()
}

func TestConcurrentImportAndDestroyOfASharedPool(t *testing.T) {
	betweenProcesses(t, offerSequence, func(t *testing.T, p party) {
		ofPool, file := p.receiveFile()
		ofBuffer := p.receive()
		open := func() (core.Buffer[uint32], error) {
			pool, err := p.device.ImportPool(ofPool, file)
			if err != nil {
				return core.Buffer[uint32]{}, err
			}
			b, err := core.Import[uint32](pool, p.stream, ofBuffer)
			return b, errors.Join(err, pool.Close())
		}
		churn := func() {
			var group sync.WaitGroup
			var errs [8]error
			for i := range errs {
				group.Go(func() {
					for range 10 {
						got := make([]uint32, 1024)
						b, err := open()
						if errs[i] = errors.Join(err, b.Download(p.stream, got), b.Close()); errs[i] != nil {
							return
						}
						assert.Equal(t, sequence(1, 1024), got)
					}
				})
			}
			group.Wait()
			require.NoError(t, errors.Join(errs[:]...))
		}
		churn() // with nothing else holding the pool, so that it is destroyed over and over
		last := keep(open())(t)
		churn()
		assert.Equal(t, sequence(1, 1024), download(t, p.stream, last))
	})
}

// reseal edits a descriptor, and gives it the checksum that goes with the result.
func reseal(t *testing.T, descriptor core.Descriptor, at int, value uint64) core.Descriptor {
	data := must(descriptor.MarshalBinary())(t)
	data = data[:len(data)-4]
	binary.LittleEndian.PutUint64(data[at:], value)
	require.NoError(t, descriptor.UnmarshalBinary(binary.LittleEndian.AppendUint32(data, crc32.ChecksumIEEE(data))))
	return descriptor
}

func TestImportRefusesWhatDoesNotFit(t *testing.T) {
	const deviceAt, poolAt, offsetAt, sizeAt, payloadAt = 12, 28, 44, 52, 60
	betweenProcesses(t, offerSequence, func(t *testing.T, p party) {
		ofPool, file := p.receiveFile()
		pool, good := keep(p.device.ImportPool(ofPool, file))(t), p.receive()
		try := func(d core.Descriptor) error { return errOf(core.Import[uint32](pool, p.stream, d)) }
		require.ErrorIs(t, try(reseal(t, good, sizeAt, 1<<40)), core.ErrRange, "as the only import")
		held := p.importBuffer(pool, good)
		closedFile := must(os.Open(os.DevNull))(t)
		require.NoError(t, closedFile.Close())
		_, _, exportErr := pool.Export()
		cases := []refusal{
			{"a size above the driver's", try(reseal(t, good, sizeAt, 1<<40)), core.ErrRange, "1099511627776 bytes"},
			{"a size that wraps round", try(reseal(t, reseal(t, good, offsetAt, 8), sizeAt, math.MaxUint64-3)), core.ErrRange, "offset 8"},
			{"an offset past the end", try(reseal(t, good, offsetAt, 1<<40)), core.ErrRange, "offset 1099511627776"},
			{"an offset before the start", try(reseal(t, good, offsetAt, math.MaxUint64-3)), core.ErrRange, "offset"},
			{"another pool's buffer", try(reseal(t, good, poolAt, 1)), core.ErrMismatch, "another pool"},
			{"another GPU's buffer", try(reseal(t, good, deviceAt, 1)), core.ErrMismatch, p.device.Info().UUID.String()},
			{"another GPU's pool", errOf(p.device.ImportPool(reseal(t, ofPool, deviceAt, 1), file)), core.ErrMismatch, "GPU-"},
			{"another element size", errOf(core.Import[[3]byte](pool, p.stream, good)), core.ErrMismatch, "4096 bytes"},
			{"a pool as a buffer", try(ofPool), core.ErrArgument, "of a pool, not of a buffer"},
			{"a buffer as a pool", errOf(p.device.ImportPool(good, file)), core.ErrArgument, "of a buffer, not of a pool"},
			{"a buffer as an event", errOf(p.device.ImportEvent(good)), core.ErrArgument, "not of an event"},
			{"a pool of this process", errOf(core.Import[uint32](p.pool, p.stream, good)), core.ErrMismatch, "ImportPool"},
			{"no stream", errOf(core.Import[uint32](pool, nil, good)), core.ErrArgument, "stream"},
			{"no device", errOf((*core.Device)(nil).ImportPool(ofPool, file)), core.ErrArgument, "device"},
			{"no file", errOf(p.device.ImportPool(ofPool, nil)), core.ErrArgument, "file"},
			{"a closed file", errOf(p.device.ImportPool(ofPool, closedFile)), core.ErrClosed, "file"},
			{"allocating", errOf(core.Alloc[byte](pool, p.stream, 1)), core.ErrArgument, "cannot allocate"},
			{"statistics", errOf(pool.Stats()), core.ErrArgument, "imported"},
			{"exporting the pool again", exportErr, core.ErrArgument, "this process"},
			{"exporting the buffer again", errOf(held.Export()), core.ErrArgument, "this process"},
		}
		if sim != nil { // the real driver may round a size up, and does not say what it makes of a wrong payload
			cases = append(cases,
				refusal{"one element too many", try(reseal(t, good, sizeAt, 4100)), core.ErrRange, "4096 bytes"},
				refusal{"an altered payload", try(reseal(t, good, payloadAt, 1)), cuda.ErrInvalidValue, "cuMemPoolImportPointer"},
				refusal{"a file that is no pool", errOf(p.device.ImportPool(ofPool, keep(os.Open(os.DevNull))(t))), cuda.ErrInvalidValue, "cuMemPoolImport"},
			)
		}
		checkRefusals(t, cases)
		assert.Equal(t, sequence(1, 1024), download(t, p.stream, held))
	})
}

func TestAFailedImportLeavesNothing(t *testing.T) {
	needSim(t)
	betweenProcesses(t, offerSequence, func(t *testing.T, p party) {
		ofPool, file := p.receiveFile()
		ofBuffer := p.receive()
		var pool *core.Pool
		failEachCallOf(t, func() (err error) {
			pool, err = p.device.ImportPool(ofPool, file)
			return err
		}, func() {})
		var b core.Buffer[uint32]
		failEachCallOf(t, func() (err error) {
			b, err = core.Import[uint32](pool, p.stream, ofBuffer)
			return err
		}, func() {})
		assert.Equal(t, sequence(1, 1024), download(t, p.stream, b))
		require.NoError(t, errors.Join(b.Close(), pool.Close()))
	})
}

func TestDamagedDescriptorsFromAnotherProcessAreErrors(t *testing.T) {
	betweenProcesses(t, func(t *testing.T, p party) {
		data := must(must(upload(t, p.offerPool(core.DeviceMemory), p.stream, []uint32{1}).Export())(t).MarshalBinary())(t)
		altered := slices.Clone(data)
		altered[70] ^= 1
		must(p.conn.Write(slices.Concat(altered, data, []byte("too long"), data)))(t)
	}, func(t *testing.T, p party) {
		p.receive()
		next := func() error {
			_, _, err := ipc.Receive(p.ctx, p.conn)
			return err
		}
		checkRefusals(t, []refusal{{"altered", next(), core.ErrArgument, "altered"}})
		require.NoError(t, next())
		checkRefusals(t, []refusal{
			{"after one that was too long", next(), core.ErrArgument, "not a descriptor"},
			{"truncated", next(), io.ErrUnexpectedEOF, "8 of 128 bytes"},
		})
	})
}

func TestTheExporterOutlivesAKilledImporter(t *testing.T) {
	betweenProcesses(t, func(t *testing.T, p party) {
		b := upload(t, p.offerPool(core.DeviceMemory), p.stream, []uint32{1, 2})
		p.offer(b)
		p.meet()
		must(p.conn.Write([]byte("it dies with this partly read")))(t)
		p.outlive()
		require.ErrorIs(t, ipc.Send(p.ctx, p.conn, must(b.Export())(t), nil), io.EOF)
		assert.Equal(t, []uint32{7, 7}, download(t, p.stream, b))
	}, func(t *testing.T, p party) {
		require.NoError(t, p.importBuffer(p.importPool(), p.receive()).Fill(p.stream, 7))
		wait(t, p.stream)
		p.meet()
		must(p.conn.Read(make([]byte, 1)))(t)
		p.die()
	})
}

func TestTheImporterOutlivesAKilledExporter(t *testing.T) {
	betweenProcesses(t, func(t *testing.T, p party) {
		p.offer(upload(t, p.offerPool(core.DeviceMemory), p.stream, []uint32{1, 2}))
		e := keep(p.device.NewEvent(&core.EventOptions{Shared: true}))(t)
		p.offer(e)
		p.meet()
		stall(t, p.stream)
		require.NoError(t, e.Record(p.stream))
		p.die()
	}, func(t *testing.T, p party) {
		b := p.importBuffer(p.importPool(), p.receive())
		e := keep(p.device.ImportEvent(p.receive()))(t)
		p.meet()
		p.outlive()
		assert.Equal(t, []uint32{1, 2}, download(t, p.stream, b))
		// The driver does not say whether the work of a dead process counts as done.
		ctx, cancel := context.WithTimeout(p.ctx, 100*time.Millisecond)
		defer cancel()
		if err := e.Sync(ctx); err != nil {
			require.ErrorIs(t, err, context.DeadlineExceeded)
		}
		assert.Equal(t, []uint32{3}, download(t, p.stream, upload(t, p.pool, p.stream, []uint32{3})))
	})
}

func TestSharingMisuse(t *testing.T) {
	r := newRig(t)
	shared := keep(r.device.NewPool(sharedPoolOptions(core.DeviceMemory)))(t)
	closed, event := upload(t, shared, r.stream, []byte{1}), keep(r.device.NewEvent(&core.EventOptions{Shared: true}))(t)
	require.NoError(t, errors.Join(closed.Close(), shared.Close(), event.Close()))
	export := func(p *core.Pool) error {
		_, _, err := p.Export()
		return err
	}
	checkRefusals(t, []refusal{
		{"a private pool", export(r.pool), core.ErrArgument, "PoolOptions.Shared"},
		{"a closed pool", export(shared), core.ErrClosed, "pool"},
		{"a nil pool", export(nil), core.ErrArgument, "pool"},
		{"a private buffer", errOf(upload(t, r.pool, r.stream, []byte{1}).Export()), core.ErrArgument, "PoolOptions.Shared"},
		{"a plain buffer", errOf(upload(t, r.device.PlainResource(core.DeviceMemory), r.stream, []byte{1}).Export()), core.ErrArgument, "PoolOptions.Shared"},
		{"a closed buffer", errOf(closed.Export()), core.ErrClosed, "buffer"},
		{"the zero buffer", errOf(core.Buffer[byte]{}.Export()), core.ErrArgument, "buffer"},
		{"a private event", errOf(keep(r.device.NewEvent(nil))(t).Export()), core.ErrArgument, "EventOptions.Shared"},
		{"a closed event", errOf(event.Export()), core.ErrClosed, "event"},
		{"a nil event", errOf((*core.Event)(nil).Export()), core.ErrArgument, "event"},
		{"a shared managed pool", errOf(r.device.NewPool(sharedPoolOptions(core.ManagedMemory))), core.ErrArgument, "managed"},
		{"a shared pool on no node", errOf(r.device.NewPool(&core.PoolOptions{Kind: core.PinnedMemory, Location: core.OnHost(), Shared: true})), core.ErrArgument, "shared"},
		{"importing no pool", errOf(r.device.ImportPool(core.Descriptor{}, os.Stdin)), core.ErrArgument, "of nothing"},
		{"importing no event", errOf(r.device.ImportEvent(core.Descriptor{})), core.ErrArgument, "of nothing"},
		{"importing no buffer", errOf(core.Import[byte](r.pool, r.stream, core.Descriptor{})), core.ErrArgument, "of nothing"},
		{"importing into a nil pool", errOf(core.Import[byte](nil, r.stream, core.Descriptor{})), core.ErrArgument, "pool"},
		{"importing into a closed pool", errOf(core.Import[byte](shared, r.stream, core.Descriptor{})), core.ErrClosed, "pool"},
	})
}

func TestImportsAreGuardedByTheDevice(t *testing.T) {
	needSim(t)
	r := newRig(t)
	ofPool, file, err := keep(r.device.NewPool(sharedPoolOptions(core.DeviceMemory)))(t).Export()
	keep(file, err)(t)
	ofEvent := must(keep(r.device.NewEvent(&core.EventOptions{Shared: true}))(t).Export())(t)
	withoutAttribute(t, 0, cuda.DeviceAttributeMemPoolSupportedHandleTypes)
	withoutAttribute(t, 0, cuda.DeviceAttributeIPCEventSupported)
	checkRefusals(t, []refusal{
		{"pool", errOf(r.device.ImportPool(ofPool, file)), errors.ErrUnsupported, "download the data"},
		{"event", errOf(r.device.ImportEvent(ofEvent)), errors.ErrUnsupported, "Stream.Sync"},
	})
}
