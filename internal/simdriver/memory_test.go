package simdriver

import (
	"bytes"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestFreedBlockIsReusedInStreamOrder(t *testing.T) {
	d := start(t)
	pool, own, other := d.pool(poolProps{locationType: onDevice}), d.stream(), d.stream()
	resume := d.stall(own)
	first := d.get("cuMemAllocFromPoolAsync", 1000, pool, own)
	d.ok("cuMemFreeAsync", first, own)
	assert.NotEqual(t, first, d.own("cuMemFree_v2", d.get("cuMemAllocFromPoolAsync", 1000, pool, other)))
	assert.Equal(t, first, d.get("cuMemAllocFromPoolAsync", 1000, pool, own))
	d.ok("cuMemFreeAsync", first, own)
	resume()
	d.ok("cuStreamSynchronize", own)
	assert.Equal(t, first, d.own("cuMemFree_v2", d.get("cuMemAllocFromPoolAsync", 1000, pool, other)))
}

func TestPoolAccounting(t *testing.T) {
	d := start(t)
	pool, stream := d.pool(poolProps{locationType: onDevice, maxSize: 1024 * mib}), d.stream()
	d.ok("cuMemPoolSetAttribute", pool, releaseThreshold, new(uint64(128*mib)))
	resume := d.stall(stream)
	d.ok("cuMemFreeAsync", d.get("cuMemAllocFromPoolAsync", 512*mib, pool, stream), stream)
	large := d.get("cuMemAllocFromPoolAsync", 768*mib, pool, stream)
	d.want(outOfMemory, "cuMemAllocFromPoolAsync", new(uint64), 512*mib, pool, stream)
	assert.Equal(t, 768*mib, d.poolAttribute(pool, usedNow))
	d.ok("cuMemFreeAsync", large, stream)
	resume()
	d.ok("cuStreamSynchronize", stream)
	assert.Equal(t, 128*mib, d.poolAttribute(pool, reservedNow))
	d.ok("cuMemPoolTrimTo", pool, 40*mib)
	assert.Equal(t, 64*mib, d.poolAttribute(pool, reservedNow))
	assert.Equal(t, 768*mib, d.poolAttribute(pool, usedPeak))
	d.want(invalidValue, "cuMemPoolSetAttribute", pool, usedPeak, new(uint64(1)))
	d.ok("cuMemPoolSetAttribute", pool, usedPeak, new(uint64))
	assert.Zero(t, d.poolAttribute(pool, usedPeak))
}

func TestLiveBlocksKeepTheirContents(t *testing.T) {
	d := start(t)
	pool, streams := d.pool(poolProps{locationType: onDevice}), []uint64{d.stream(), d.stream(), d.stream()}
	type block struct {
		address, stream uint64
		size            int
		value           byte
	}
	var blocks []block
	random := rand.New(rand.NewPCG(1, 2))
	for step := 0; step < 5000 || len(blocks) > 0; step++ {
		if step < 5000 && (len(blocks) == 0 || random.IntN(5) < 3) {
			b := block{stream: streams[random.IntN(3)], size: 1 + random.IntN(1<<random.IntN(18)), value: byte(step)}
			b.address = d.get("cuMemAllocFromPoolAsync", b.size, pool, b.stream)
			d.ok("cuMemsetD8Async", b.address, b.value, b.size, b.stream)
			blocks = append(blocks, b)
			continue
		}
		i := random.IntN(len(blocks))
		b := blocks[i]
		blocks[i] = blocks[len(blocks)-1]
		blocks = blocks[:len(blocks)-1]
		if random.IntN(4) == 0 {
			require.Equal(t, bytes.Repeat([]byte{b.value}, b.size), d.read(b.stream, b.address, b.size))
		}
		d.ok("cuMemFreeAsync", b.address, b.stream)
	}
	d.ok("cuCtxSynchronize")
	assert.Zero(t, d.poolAttribute(pool, reservedNow))
}

func TestBadRangesAreRefused(t *testing.T) {
	d := start(t)
	stream, memory := d.stream(), d.memory(16)
	d.want(invalidValue, "cuMemsetD8Async", memory+1, 0, 16, stream)
	d.want(invalidValue, "cuMemsetD32Async", memory+2, 0, 1, stream)
	d.want(invalidValue, "cuMemcpyAsync", memory, make([]byte, 17), 17, stream)
	d.want(invalidValue, "cuMemcpyAsync", memory, 4096, 1, stream)
	d.want(invalidValue, "cuMemAlloc_v2", new(uint64), 0)
	d.want(outOfMemory, "cuMemAlloc_v2", new(uint64), uint64(9<<30))
	inOrder := []int32{1, 0, 0, 0, 0, 0}
	d.want(invalidValue, "cuMemcpyWithAttributesAsync", memory, memory+8, 8, inOrder, 0)
	d.want(invalidValue, "cuMemcpyWithAttributesAsync", memory, memory+8, 8, make([]int32, 6), stream)
	d.ok("cuMemcpyWithAttributesAsync", memory, memory+8, 8, inOrder, stream)
}

func TestPinnedPoolNeedsAccess(t *testing.T) {
	d := start(t)
	pool, stream := d.pool(poolProps{locationType: onHost}), d.stream()
	memory := d.get("cuMemAllocFromPoolAsync", 8, pool, stream)
	d.want(invalidValue, "cuMemsetD8Async", memory, 1, 8, stream)
	d.ok("cuMemPoolSetAccess", pool, []int32{onDevice, 0, 3}, 1)
	d.ok("cuMemsetD8Async", memory, 1, 8, stream)
	d.ok("cuMemFreeAsync", memory, stream)
}

func TestMappingsJoinUpAndUnmapWhole(t *testing.T) {
	d := start(t)
	stream, base := d.stream(), d.get("cuMemAddressReserve", 8*mib, 0, 0, 0)
	for i := range uint64(2) {
		handle := d.get("cuMemCreate", 2*mib, []int32{1, 0, onDevice, 0, 0, 0, 0, 0}, 0)
		d.ok("cuMemMap", base+i*2*mib, 2*mib, 0, handle, 0)
		d.ok("cuMemRelease", handle)
	}
	d.want(invalidValue, "cuMemsetD16Async", base, 0x0102, 2*mib, stream)
	d.ok("cuMemSetAccess", base, 4*mib, []int32{onDevice, 0, 3}, 1)
	d.ok("cuMemsetD16Async", base, 0x0102, 2*mib, stream)
	assert.Equal(t, []byte{1, 2}, d.read(stream, base+2*mib-1, 2))
	d.want(invalidValue, "cuMemUnmap", base, 3*mib)
	d.want(invalidValue, "cuMemAddressFree", base, 8*mib)
	d.ok("cuMemUnmap", base, 4*mib)
	d.ok("cuMemAddressFree", base, 8*mib)
}

func TestAdviceIsReadBackPerRange(t *testing.T) {
	d := start(t)
	const setPreferred, preferred = 3, 2
	memory := d.own("cuMemFree_v2", d.get("cuMemAllocManaged", mib, 1))
	d.ok("cuMemAdvise", memory, mib/2, setPreferred, 1)
	assert.EqualValues(t, 1, int32(d.get("cuMemRangeGetAttribute", 4, preferred, memory, mib/2)))
	assert.EqualValues(t, -2, int32(d.get("cuMemRangeGetAttribute", 4, preferred, memory, mib)))
	d.want(invalidValue, "cuMemAdvise", d.memory(8), 8, setPreferred, 1)
}
