package texture

import (
	"reflect"
	"slices"

	"github.com/cudagen/cudagen/core"
	"github.com/cudagen/cudagen/core/half"
	"github.com/cudagen/cudagen/generated/cuda"
)

// element is a Go type as the texture unit sees it.
type element struct {
	format         cuda.ArrayFormat
	channels, size uint32
	float          bool
}

var arrayFormats = map[reflect.Kind]cuda.ArrayFormat{
	reflect.Uint8: cuda.AdFormatUnsignedInt8, reflect.Uint16: cuda.AdFormatUnsignedInt16, reflect.Uint32: cuda.AdFormatUnsignedInt32,
	reflect.Int8: cuda.AdFormatSignedInt8, reflect.Int16: cuda.AdFormatSignedInt16, reflect.Int32: cuda.AdFormatSignedInt32,
	reflect.Float32: cuda.AdFormatFloat,
}

func elementOf[T any]() (element, error) {
	t := reflect.TypeFor[T]()
	var channels []reflect.Type
	switch t.Kind() {
	case reflect.Array:
		channels = slices.Repeat([]reflect.Type{t.Elem()}, min(t.Len(), 5))
	case reflect.Struct:
		for field := range t.Fields() {
			if field.Type.Size() > 0 {
				channels = append(channels, field.Type)
			}
		}
	default:
		channels = []reflect.Type{t}
	}
	e := element{channels: uint32(len(channels)), size: uint32(t.Size())}
	if e.channels == 1 || e.channels == 2 || e.channels == 4 {
		switch channel := channels[0]; {
		case t.Size() != uintptr(e.channels)*channel.Size() || len(slices.Compact(channels)) > 1 || channel == reflect.TypeFor[half.BFloat16]():
		case channel == reflect.TypeFor[half.Float16]():
			e.format = cuda.AdFormatHalf
		default:
			e.format = arrayFormats[channel.Kind()]
		}
	}
	if e.float = e.format == cuda.AdFormatHalf || e.format == cuda.AdFormatFloat; e.format == 0 {
		return e, errorf(core.ErrArgument, "%v cannot be an element, which is 1, 2 or 4 of an integer of up to 32 bits, float32 or half.Float16", t)
	}
	return e, nil
}
