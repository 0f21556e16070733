package core

import (
	"fmt"

	"github.com/cudagen/cudagen/core/internal/copying"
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
	if err := copying.Independent(items(list)); err != nil {
		return err
	}
	return s.copyAll(list, blocks...)
}
