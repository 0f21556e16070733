package core

import (
	"context"
	"errors"
	"log/slog"
	"slices"

	"github.com/cudagen/cudagen/core/internal/copying"
	"github.com/cudagen/cudagen/core/internal/driver"
	"github.com/cudagen/cudagen/core/internal/observe"
	"github.com/cudagen/cudagen/core/internal/order"
	"github.com/cudagen/cudagen/generated/cuda"
)

// AccessOrder says when a copy may read its source.
type AccessOrder uint8

// The orders in which a source may be read.
const (
	AccessInOrder    AccessOrder = iota // when the stream gets to the copy
	AccessDuringCall                    // before the call returns, so that the source may then be overwritten; no earlier work may write it
	AccessAnyTime                       // from the call until the stream gets to the copy; no earlier work may write it
)

// CopyOptions tunes a copy. The driver takes them from CUDA 12.8 on, except on the default stream, during a capture and
// between devices. Where it does not, the copy is made without them, with one warning for each reason; [AccessDuringCall]
// is then kept by waiting for the copy, and is an error during a capture.
type CopyOptions struct {
	SrcAccess        AccessOrder
	SrcHint, DstHint cuda.MemLocation // where managed memory is likely to be
	PreferOverlap    bool             // with kernels that are running
}

func (o CopyOptions) attributes() cuda.MemcpyAttributes {
	a := cuda.MemcpyAttributes{SrcLocHint: o.SrcHint, DstLocHint: o.DstHint, SrcAccessOrder: [...]cuda.MemcpySrcAccessOrder{
		cuda.MemcpySrcAccessOrderStream, cuda.MemcpySrcAccessOrderDuringAPICall, cuda.MemcpySrcAccessOrderAny,
	}[o.SrcAccess]}
	if o.PreferOverlap {
		a.Flags = cuda.MemcpyFlagPreferOverlapWithCompute
	}
	return a
}

// copyAll submits copies between blocks that the caller holds, and waits for them where their options leave no other way.
func (s *Stream) copyAll(list []transfer, blocks ...*block) error {
	if err := s.enter("", blocks...); err != nil {
		return err
	}
	mustWait, err := s.copyWithOptions(slices.DeleteFunc(list, func(t transfer) bool { return t.dst.size == 0 }))
	if end := s.leave(order.Long, blocks...); mustWait {
		err = errors.Join(err, end.History().Wait(context.Background()))
	}
	return err
}

// copyWithOptions submits copies, none of them empty, with the best call that the driver has. The submit lock is held.
func (s *Stream) copyWithOptions(list []transfer) (mustWait bool, err error) {
	if len(list) == 0 {
		return false, nil
	}
	op := list[0].op()
	for i := range list[1:] {
		op = observe.Op{Kind: observe.Copy, Name: "batch of copies", Bytes: op.Bytes + list[1+i].dst.size}
	}
	d, span := s.device, s.record.Observe(op)
	defer func() { err = span.End(err) }()
	hasOptions := slices.ContainsFunc(list, func(t transfer) bool { return t.options != CopyOptions{} })
	if len(list) == 1 && !hasOptions {
		return false, s.copyPlain(&list[0])
	}
	capturing, err := s.record.Capturing()
	if err != nil {
		return false, err
	}
	peer := slices.ContainsFunc(list, func(t transfer) bool { return t.peer })
	var reason string
	switch {
	case capturing && peer:
		return false, errorf(ErrCapturing, "a copy between devices cannot be captured")
	case capturing:
		reason = "the stream is being captured"
	case d.version < 12080:
		reason = "the driver is older than CUDA 12.8"
	case s.isDefault():
		reason = "the stream is the legacy default stream"
	case peer:
		reason = "the copy is between two devices"
	default:
		return false, s.record.Call(driver.Bound, func() error { return copying.Submit(items(list), d.version, s.record.Handle) })
	}

	mustWait = slices.ContainsFunc(list, func(t transfer) bool { return t.options.SrcAccess == AccessDuringCall })
	if mustWait && capturing {
		return false, errorf(ErrCapturing, "a captured copy reads its source at each launch, so it cannot have AccessDuringCall")
	}
	if hasOptions {
		if _, warned := d.warned.LoadOrStore(reason, nil); !warned {
			slog.Warn("core: copy options are ignored: " + reason)
		}
	}
	for i := range list {
		if err = s.copyPlain(&list[i]); err != nil {
			break
		}
	}
	return mustWait, err
}

func items(list []transfer) []copying.Item {
	items := make([]copying.Item, len(list))
	for i, t := range list {
		items[i] = copying.Item{Dst: t.dst.ptr, Src: t.src.ptr, Size: t.dst.size, Attributes: t.options.attributes()}
	}
	return items
}
