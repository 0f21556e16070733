package header

import (
	"fmt"
	"regexp"
	"strings"

	"modernc.org/cc/v4"
)

// ignoredAttributes change a layout, a call or a symbol, and cc accepts them to no effect. Some are pragmas too.
var ignoredAttributes = []string{"mode", "ms_abi", "ms_struct", "redefine_extname", "scalar_storage_order"}

const bareAligned = "the attribute aligned is supported only with a number"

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
		r.refuse(bareAligned)
	}
}

var (
	attribute = `__attribute(?:__)? \( \( (?:[^;{}()]|\([^;{}()]*\))*?`
	// cc drops these from a member's type, so that only the text shows them.
	memberAttribute = regexp.MustCompile(attribute + `\b(?:__)?(?:(mode|vector_size)(?:__)? \(|(aligned)(?:__)? [,)])`)
	alignedPointer  = regexp.MustCompile(`\* (?:const |volatile )*` + attribute + `\b(?:__)?aligned|` + attribute + `\b(?:__)?aligned[^;{}]*\) \) [\w ]*\*`)
)

// checkText refuses the declaration of a type that would be laid out wrongly.
func (r *reader) checkText(declaration *cc.Declaration) {
	for d := range declarators(declaration) {
		if !d.IsTypename() {
			return
		}
	}
	var words strings.Builder
	for _, token := range cc.NodeTokens(declaration) {
		words.WriteString(token.SrcStr() + " ")
	}
	text := words.String()
	if !strings.Contains(text, "__attribute") {
		return
	}
	r.position = declaration.Token.Position()
	_, members, _ := strings.Cut(text, "{")
	switch m := memberAttribute.FindStringSubmatch(members); {
	case m != nil && m[1] != "":
		r.refuse(fmt.Sprintf("the attribute %s is not supported", m[1]))
	case m != nil:
		r.refuse(bareAligned)
	case alignedPointer.MatchString(text):
		r.refuse("the attribute aligned is supported for a pointer only after its name")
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
