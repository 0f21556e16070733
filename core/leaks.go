package core

import (
	"encoding/binary"
	"fmt"
	"reflect"
	"runtime"
	"slices"
	"strings"
	"time"
)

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
	records := t.remaining()
	now, stacks := time.Now(), map[string][]runtime.Frame{}
	objects = slices.Grow(objects, len(records))
	var key []byte
	for _, r := range records {
		key = key[:0]
		for _, pc := range r.callers {
			key = binary.LittleEndian.AppendUint64(key, uint64(pc))
		}
		frames := stacks[string(key)]
		if frames == nil { // a service has many objects, from few places
			frames = slices.Clip(framesOutside(r.callers))
			stacks[string(key)] = frames
		}
		objects = append(objects, Object{
			Kind: r.kind, Device: r.device, Age: now.Sub(r.made), File: frames[0].File, Line: frames[0].Line, Frames: frames,
			Weight: r.weight, Size: r.backed.Load(), Memory: r.memory, Borrowed: r.borrowed,
		})
	}
	return objects
}

var corePath = reflect.TypeFor[Object]().PkgPath()

// framesOutside returns a stack from the innermost function outside this package and those below it, or that is a test. It is never empty.
func framesOutside(callers []uintptr) (list []runtime.Frame) {
	frames := runtime.CallersFrames(callers)
	for more := true; more; {
		var frame runtime.Frame
		frame, more = frames.Next()
		inside := strings.HasPrefix(frame.Function, corePath+".") || strings.HasPrefix(frame.Function, corePath+"/")
		if len(list) > 0 || !inside || !more || strings.HasSuffix(frame.File, "_test.go") {
			list = append(list, frame)
		}
	}
	return list
}
