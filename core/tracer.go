package core

import (
	"fmt"
	"math/bits"
	"math/rand/v2"
	"reflect"
	"runtime"
	"time"
	"unsafe"

	"github.com/cudagen/cudagen/core/internal/trace"
	"github.com/cudagen/cudagen/core/internal/trace/sample"
)

// LeakTracer remembers where and when each object was made, until it is closed.
type LeakTracer struct{ tracer trace.Tracer[subject] }

type subject struct {
	kind     ObjectKind
	memory   MemoryKind
	borrowed bool
	device   *Device
}

var tracers trace.Set[subject]

// TraceOptions configures a leak tracer.
type TraceOptions struct {
	// Device limits the tracer to what is made from it and its streams. By default it covers the process.
	Device *Device
	// Sampled makes the tracer cheap enough to leave on. Buffers are grouped by the power of two of their size, and other objects by
	// their kind. In each group the first 1,024 of a second are recorded, and then one in 1,024 at random: see [Object.Weight].
	Sampled bool
}

const sizeGroups = 65

// NewLeakTracer starts a tracer that records beside any others, until it is stopped. A record takes about a microsecond.
func NewLeakTracer(options *TraceOptions) *LeakTracer {
	o, t := orDefault(options), new(LeakTracer)
	t.tracer.Wants = func(s subject) bool {
		return (o.Device == nil || s.device == o.Device) && (s.device == nil || !s.device.untraced)
	}
	if o.Sampled {
		t.tracer.Sampler = sample.New(sizeGroups + len(objectKinds))
	}
	tracers.Run(&t.tracer, true)
	return t
}

// Stop ends the recording. [LeakTracer.Objects] still follows what was recorded.
func (t *LeakTracer) Stop() {
	if t != nil {
		tracers.Run(&t.tracer, false)
	}
}

// track tells the tracers of a new object that is no buffer. closed must take no lock.
func track(kind ObjectKind, d *Device, closed func() bool) {
	if tracers.Running() != nil {
		tracers.Track(subject{kind: kind, device: d}, closed, sizeGroups+int(kind), rand.Uint64(), 0)
	}
}

// track tells them of a block that has just been given an allocation.
func (b *block) track() {
	s := subject{BufferObject, b.Kind, b.Free == nil, b.home.device}
	b.traced = tracers.Track(s, nil, bits.Len64(b.size), uint64(uintptr(unsafe.Pointer(b))), uint64(b.refs.Generation()))
	b.traced.Resize(b.size)
}

// ObjectKind is the type of an [Object].
type ObjectKind uint8

// The kinds of object.
const (
	BufferObject ObjectKind = iota // a VirtualBuffer too
	StreamObject
	EventObject
	PoolObject
	CacheObject
	ModuleObject
	GraphObject
	HoldObject
	DependencyObject // what another library's handle or communicator appears as
	DeviceObject
)

var objectKinds = [...]string{"buffer", "stream", "event", "pool", "cache", "module", "graph", "hold", "dependency", "device"}

func (k ObjectKind) String() string {
	if int(k) >= len(objectKinds) {
		return fmt.Sprintf("ObjectKind(%d)", k)
	}
	return objectKinds[k]
}

// Object is something that a [LeakTracer] saw being made, and that is still open. A closed buffer counts for as long as a graph or
// a [Hold] keeps it.
type Object struct {
	Kind   ObjectKind
	Device *Device // that it was made from; nil for a dependency
	Age    time.Duration
	// File and Line are where it was made: the innermost call outside this package and those below it.
	File   string
	Line   int
	Frames []runtime.Frame // that call, and those that led to it; the objects of one stack share the slice
	Weight int             // how many objects it stands for: 1 unless the tracer samples

	// The rest describes a buffer.
	Size     uint64 // in bytes; for a virtual buffer, what it has grown to
	Memory   MemoryKind
	Borrowed bool // closing it frees nothing
}

func (o Object) String() string {
	what := o.Kind.String()
	if o.Kind == BufferObject {
		what = fmt.Sprintf("buffer of %d bytes", o.Size)
	}
	return fmt.Sprintf("%s:%d: the %s that was made %v ago was not closed", o.File, o.Line, what, o.Age.Round(time.Millisecond))
}

// Objects returns the recorded objects of every kind that are still open, oldest first. A device's default stream and default
// resource are closed with it, and are left out.
func (t *LeakTracer) Objects() (objects []Object) {
	if t == nil {
		return nil
	}
	now := time.Now()
	t.tracer.Each(corePath, func(r *trace.Record[subject], frames []runtime.Frame) {
		objects = append(objects, Object{
			Kind: r.Subject.kind, Device: r.Subject.device, Age: now.Sub(r.Made), File: frames[0].File, Line: frames[0].Line, Frames: frames,
			Weight: r.Weight, Size: r.Size.Load(), Memory: r.Subject.memory, Borrowed: r.Subject.borrowed,
		})
	})
	return objects
}

var corePath = reflect.TypeFor[Object]().PkgPath()
