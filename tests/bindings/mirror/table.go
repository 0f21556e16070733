package mirror

import (
	"fmt"
	"go/ast"
	"go/parser"
	"go/types"
	"regexp"
	"slices"
	"strings"

	"github.com/stretchr/testify/require"

	"github.com/cudagen/cudagen/internal/library"
	"github.com/cudagen/cudagen/tests/bindings/plan"
)

// table returns the Go file that gives the probe what reflection cannot: the package's names, and direct calls.
func (a *api) table() string {
	var names, calls strings.Builder
	for _, e := range a.ledger {
		if strings.Contains(e.goName+e.declaration, "[T]") || strings.HasSuffix(e.goName, "Scalar") && e.c == "-" { // generic
			continue
		}
		switch kind, _, _ := strings.Cut(strings.ReplaceAll(e.declaration, "(", " "), " "); kind {
		case "type":
			line(&names, "%q: (*%[1]s)(nil),", e.goName)
		case "const":
			line(&names, "%q: %s,", e.goName, a.constant(e))
			if e.goName == a.plan.Invalid {
				line(&names, `"invalid": %s,`, e.goName)
			}
		case "func", "var":
			line(&names, "%q: %[1]s,", e.goName)
		}
		i := slices.IndexFunc(a.plan.Funcs, func(f plan.Func) bool { return f.Go == e.goName })
		if i >= 0 && mustNotAllocate(a.plan.Funcs[i]) {
			line(&calls, "%q: %s,", e.goName, a.directCall(e, a.plan.Funcs[i]))
		}
	}
	var imports strings.Builder
	for _, name := range library.Shipped() {
		if regexp.MustCompile(`\b` + name + `\.`).MatchString(calls.String()) {
			line(&imports, `"github.com/cudagen/cudagen/generated/%s"`, name)
		}
	}
	return fmt.Sprintf(`package probe

import (
	"unsafe"

	. "github.com/cudagen/cudagen/generated/%s"
%[4]s)

var _ unsafe.Pointer

func init() { tables[%[1]q] = table{names: %[1]sNames, calls: %[1]sCalls} }

var %[1]sNames = map[string]any{
%[2]s}

var %[1]sCalls = map[string]func() error{
%[3]s}
`, a.name, &names, &calls, &imports)
}

// constant returns a constant as an expression that an interface can hold, which one above the largest int is not by itself.
func (a *api) constant(e entry) string {
	if _, c := a.findConstant(e.c); e.declaration == "const" && len(c.Value) > 18 && c.Value[0] != '-' {
		return "uint64(" + e.goName + ")"
	}
	return e.goName
}

func mustNotAllocate(f plan.Func) bool {
	return f.Result != plan.Text && !slices.ContainsFunc(f.Params, func(p plan.Param) bool {
		return p.Text || !slices.Contains([]plan.Role{plan.Value, plan.In, plan.InOut, plan.Out, plan.Scalar, plan.Slice, plan.Count, plan.Used}, p.Role)
	})
}

// directCall returns a function that calls a wrapper with local variables, which allocates if any of them escapes.
func (a *api) directCall(e entry, f plan.Func) string {
	inputs := slices.DeleteFunc(slices.Clone(f.Params), func(p plan.Param) bool { return !p.Role.IsInput() })
	expr, err := parser.ParseExpr(e.declaration)
	require.NoError(a.tb, err)
	signature := expr.(*ast.FuncType)
	var shared, locals, args []string
	for i, p := range signature.Params.List {
		t, isPointer := strings.CutPrefix(types.ExprString(p.Type), "*")
		if isPointer && inputs[i].Role == plan.Value { // the driver keeps it, so it has to escape
			t, isPointer = "*"+t, false
		}
		name := fmt.Sprint("a", i)
		argument := name
		switch held, typed := strings.CutPrefix(t, "Scalar["); {
		case typed:
			t, argument = strings.TrimSuffix(held, "]"), "OnHost(&"+name+")"
		case inputs[i].Role == plan.Scalar:
			t, argument = "float64", "OnHost(&"+name+").Untyped()"
		case inputs[i].Role == plan.Slice: // what it holds escapes, so it is made once
			shared, args = append(shared, fmt.Sprintf("%s := make(%s, %d);", name, t, inputs[i].Len)), append(args, name)
			continue
		case isPointer:
			argument = "&" + name
		}
		value := ""
		if slices.ContainsFunc(a.ledger, func(e entry) bool { return e.goName == "New"+t }) { // it may be refused without its stamp
			shared, value = append(shared, fmt.Sprintf("new%d := New%s();", i, t)), fmt.Sprint(" = *new", i)
		} else if strings.HasSuffix(t, "DataType") || t == "ComputeType" || t == "ScalarResidence" { // a value that no scalar can disagree with
			value = " = 99"
		}
		locals = append(locals, "var "+name+" "+t+value+";")
		args = append(args, argument)
	}
	call := fmt.Sprintf("func() error { %s %serr := %s(%s); return err }",
		strings.Join(locals, " "), strings.Repeat("_, ", len(signature.Results.List)-1), e.goName, strings.Join(args, ", "))
	if len(shared) == 0 {
		return call
	}
	return fmt.Sprintf("func() func() error { %s return %s }()", strings.Join(shared, " "), call)
}
