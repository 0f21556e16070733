package core

import (
	"github.com/cudagen/cudagen/core/internal/copying"
	"github.com/cudagen/cudagen/core/internal/observe"
	"github.com/cudagen/cudagen/core/internal/order"
	"github.com/cudagen/cudagen/generated/cuda"
)

// CopyFrom submits a copy of src to the buffer. They have the same length, and do not overlap. Either may be of any kind, and
// they may be on two devices, one of which is the stream's.
//
// It never waits. While a copy to or from the host is queued behind a running kernel, the driver holds up every stream's downloads.
func (b Buffer[T]) CopyFrom(s *Stream, src Buffer[T], options *CopyOptions) error {
	if s != nil && options == nil {
		if done, err := s.quickCopy(&b.r, &src.r); done {
			return err
		}
	}
	return s.copy(b.r, src.r, elementSize[T](), options)
}

// CopyTo is [Buffer.CopyFrom] the other way round.
func (b Buffer[T]) CopyTo(s *Stream, dst Buffer[T], options *CopyOptions) error {
	return dst.CopyFrom(s, b, options)
}

// transfer is one copy between regions.
type transfer struct {
	dst, src region
	options  CopyOptions
	peer     bool // between the memory of two devices
}

func (s *Stream) copy(dst, src region, element uint64, options *CopyOptions) error {
	t := transfer{dst: dst, src: src}
	if options != nil {
		t.options = *options
	}
	if err := t.hold(s); err != nil {
		return err
	}
	defer t.drop()
	if err := t.check(element); err != nil {
		return err
	}
	if options != nil {
		return s.copyAll([]transfer{t}, dst.block, src.block)
	}
	if err := s.enter("", dst.block, src.block); err != nil {
		return err
	}
	defer s.leave(lengthOf(dst.size), dst.block, src.block)
	if dst.size == 0 {
		return nil
	}
	return s.record.Observe(t.op()).End(s.copyPlain(&t))
}

func (t *transfer) op() observe.Op {
	return observe.Op{Kind: observe.Copy, Name: "copy", From: t.src.kind.String(), To: t.dst.kind.String(), Bytes: t.dst.size}
}

// hold holds both sides, and checks that the stream can copy between them. drop must follow, unless it fails.
func (t *transfer) hold(s *Stream) error {
	if err := t.dst.holdFor(s); err != nil {
		return err
	}
	if err := t.src.holdFor(s); err != nil {
		t.dst.block.drop()
		return err
	}
	dst, src := t.dst.block, t.src.block
	if dst.home == s && src.home == s {
		return nil
	}
	t.peer = dst.Kind == DeviceMemory && src.Kind == DeviceMemory && !dst.device.is(src.device)
	if t.peer && (dst.device.is(s.device) || src.device.is(s.device)) {
		return nil
	}
	err := dst.reachableFrom(s.device)
	if err == nil {
		err = src.reachableFrom(s.device)
	}
	if err != nil {
		t.drop()
	}
	return err
}

func (t *transfer) drop() {
	t.dst.block.drop()
	t.src.block.drop()
}

func (t *transfer) check(element uint64) error {
	switch {
	case t.dst.size != t.src.size:
		return errorf(ErrMismatch, "copying %d elements to a buffer of %d; use Slice to copy a part", t.src.size/element, t.dst.size/element)
	case overlap(t.dst, t.src):
		return errorf(ErrArgument, "the %d bytes at %#x and those at %#x overlap", t.dst.size, uint64(t.dst.ptr), uint64(t.src.ptr))
	case t.options.SrcAccess > AccessAnyTime:
		return errorf(ErrArgument, "%d is no AccessOrder", t.options.SrcAccess)
	}
	return nil
}

func overlap(a, b region) bool {
	return a.size > 0 && b.size > 0 && (uint64(a.ptr-b.ptr) < b.size || uint64(b.ptr-a.ptr) < a.size)
}

func (s *Stream) copyPlain(t *transfer) error {
	if t.peer { // cuMemcpyAsync would need peer access to a pool's memory
		if err := s.record.RefuseCapture("a copy between devices cannot be captured"); err != nil {
			return err
		}
		return s.record.Call(0, func() error {
			return cuda.MemcpyPeerAsync(t.dst.ptr, t.dst.block.device.ctx.Handle, t.src.ptr, t.src.block.device.ctx.Handle, t.dst.size, s.record.Handle)
		})
	}
	return s.record.Call(0, func() error { return cuda.MemcpyAsync(t.dst.ptr, t.src.ptr, t.dst.size, s.record.Handle) })
}

// Rect is the shape of a two-dimensional copy, in elements. A pitch is the distance between the starts of two rows,
// and 0 means Width.
type Rect struct {
	Width, Height      int
	DstPitch, SrcPitch int
}

// CopyRectFrom submits a copy of rows from the start of src to the start of the buffer. Use [Buffer.Slice] for another corner.
// The two rectangles do not overlap, and the stream's device can reach both.
func (b Buffer[T]) CopyRectFrom(s *Stream, src Buffer[T], rect Rect) error {
	element := elementSize[T]()
	var pitches [2]uint64
	sides := [2]region{b.r, src.r}
	for i, pitch := range [2]int{rect.DstPitch, rect.SrcPitch} {
		if err := sides[i].acquire(s); err != nil {
			return err
		}
		defer sides[i].block.drop()
		if pitch == 0 || rect.Height == 1 && pitch > rect.Width {
			pitch = rect.Width
		}
		length := int(sides[i].size / element)
		empty := rect.Width == 0 || rect.Height == 0
		if rect.Width < 0 || rect.Height < 0 || pitch < rect.Width || !empty && (rect.Width > length || rect.Height-1 > (length-rect.Width)/pitch) {
			return errorf(ErrRange, "%d rows of %d elements, %d apart, in a buffer of length %d", rect.Height, rect.Width, pitch, length)
		}
		pitches[i] = uint64(pitch) * element
	}
	width, height := uint64(rect.Width)*element, uint64(rect.Height)
	if b.r.block == src.r.block && copying.RowsOverlap(b.r.ptr, src.r.ptr, pitches[0], pitches[1], width, height) {
		return errorf(ErrArgument, "the rectangles at %#x and %#x overlap", uint64(b.r.ptr), uint64(src.r.ptr))
	}
	if err := s.enter("", b.r.block, src.r.block); err != nil {
		return err
	}
	defer s.leave(order.Long, b.r.block, src.r.block)
	if width == 0 || height == 0 {
		return nil
	}
	span := s.record.Observe((&transfer{dst: b.r.sub(0, width*height), src: src.r}).op())
	err := s.record.Call(0, func() error {
		return cuda.Memcpy2DAsync(&cuda.Memcpy2DParams{
			DstMemoryType: cuda.MemoryTypeUnified, DstDevice: b.r.ptr, DstPitch: pitches[0],
			SrcMemoryType: cuda.MemoryTypeUnified, SrcDevice: src.r.ptr, SrcPitch: pitches[1],
			WidthInBytes: width, Height: height,
		}, s.record.Handle)
	})
	if span.End(err) != nil {
		pitch := max(pitches[0], pitches[1])
		if limit, _ := s.device.attribute(cuda.DeviceAttributeMaxPitch); limit > 0 && pitch > uint64(limit) {
			return errorf(ErrRange, "a pitch of %d bytes, and the device allows %d; copy the rows with CopyBatch", pitch, limit)
		}
	}
	return err
}
