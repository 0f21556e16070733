package kernels

import (
	"debug/dwarf"
	"regexp"
	"strconv"
	"strings"

	"github.com/ianlancetaylor/demangle"
)

// Debug information has no namespaces, so what C++ calls a thing is read from its symbol.

// The compiler wraps what has internal linkage in namespaces that source code cannot name.
var hiddenNamespace = regexp.MustCompile(`(?:\(anonymous namespace\)|\b_INTERNAL_\w+)::`)

func spell(node demangle.AST) string {
	return hiddenNamespace.ReplaceAllString(demangle.ASTToString(node), "")
}

// cppName is a symbol as C++ spells it.
type cppName struct {
	name      string // ns::scale<float>
	signature string // float*, float
	mangled   bool
	local     bool // it mentions what is declared inside a function
}

var (
	// In relocatable code, nvcc puts a name for the file, and its length, before a symbol with internal linkage.
	staticPrefix = regexp.MustCompile(`^__nv_static_(\d+)_`)
	localName    = regexp.MustCompile(`\{lambda|\)( const)?::|\bmain::`)
)

func parseSymbol(symbol string) cppName {
	if m := staticPrefix.FindStringSubmatch(symbol); m != nil {
		n, _ := strconv.Atoi(m[1])
		symbol = symbol[min(len(m[0])+n+1, len(symbol)):]
	}
	tree, err := demangle.ToAST(symbol)
	if err != nil {
		return cppName{name: symbol}
	}
	function, ok := tree.(*demangle.Typed)
	if !ok {
		return cppName{name: spell(tree), mangled: true}
	}
	var params []string
	if signature, ok := function.Type.(*demangle.FunctionType); ok {
		for _, param := range signature.Args {
			if text := spell(param); text != "" { // an empty parameter pack
				params = append(params, strings.ReplaceAll(text, " restrict", " __restrict__"))
			}
		}
	}
	name := spell(function.Name)
	return cppName{name, strings.Join(params, ", "), true, localName.MatchString(name)}
}

// spellSymbol returns a symbol's name, with the parameters of a function.
func spellSymbol(symbol string) string { return demangle.Filter(symbol) }

// probeResult is what debug information lacks about a type. A probe has it in its template arguments, and so in its symbol.
type probeResult struct {
	id     int
	typ    dwarf.Type // one type can have several entries, and this is the one that is sure to have its members
	name   string     // empty if the type has none
	align  int64      // 0 if it is never defined
	signed bool       // of an enum
}

var (
	probeName = regexp.MustCompile(`^cudagen_probe<(\d+), (\d+), ([01]), (.*?) ?>::cudagen_run$`)
	unnamed   = regexp.MustCompile(`\{unnamed type#\d+\}$|\b__C\d+$`)
)

func parseProbe(symbol string) (result probeResult, ok bool) {
	if !strings.Contains(symbol, "cudagen_probe") {
		return result, false
	}
	match := probeName.FindStringSubmatch(parseSymbol(symbol).name)
	if match == nil {
		return result, false
	}
	result.id, _ = strconv.Atoi(match[1])
	result.align, _ = strconv.ParseInt(match[2], 10, 64)
	if result.signed = match[3] == "1"; !unnamed.MatchString(match[4]) {
		result.name = match[4]
	}
	return result, true
}
