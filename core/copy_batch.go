package core

import (
	"cmp"
	"fmt"
	"slices"
)

// Copy is one item of [CopyBatch]. Use [Buffer.Bytes] to mix element types.
type Copy[T any] struct {
	Dst, Src Buffer[T]
	Options  *CopyOptions
}

// CopyBatch submits many copies, in one driver call where [CopyOptions] would be taken. They run in no order among
// themselves, so no destination may overlap another destination or any source. Every item is checked before any is submitted.
func CopyBatch[T any](s *Stream, copies []Copy[T]) error {
	list := make([]transfer, len(copies))
	blocks := make([]*block, 0, 2*len(copies))
	defer func() { dropAll(blocks) }()
	for i, c := range copies {
		t := &list[i]
		*t = transfer{dst: c.Dst.r, src: c.Src.r, options: orDefault(c.Options)}
		err := t.hold(s)
		if err == nil {
			blocks = append(blocks, t.dst.block, t.src.block)
			err = t.check(elementSize[T]())
		}
		if err != nil {
			return fmt.Errorf("%w (item %d of the batch)", err, i)
		}
	}
	if err := independent(list); err != nil {
		return err
	}
	return s.copyAll(list, blocks...)
}

// independent checks that nothing which a batch writes is read or written by another of its items.
func independent(list []transfer) error {
	type extent struct {
		start, end uint64
		item       int
		written    bool
	}
	var extents []extent
	for i, t := range list {
		if dst, src := uint64(t.dst.ptr), uint64(t.src.ptr); t.dst.size > 0 {
			extents = append(extents, extent{dst, dst + t.dst.size, i, true}, extent{src, src + t.src.size, i, false})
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
			return errorf(ErrArgument, "items %d and %d of the batch overlap at %#x", min(e.item, rival.item), max(e.item, rival.item), e.start)
		}
		if e.end > furthest.end {
			furthest = e
		}
	}
	return nil
}
