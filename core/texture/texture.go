// Package texture makes what a kernel takes as a cudaTextureObject_t, a cudaSurfaceObject_t or a CUtensorMap.
//
// A texture reads a buffer or an [Array] through the GPU's texture unit, which can interpolate and has rules for the edges.
// A surface reads and writes an array. A tensor map describes a buffer to the engine that copies tiles of it, from compute
// capability 9.0 on. Each is an [Object], whose [Object.Use] gives its handle for a launch.
//
// The elements of a texture or an array are integers of up to 32 bits, float32 or half.Float16, or arrays or structs of two
// or four of one of those, such as the Float4 of a package of kernels. All here is safe for concurrent use.
package texture

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/cudagen/cudagen/core"
	"github.com/cudagen/cudagen/generated/cuda"
)

// Handle is what a kernel takes.
type Handle interface {
	cuda.TexObject | cuda.SurfObject | cuda.TensorMap
}

// Object is a texture, a surface or a tensor map.
type Object[H Handle] struct {
	handle H
	// self is an empty buffer whose free destroys the handle. So core orders and holds an object as it does memory.
	self, data core.Buffer[byte]
}

// Use calls launch, which submits kernels that take the handle to s. The object and what it refers to are ordered as a
// kernel's buffers are, and stay valid until those kernels have finished, even if they are closed meanwhile. During a capture
// the graph holds them. If either is closed already, the error matches [core.ErrClosed]. launch must not keep the handle.
func (o *Object[H]) Use(s *core.Stream, launch func(H) error) error {
	if o == nil || launch == nil {
		return errorf(core.ErrArgument, "the object or the function is nil")
	}
	return s.Do(func(core.Work) error { return launch(o.handle) }, o.self, o.data)
}

// Close waits for the work that uses a texture or a surface, and for the stream that made it, and then destroys it.
// It leaves its buffer or array open.
func (o *Object[H]) Close() error {
	if o == nil {
		return nil
	}
	return o.self.Close()
}

// own calls create while some buffers are held, and returns a buffer that stands for what it has made.
func own(s *core.Stream, create, destroy func() error, held ...core.Buffer[byte]) (self core.Buffer[byte], err error) {
	err = s.Do(func(core.Work) (err error) {
		if err = create(); err != nil {
			return err
		} else if self, err = core.Wrap[byte](s, 0, 0, destroy); err != nil && destroy != nil {
			return errors.Join(err, destroy())
		}
		return err
	}, held...)
	if err != nil {
		err = errors.Join(err, self.Close())
	}
	return self, err
}

func newObject[H Handle](s *core.Stream, data core.Buffer[byte], create func() (H, error), destroy func(H) error) (_ *Object[H], err error) {
	o := &Object[H]{data: data}
	var free func() error
	if destroy != nil {
		free = func() error { return destroy(o.handle) }
	}
	if o.self, err = own(s, func() (err error) { o.handle, err = create(); return err }, free, data); err != nil {
		return nil, err
	}
	return o, nil
}

func errorf(kind error, format string, args ...any) error {
	return fmt.Errorf("texture: %w: %s", kind, fmt.Sprintf(format, args...))
}

// Edge is what a texture gives beyond its edges.
type Edge int

// The rules for edges. Wrap and Mirror need [Options.Normalized].
const (
	Clamp  Edge = iota // the nearest element
	Zero               // zero
	Wrap               // the texture again
	Mirror             // its reflection
)

var addressModes = [...]cuda.AddressMode{cuda.TrAddressModeClamp, cuda.TrAddressModeBorder, cuda.TrAddressModeWrap, cuda.TrAddressModeMirror}

// Options configures a texture. The zero value and nil give the nearest element, as it is stored.
type Options struct {
	// Filter interpolates between the nearest elements, whose centres are at 0.5, 1.5 and so on. Integers then need AsFloat.
	Filter bool
	// Normalized has coordinates run from 0 to 1.
	Normalized bool
	// AsFloat has the kernel read integers of 8 or 16 bits as floats, from 0 or -1 to 1.
	AsFloat bool
	Edge    Edge
}

// describe refuses what the driver would pass over without a word.
func (o *Options) describe(e element) (*cuda.TextureDesc, error) {
	switch o = cmp.Or(o, &Options{}); {
	case o.Edge < Clamp || o.Edge > Mirror:
		return nil, errorf(core.ErrArgument, "%d is no Edge", o.Edge)
	case o.Edge >= Wrap && !o.Normalized:
		return nil, errorf(core.ErrArgument, "Wrap and Mirror need Normalized coordinates")
	case o.AsFloat && !e.float && e.size > 2*e.channels:
		return nil, errorf(core.ErrArgument, "integers of 32 bits cannot be read AsFloat")
	case o.Filter && !e.float && !o.AsFloat:
		return nil, errorf(core.ErrArgument, "to Filter integers, read them AsFloat")
	}
	mode := addressModes[o.Edge]
	d := &cuda.TextureDesc{AddressMode: [3]cuda.AddressMode{mode, mode, mode}}
	if o.Filter {
		d.FilterMode = cuda.TrFilterModeLinear
	}
	if o.Normalized {
		d.Flags |= cuda.TRSFNormalizedCoordinates
	}
	if !o.AsFloat && !e.float {
		d.Flags |= cuda.TRSFReadAsInteger
	}
	return d, nil
}

func newTexture(s *core.Stream, data core.Buffer[byte], resource *cuda.ResourceDesc, e element, options *Options) (*Object[cuda.TexObject], error) {
	sampling, err := options.describe(e)
	if err != nil {
		return nil, err
	}
	return newObject(s, data, func() (cuda.TexObject, error) { return cuda.TexObjectCreate(resource, sampling, nil) }, cuda.TexObjectDestroy)
}

// checkMultiple refuses a figure that is no multiple of an attribute of the device. The format says what it is.
func checkMultiple(s *core.Stream, format string, figure uint64, of cuda.DeviceAttribute) error {
	unit, err := s.Device().Attribute(of)
	if err == nil && unit > 0 && figure%uint64(unit) != 0 {
		return errorf(core.ErrMismatch, format+", and a texture needs a multiple of %d bytes; an Array has no such rule", figure, unit)
	}
	return err
}

// checkBuffer returns the element of a buffer that a texture can read.
func checkBuffer[T any](s *core.Stream, b core.Buffer[T]) (element, error) {
	e, err := elementOf[T]()
	if err == nil && b.Len() == 0 {
		err = errorf(core.ErrArgument, "the buffer has no elements")
	}
	return e, cmp.Or(err, checkMultiple(s, "the buffer's address is %#x", uint64(b.Ptr()), cuda.DeviceAttributeTextureAlignment))
}

// FromBuffer returns a texture that a kernel reads with tex1Dfetch, by index. Of the options only AsFloat applies, and any
// other is an error. The buffer starts at a multiple of 512 bytes, as a whole allocation does.
func FromBuffer[T any](s *core.Stream, b core.Buffer[T], options *Options) (*Object[cuda.TexObject], error) {
	e, err := checkBuffer(s, b)
	if err != nil {
		return nil, err
	} else if options != nil && *options != (Options{AsFloat: options.AsFloat}) {
		return nil, errorf(core.ErrArgument, "a texture of a flat buffer is read by index; to filter or to choose its edges, use FromRows or FromArray")
	}
	resource := &cuda.ResourceDesc{ResType: cuda.ResourceTypeLinear}
	*resource.Res.Linear() = cuda.ResourceDescResLinear{DevPtr: b.Ptr(), Format: e.format, NumChannels: e.channels, SizeInBytes: b.Size()}
	return newTexture(s, b.Bytes(), resource, e, options)
}

// FromRows returns a texture that a kernel reads with tex2D, of a buffer that holds whole rows of so many elements.
// The buffer starts at a multiple of 512 bytes, and a row has a multiple of 32.
func FromRows[T any](s *core.Stream, b core.Buffer[T], width int, options *Options) (*Object[cuda.TexObject], error) {
	e, err := checkBuffer(s, b)
	if err != nil {
		return nil, err
	} else if width <= 0 || b.Len()%width != 0 {
		return nil, errorf(core.ErrMismatch, "%d elements are no whole rows of %d", b.Len(), width)
	}
	pitch := uint64(width) * uint64(e.size)
	if err := checkMultiple(s, "the size of a row is %d", pitch, cuda.DeviceAttributeTexturePitchAlignment); err != nil {
		return nil, err
	}
	resource := &cuda.ResourceDesc{ResType: cuda.ResourceTypePitch2D}
	*resource.Res.Pitch2D() = cuda.ResourceDescResPitch2D{
		DevPtr: b.Ptr(), Format: e.format, NumChannels: e.channels, Width: uint64(width), Height: uint64(b.Len() / width), PitchInBytes: pitch,
	}
	return newTexture(s, b.Bytes(), resource, e, options)
}
