package texture

import (
	"errors"
	"fmt"

	"github.com/cudagen/cudagen/core"
	"github.com/cudagen/cudagen/generated/cuda"
)

// Size is that of an [Array], in elements. One of one dimension has only a Width, and one of two has no Depth.
type Size struct{ Width, Height, Depth int }

// Array is memory that the driver lays out for textures and surfaces, so that neighbours in every direction are close.
// It has no address: [Array.CopyFrom] and [Array.CopyTo] move its elements, row after row.
type Array[T any] struct {
	handle  cuda.Array
	size    Size
	element element
	self    core.Buffer[byte] // as of an Object
}

// NewArray allocates an array on the device of a stream. Its contents are undefined. To make or to close one can wait for
// all of the device's work, so a service keeps them.
func NewArray[T any](s *core.Stream, size Size) (_ *Array[T], err error) {
	a := &Array[T]{size: size}
	if a.element, err = elementOf[T](); err != nil {
		return nil, err
	} else if size.Width <= 0 || size.Height < 0 || size.Depth < 0 || size.Height == 0 && size.Depth > 0 {
		return nil, errorf(core.ErrRange, "an array cannot have the size %+v", size)
	}
	a.self, err = own(s, func() (err error) {
		a.handle, err = cuda.Array3DCreate(&cuda.Array3DDescriptor{
			Width: uint64(size.Width), Height: uint64(size.Height), Depth: uint64(size.Depth),
			Format: a.element.format, NumChannels: a.element.channels, Flags: cuda.Array3DSurfaceLdst,
		})
		if errors.Is(err, cuda.ErrInvalidValue) {
			return fmt.Errorf("texture: the size %+v is beyond the device's limits for an array: %w", size, err)
		}
		return err
	}, func() error { return cuda.ArrayDestroy(a.handle) })
	if err != nil {
		return nil, err
	}
	return a, nil
}

// Close frees the array once the work that uses it has finished. Its textures and surfaces can then only be closed.
func (a *Array[T]) Close() error {
	if a == nil {
		return nil
	}
	return a.self.Close()
}

// CopyFrom copies all of a buffer, which has as many elements as the array, into it.
func (a *Array[T]) CopyFrom(s *core.Stream, from core.Buffer[T]) error {
	return a.copy(s, from, cuda.Memcpy3DParams{SrcMemoryType: cuda.MemoryTypeUnified, SrcDevice: from.Ptr(), DstMemoryType: cuda.MemoryTypeArray})
}

// CopyTo copies all of the array into a buffer of as many elements.
func (a *Array[T]) CopyTo(s *core.Stream, to core.Buffer[T]) error {
	return a.copy(s, to, cuda.Memcpy3DParams{DstMemoryType: cuda.MemoryTypeUnified, DstDevice: to.Ptr(), SrcMemoryType: cuda.MemoryTypeArray})
}

var errNilArray = errorf(core.ErrArgument, "the array is nil")

func (a *Array[T]) copy(s *core.Stream, b core.Buffer[T], p cuda.Memcpy3DParams) error {
	if a == nil {
		return errNilArray
	}
	height, depth := max(a.size.Height, 1), max(a.size.Depth, 1)
	p.WidthInBytes, p.Height, p.Depth = uint64(a.size.Width)*uint64(a.element.size), uint64(height), uint64(depth)
	if p.SrcMemoryType == cuda.MemoryTypeArray {
		p.SrcArray, p.DstPitch, p.DstHeight = a.handle, p.WidthInBytes, p.Height
	} else {
		p.DstArray, p.SrcPitch, p.SrcHeight = a.handle, p.WidthInBytes, p.Height
	}
	return s.Do(func(w core.Work) error {
		if n := a.size.Width * height * depth; b.Len() != n {
			return errorf(core.ErrMismatch, "the array has %d elements and the buffer %d", n, b.Len())
		}
		return cuda.Memcpy3DAsync(&p, w.Handle())
	}, a.self, b.Bytes())
}

func (a *Array[T]) resource() *cuda.ResourceDesc {
	resource := &cuda.ResourceDesc{ResType: cuda.ResourceTypeArray}
	resource.Res.Array().HArray = a.handle
	return resource
}

// FromArray returns a texture that a kernel reads with tex1D, tex2D or tex3D.
func FromArray[T any](s *core.Stream, a *Array[T], options *Options) (*Object[cuda.TexObject], error) {
	if a == nil {
		return nil, errNilArray
	}
	return newTexture(s, a.self, a.resource(), a.element, options)
}

// NewSurface returns a surface, by which a kernel writes and reads an array with surf2Dwrite and the like.
func NewSurface[T any](s *core.Stream, a *Array[T]) (*Object[cuda.SurfObject], error) {
	if a == nil {
		return nil, errNilArray
	}
	return newObject(s, a.self, func() (cuda.SurfObject, error) { return cuda.SurfObjectCreate(a.resource()) }, cuda.SurfObjectDestroy)
}
