// Package copying is the arithmetic of copies and fills, and the choice among the driver's calls for them.
package copying

import (
	"cmp"
	"slices"

	"github.com/cudagen/cudagen/core/internal/misuse"
	"github.com/cudagen/cudagen/generated/cuda"
)

// Item is one copy of a batch.
type Item struct {
	Dst, Src   cuda.DevicePtr
	Size       uint64
	Attributes cuda.MemcpyAttributes
}

// Submit submits copies with their attributes, to a driver of CUDA 12.8 or later. Before 13.2 the context must be current.
func Submit(list []Item, version cuda.Version, stream cuda.Stream) error {
	if t := &list[0]; len(list) == 1 && version >= 13020 {
		return cuda.MemcpyWithAttributesAsync(t.Dst, t.Src, t.Size, &t.Attributes, stream)
	}
	dsts, srcs, sizes := make([]cuda.DevicePtr, len(list)), make([]cuda.DevicePtr, len(list)), make([]uint64, len(list))
	var attributes []cuda.MemcpyAttributes
	var starts []uint64 // of the runs that share attributes
	for i, t := range list {
		if dsts[i], srcs[i], sizes[i] = t.Dst, t.Src, t.Size; i == 0 || t.Attributes != list[i-1].Attributes {
			attributes, starts = append(attributes, t.Attributes), append(starts, uint64(i))
		}
	}
	if version >= 13000 {
		return cuda.MemcpyBatchAsyncV2(dsts, srcs, sizes, attributes, starts, stream)
	}
	_, err := cuda.MemcpyBatchAsync(dsts, srcs, sizes, attributes, starts, stream) //nolint:staticcheck // 12.8 and 12.9 have no other
	return err
}

// Independent checks that nothing which a batch writes is read or written by another of its items.
func Independent(list []Item) error {
	type extent struct {
		start, end uint64
		item       int
		written    bool
	}
	var extents []extent
	for i, t := range list {
		if dst, src := uint64(t.Dst), uint64(t.Src); t.Size > 0 {
			extents = append(extents, extent{dst, dst + t.Size, i, true}, extent{src, src + t.Size, i, false})
		}
	}
	slices.SortFunc(extents, func(a, b extent) int { return cmp.Compare(a.start, b.start) })
	var furthest, furthestWritten extent
	for _, e := range extents {
		rival := furthestWritten
		if e.written {
			rival, furthestWritten = furthest, e
		}
		if e.start < rival.end {
			return misuse.Errorf(misuse.ErrArgument, "items %d and %d of the batch overlap at %#x", min(e.item, rival.item), max(e.item, rival.item), e.start)
		}
		if e.end > furthest.end {
			furthest = e
		}
	}
	return nil
}

// RowsOverlap reports whether two rectangles do. It walks their rows in the order of their addresses.
func RowsOverlap(a, b cuda.DevicePtr, aPitch, bPitch, width, height uint64) bool {
	for i, j := uint64(0), uint64(0); width > 0 && i < height && j < height; {
		switch x, y := uint64(a)+i*aPitch, uint64(b)+j*bPitch; {
		case x+width <= y:
			i++
		case y+width <= x:
			j++
		default:
			return true
		}
	}
	return false
}
