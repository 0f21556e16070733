package core

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/cudagen/cudagen/core/internal/debug"
	"github.com/cudagen/cudagen/core/internal/driver"
	"github.com/cudagen/cudagen/core/internal/launch"
	"github.com/cudagen/cudagen/core/internal/order"
	"github.com/cudagen/cudagen/core/internal/testhook"
	"github.com/cudagen/cudagen/generated/cuda"
)

const debugEnv = "CUDAGEN_DEBUG"

func init() {
	testhook.OpenGuarded = func(ordinal int) (any, *atomic.Bool, error) {
		d, err := openDevice(ordinal, os.Getenv(debugEnv) != "0")
		if err != nil {
			return nil, nil, err
		}
		return d, &d.unguarded, nil
	}
}

// blame says which work may have caused a fault. It runs when that is first seen, under any lock.
func (d *Device) blame() string {
	if d.checker != nil {
		return "running at the time: " + cmp.Or(strings.Join(d.checker.Running(), "; "), "nothing that this Device has submitted")
	}
	const most = 8
	var names []string
	for _, symbol := range d.order.Suspects() {
		names = append(names, launch.SourceName(symbol))
	}
	if slices.Sort(names); len(names) > most {
		names = append(names[:most], fmt.Sprint(len(names)-most, " more"))
	}
	return "it may come from " + cmp.Or(strings.Join(names, ", "), "other code's work") +
		"; to find the kernel and the line that launched it, run the program with " + debugEnv + "=1, or under compute-sanitizer"
}

// allocateFrom asks a resource for memory, with guards around it if the device has those. core's own wrappers come here again,
// so that they count the bytes that were asked for.
func (s *Stream) allocateFrom(resource MemoryResource, size uint64) (Allocation, error) {
	if _, passes := resource.(wrapper); passes || size == 0 || size > math.MaxInt || s.check() != nil || !s.checked || s.device.unguarded.Load() {
		return resource.Allocate(s, size)
	}
	a, err := resource.Allocate(s, debug.Padded(size))
	if err != nil || a.Ptr == 0 {
		return a, err
	}
	device, base, inner := s.device, a.Ptr, a
	var guard *debug.Guard
	on := s
	if a.waits { // it can be used at once, also on the host
		on = s.device.own
	}
	err = on.checking(a.capture, func() (err error) {
		guard, err = device.checker.Arm(&on.record, base, size)
		return err
	})
	if a.waits {
		err = errors.Join(err, on.record.End().Wait(context.Background()))
	}
	a.Ptr, a.inset, a.guard = base+debug.GuardSize, a.inset+debug.GuardSize, new(atomic.Pointer[debug.Guard])
	a.guard.Store(guard)
	current := a.guard
	a.Free = func(s *Stream, _ cuda.DevicePtr, _ uint64) (err error) {
		if guard := current.Load(); guard != nil && inner.Free != nil && s.check() == nil && s.checked && device.is(s.device) { // another may not reach it
			err = s.checking(inner.capture, func() error { return s.device.checker.Retire(&s.record, guard, s.fillReport) })
		}
		if inner.Free != nil {
			err = errors.Join(err, inner.Free(s, base, debug.Padded(size)))
		}
		return err
	}
	if err != nil {
		return Allocation{}, errors.Join(err, a.Free(s, a.Ptr, size))
	}
	return a, nil
}

// checking submits work on memory, unless the stream is in another capture than the one that the memory belongs to.
func (s *Stream) checking(owner *capture, submit func() error) error {
	if err := s.enter(""); err != nil {
		return err
	}
	defer s.leave(order.Long)
	if outside, err := s.capturedOutside(); outside || err != nil || s.capture.Load() != owner {
		return err
	}
	return submit()
}

// beginChecked comes before a launch or another library's work, and endChecked after it. The submit lock is held.
func (s *Stream) beginChecked(what string) (*debug.Site, error) {
	if !s.checked {
		return nil, nil
	}
	if outside, err := s.capturedOutside(); outside || err != nil {
		return nil, err
	}
	return s.device.checker.Begin(&s.record, what)
}

func (s *Stream) endChecked(site *debug.Site, blocks []*block) (err error) {
	if site == nil {
		return nil
	}
	err = s.device.checker.End(&s.record, site)
	for i, b := range blocks {
		if b.guard != nil && !slices.Contains(blocks[:i], b) && b.device.is(s.device) {
			if guard := b.guard.Load(); guard != nil && err == nil {
				err = s.device.checker.Check(&s.record, guard, site, s.fillReport)
			}
		}
	}
	if driver.Ruins(err) { // which is for a wait to report, as without the checks
		return nil
	}
	return err
}
