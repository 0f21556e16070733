package bind

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/cudagen/cudagen/internal/library"
	"github.com/cudagen/cudagen/internal/model"
)

// scalarRule says what tells the library where the scalars that it matches are, or of which type. A scalar takes its place from
// the first rule that has one and whose parameters the function has, and likewise its type.
type scalarRule struct {
	Func, Param   library.Pattern
	Place         string   // a setting
	Host, Device  []string // the constants that it has for each
	Type, Complex string   // settings: that which names the type, and that whose being complex makes it so
	Length        int      // of a scalar that is an array
	Real          bool     // the scalar may be real where the type is complex

	where string
}

// Setting is a value by which the library reads a scalar: an argument, or else the answer of a call.
type Setting struct {
	Name  string // for messages
	Param *Param
	Ask   *Question
	Args  []QuestionArg
	Local string // holds the answer
}

// Question is a C function that wrappers call on their own account.
type Question struct {
	C    *model.FunctionHistory
	Refs uint64 // a bit for each argument that points into the frame
}

// QuestionArg is an argument of a [Question]: a parameter of the wrapper, a number, or else an offset in the frame.
type QuestionArg struct {
	Param  *Param
	Number string
	Offset int
}

// ScalarCheck is what a wrapper holds a scalar against.
type ScalarCheck struct {
	Place         *Setting // nil if nothing says
	Host, Device  []string // the numbers that it has for each
	Type, Complex *Setting // likewise nil
	Length        int
	Real          bool
}

// ScalarType is the type that a number stands for.
type ScalarType struct {
	Const, Value string
	Kind         string // such as "float32"
	Numbers      int
}

var (
	questionSyntax = regexp.MustCompile(`^(\w+)\((.*)\)$`)
	scalarSyntax   = regexp.MustCompile(`^(\[2\])?(u?int(?:8|16|32|64)|float(?:16|32|64)|bfloat16)$`)
)

func (r *scalarRule) check() error {
	switch {
	case (r.Place == "") == (r.Type == ""):
		return fmt.Errorf("%s: give the entry either place or type", r.where)
	case (r.Place != "") != (len(r.Host)+len(r.Device) > 0):
		return fmt.Errorf("%s: place goes with host and device, which list its constants", r.where)
	case r.Place != "" && (r.Complex != "" || r.Length != 0 || r.Real) || r.Length < 0 || r.Length > maxSlot:
		return fmt.Errorf("%s: complex, real and a length from 1 to %d go with type", r.where, maxSlot)
	}
	return nil
}

// checkScalars finds the settings that each of a function's scalars must agree with.
func (b paramBinder) checkScalars() {
	for _, p := range b.f.Params {
		if p.Role != Scalar {
			continue
		}
		c := &p.Check
		for _, r := range b.overrides.file.Scalar {
			switch {
			case !r.Func.Match(b.f.C.Symbol) || !r.Param.Match(p.C.Name):
			case r.Place != "" && c.Place == nil:
				if c.Place = b.setting(r, r.Place); c.Place != nil {
					c.Host, c.Device, b.usedScalarRules[r] = b.numbers(r, r.Host), b.numbers(r, r.Device), true
				}
			case r.Type != "" && c.Type == nil && p.Type == UntypedScalar:
				if c.Type = b.setting(r, r.Type); c.Type != nil {
					c.Complex, c.Length, c.Real, b.usedScalarRules[r] = b.setting(r, r.Complex), r.Length, r.Real, true
					b.bindScalarTypes()
				}
			}
		}
		if c.Place == nil || c.Type == nil && p.Type == UntypedScalar {
			b.unchecked = append(b.unchecked, b.f.C.Symbol+": "+p.C.Name)
		}
	}
}

// setting reads `parameter` or `function(arguments)`. It returns nil if the wrapper lacks a parameter that is named.
func (b paramBinder) setting(r *scalarRule, text string) *Setting {
	if s := b.settings[text]; s != nil || text == "" {
		return s
	}
	s := &Setting{Name: text}
	if call := questionSyntax.FindStringSubmatch(text); call == nil {
		if s.Param = b.integerParam(text); s.Param == nil {
			return nil
		}
	} else if !b.question(r, s, call[1], strings.Split(call[2], ",")) {
		return nil
	}
	b.settings[text] = s
	return s
}

func (b paramBinder) integerParam(name string) *Param {
	if p := b.byName[name]; p != nil && p.Role == ByValue && p.Kind == Integer {
		return p
	}
	return nil
}

// question binds the arguments of a call, in which ? receives the answer and _ an output that is not wanted.
func (b paramBinder) question(r *scalarRule, s *Setting, symbol string, args []string) bool {
	forms := b.history.Symbol(symbol)
	if len(forms) != 1 || len(forms[0].Params) != len(args) || strings.Count(strings.Join(args, ""), "?") != 1 {
		b.faultAt(r.where, "scalar", "%s must be a function with one signature, and be given all its arguments, of which one is ?", symbol)
		return false
	}
	var refs uint64
	s.Name = symbol
	for i, text := range args {
		text = strings.TrimSpace(text)
		c := b.history.Underlying(forms[0].Params[i].Type)
		offset, isOutput := map[string]int{"?": 0, "_": 8}[text]
		if isOutput != c.IsPointer() || !isOutput && !b.isInteger(c) || isOutput && !b.isVoid(c.Elem()) && b.size(c.Elem()) > int64(max(offset, 4)) {
			b.faultAt(r.where, "scalar", "%q cannot be given to %s as %s; ? takes a pointer to 32 bits, and _ one to at most 64", text, symbol, c)
			return false
		}
		a := QuestionArg{Offset: offset}
		if _, err := strconv.ParseUint(text, 10, 31); isOutput {
			refs |= 1 << i
		} else if err == nil {
			a.Number = text
		} else if constant := b.constant(text); constant != nil && constant.Value[0] != '-' {
			a.Number, s.Name = string(constant.Value), text
		} else if a.Param = b.integerParam(text); a.Param == nil {
			return false
		}
		s.Args = append(s.Args, a)
	}
	s.Ask, s.Local = b.ask(forms[0], refs), b.f.names.take("setting")
	b.f.Asks = append(b.f.Asks, s)
	return true
}

func (b *binder) ask(c *model.FunctionHistory, refs uint64) *Question {
	i := slices.IndexFunc(b.Questions, func(q *Question) bool { return q.C == c })
	if i < 0 {
		i, b.Questions = len(b.Questions), append(b.Questions, &Question{c, refs})
	}
	return b.Questions[i]
}

func (b *binder) constant(name string) *model.ConstantHistory {
	if b.constants == nil {
		b.constants = map[string]*model.ConstantHistory{}
		for _, c := range b.history.Constants {
			b.constants[c.Name] = c
		}
	}
	return b.constants[name]
}

func (b *binder) numbers(r *scalarRule, names []string) (values []string) {
	for _, name := range names {
		if c := b.constant(name); c != nil {
			values = append(values, string(c.Value))
		} else {
			b.faultAt(r.where, "scalar", "no release has the constant %q; correct its C name", name)
		}
	}
	return values
}

// bindScalarTypes lists the types that the library's constants stand for, once.
func (b *binder) bindScalarTypes() {
	if b.ScalarTypes != nil {
		return
	}
	b.ScalarTypes = []ScalarType{}
	byValue := map[string]ScalarType{}
	for _, name := range slices.Sorted(maps.Keys(b.Library.ScalarTypes)) {
		c, match := b.constant(name), scalarSyntax.FindStringSubmatch(b.Library.ScalarTypes[name])
		if match == nil {
			b.errs = append(b.errs, b.Library.Fault("scalar_types", `%s is %q; write a type such as "float32", or "[2]float32" for a complex one`, name, b.Library.ScalarTypes[name]))
		}
		if c == nil || match == nil { // the defaults have other libraries' too
			continue
		}
		t := ScalarType{Const: name, Value: string(c.Value), Kind: match[2], Numbers: 1 + min(len(match[1]), 1)}
		if other, taken := byValue[t.Value]; !taken {
			byValue[t.Value], b.ScalarTypes = t, append(b.ScalarTypes, t)
		} else if other.Kind != t.Kind || other.Numbers != t.Numbers {
			b.errs = append(b.errs, b.Library.Fault("scalar_types", "%s and %s have one value, and two types; leave one out", other.Const, name))
		}
	}
	if len(b.ScalarTypes) == 0 {
		b.errs = append(b.errs, b.Library.Fault("scalar_types", `no constant has a type; list them, as in scalar_types = { FOO_FLOAT = "float32" }`))
	}
}

// checkScalarRules refuses a rule that does nothing, and warns of scalars that nothing checks.
func (b *binder) checkScalarRules() {
	for _, r := range b.overrides.file.Scalar {
		if !b.usedScalarRules[r] && b.Newest == b.history.Newest() && len(b.errs) == 0 {
			b.faultAt(r.where, "scalar", "this entry matches no scalar that earlier ones leave, in a function that has the parameters it names; correct it or remove it")
		}
	}
	if len(b.unchecked) == 0 {
		return
	}
	err := fmt.Errorf("%s: nothing checks the place or the type of %d scalars, such as %s; add entries to the list scalar", b.overrides.name, len(b.unchecked), b.unchecked[0])
	if b.Strict {
		b.errs = append(b.errs, err)
	} else {
		b.Warnings = append(b.Warnings, err.Error())
	}
}
