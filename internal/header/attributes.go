package header

import (
	"fmt"
	"strings"

	"modernc.org/cc/v4"
)

// ignoredAttributes change a layout, a call or a symbol, and cc accepts them to no effect. Some are pragmas too.
var ignoredAttributes = []string{"mode", "ms_abi", "ms_struct", "redefine_extname", "scalar_storage_order"}

func hasAttribute(t cc.Type, name string) bool {
	a := t.Attributes()
	return a != nil && (a.IsAttrSet(name) || a.IsAttrSet("__"+name+"__"))
}

// checkAttributes refuses a type that would be bound wrongly.
func (r *reader) checkAttributes(t cc.Type) {
	for _, name := range ignoredAttributes {
		if hasAttribute(t, name) {
			r.refuse(fmt.Sprintf("the attribute %s is not supported", name))
		}
	}
	if a := t.Attributes(); hasAttribute(t, "aligned") && len(a.AttrValue("aligned"))+len(a.AttrValue("__aligned__")) == 0 {
		r.refuse("the attribute aligned is supported only with a number")
	}
}

// labels returns the symbol of each function that is declared as in `int f(void) __asm__("g");`.
func (r *reader) labels() map[string]string {
	labels := map[string]string{}
	for declaration := range r.declarations() {
		for list := declaration.InitDeclaratorList; list != nil; list = list.InitDeclaratorList {
			if d := list.InitDeclarator; d.Asm != nil {
				labels[d.Declarator.Name()] = strings.Trim(d.Asm.Token3.SrcStr(), `"`)
			}
		}
	}
	return labels
}
