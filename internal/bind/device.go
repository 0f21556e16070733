package bind

import (
	"github.com/cudagen/cudagen/internal/model"
)

// UntypedScalar is the Go type of a Scalar that C declares as void *.
const UntypedScalar GoType = "UntypedScalar"

// scalarNames are exported by a package that has a Scalar.
var scalarNames = []string{"OnDevice", "OnHost", "Scalar", string(UntypedScalar)}

// untypedSlot holds any scalar that the runtime accepts, at any alignment.
const untypedSlot model.Type = "uint64_t[6]"

// declareDevicePointer lets overrides name the type of an address on the device, although the header does not.
func (b *binder) declareDevicePointer() {
	name := b.Library.DevicePointer
	if b.types[name] == nil && b.Library.Types[name] != "" {
		c := &model.TypeHistory{Decl: model.Decl{Name: name, Kind: model.Handle, Size: 8}, In: model.Presence{b.Oldest}}
		b.types[name] = &Type{C: c}
		b.nameType(b.types[name])
	}
}

func (b paramBinder) devicePointer(name string) model.Type {
	c := model.Type(b.Library.DevicePointer)
	if b.types[c.Base()] == nil {
		b.wrong("%q needs a type for addresses on the device; give device_pointer under [library] a name from its types", name)
		return "uint64_t"
	}
	return c
}

// devices binds the pointers that are, or may be, addresses on the device.
func (b paramBinder) devices() {
	for _, name := range b.f.given.Device {
		if p, _ := b.claim(name, ByValue); p != nil {
			p.cType = b.devicePointer(name)
			b.byValue(p)
		}
	}
	for _, name := range b.f.given.Scalar {
		p, elem := b.claim(name, Scalar)
		if p == nil {
			continue
		}
		b.DevicePointer = b.goType(b.devicePointer(name))
		p.Written = !b.history.Underlying(p.C.Type).Elem().IsConst()
		if b.isVoid(elem) {
			b.slot(p, untypedSlot)
			p.Type, p.align = UntypedScalar, 16
		} else {
			b.slot(p, elem)
			p.Type = "Scalar[" + p.Slot + "]"
		}
	}
}
