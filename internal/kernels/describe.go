package kernels

import (
	"cmp"
	"debug/dwarf"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/cudagen/cudagen/internal/model"
)

// subject is what a line of an appendix is about, and what is refused if that line does not compile.
type subject struct {
	symbol  string // of a kernel or a variable
	pointee string // or the path to a type that only a pointer in memory leads to
	typ     string // or else the name of a struct, a union or an enum
}

// description is what can be bound of one source, as far as one debug build tells.
type description struct {
	model.Program
	checks         appendix            // what every embedded build has to satisfy
	probes         appendix            // for a debug build that tells all about the types that this one has
	unanswered     []line              // the probes that this build did not have
	declared       map[string]position // of each of the Types
	mostParamBytes int64
	leftOut        []error
}

// describer turns debug information into a description.
type describer struct {
	description
	*source
	info  *debugInfo
	types map[dwarf.Type]knownType

	current        place     // the kernel, the variable or the pointee that is being described
	pointers       []pointer // that have not been followed
	pointerMembers []pointerMember
}

// describe leaves out what cannot be bound. Since a kernel is known to be so only after its earlier parameters have added
// their types, it starts again once it has found any.
func (s *source) describe(info *debugInfo) *description {
	for {
		d := &describer{description: description{declared: map[string]position{}}, source: s, info: info, types: map[dwarf.Type]knownType{}}
		before := len(s.refused)
		for _, e := range info.entities {
			if !s.offers(e) {
				continue
			}
			if err := s.refused[subject{symbol: e.symbol}]; err != nil {
				d.leftOut = append(d.leftOut, fmt.Errorf("%s: %s is left out: %w", s.where(e.position), parseSymbol(e.symbol).name, err))
			} else if err := d.entity(e); err != nil {
				s.refused[subject{symbol: e.symbol}] = err
			}
		}
		if d.pointedTo(); len(s.refused) == before {
			return &d.description
		}
	}
}

// number returns a number for a symbol or a path that is the same in every build.
func (s *source) number(key string) int {
	if s.numbers[key] == 0 {
		s.numbers[key] = len(s.numbers) + 1
	}
	return s.numbers[key]
}

// offers reports whether the user means e to be bound. The toolkit's headers have kernels and variables of their own, and
// the compiler may have copied the value of a const variable into the code.
func (s *source) offers(e *entity) bool {
	return (s.owns(e.file) || s.instances[e.symbol]) && (e.variable == nil || !isConst(e.variable))
}

func (d *describer) entity(e *entity) error {
	cpp := parseSymbol(e.symbol)
	origin := model.Origin{Name: cpp.name, Source: d.name, Comment: commentAbove(d.lines(e.file), e.line)}
	at := place{subject: subject{symbol: e.symbol}, position: e.position, what: cpp.name, label: cpp.name}
	d.current = at
	if cpp.local {
		return errors.New("its template arguments have a lambda or a type that is local to a function, which nothing outside can name")
	}
	if e.variable != nil {
		at.path = "cudagen_bare<" + d.nameType(e, cpp, "decltype((%s))", "") + ">"
		t, err := d.typeOf(e.variable, at)
		d.Variables = append(d.Variables, model.Variable{Origin: origin, Symbol: e.symbol, Type: t})
		return err
	}

	address := "&%s"
	if cpp.mangled { // the cast chooses among overloads
		address = "static_cast<void (*)(" + strings.ReplaceAll(cpp.signature, "%", "%%") + ")>(&%s)"
	}
	params := d.nameParams(e, d.nameType(e, cpp, "decltype(cudagen_params("+address+"))", cpp.signature))
	kernel := model.Kernel{Origin: origin, Symbol: e.symbol, Signature: cpp.signature}
	var size int64
	for i, p := range e.params {
		if p.typ == nil {
			p.name = parameterName(d.lines(e.file), e.line, i, len(e.params))
		}
		name := cmp.Or(p.name, strconv.Itoa(i+1))
		at.what, at.label = "parameter "+name+" of "+cpp.name, cpp.name+"."+name
		at.path = fmt.Sprintf("cudagen_bare<%s::cudagen_p%d>", params, i)
		if p.typ == nil {
			probed, ok := d.ask("parameter "+at.path, nil, at)
			if p.typ = probed.typ; !ok {
				continue
			}
		}
		param, err := d.param(p, at)
		if err != nil {
			return fmt.Errorf("parameter %s: %w", name, err)
		}
		align := max(d.alignOf(p.typ), 1)
		kernel.Params, size = append(kernel.Params, param), (size+align-1)/align*align+p.typ.Size()
	}
	d.Kernels, d.mostParamBytes = append(d.Kernels, kernel), max(d.mostParamBytes, size)
	return nil
}

// nameType declares a name for the type that a format makes of e's name.
func (d *describer) nameType(e *entity, cpp cppName, format, signature string) string {
	name, claim := fmt.Sprint("cudagen_t", d.number(e.symbol)), "the name "+cpp.name+" leads to it"
	code := fmt.Sprintf("typedef "+format+" %s;", "::"+cpp.name, name)
	if cpp.mangled && e.variable == nil {
		claim = fmt.Sprintf("the name %s(%s) leads to it", cpp.name, signature)
	} else if !cpp.mangled {
		// With C linkage the symbol does not say which namespace it is in. Looking from the one that the text suggests
		// finds it in any around that too.
		open, shut, prefix := "", "", ""
		for _, namespace := range namespacesAt(d.lines(e.file), e.line, cpp.name) {
			open, shut, prefix = open+"namespace "+namespace+" { ", shut+" }", prefix+namespace+"::"
		}
		code, name = open+fmt.Sprintf("typedef "+format+" %s;", cpp.name, name)+shut, prefix+name
	}
	d.declare(claim, code)
	return name
}

// nameParams declares a struct with a name for each parameter's type, given their list.
func (d *describer) nameParams(e *entity, list string) string {
	var classes, params, members []string
	for i := range e.params {
		n := strconv.Itoa(i)
		classes, params = append(classes, "class cudagen_P"+n), append(params, "cudagen_P"+n)
		members = append(members, "typedef cudagen_P"+n+" cudagen_p"+n+";")
	}
	d.declare(fmt.Sprintf("%s has %d parameters", parseSymbol(e.symbol).name, len(e.params)), fmt.Sprintf(
		"template <class> struct cudagen_f%d; template <%s> struct cudagen_f%[1]d<cudagen_list<%[3]s> *> { %s }; struct cudagen_k%[1]d : cudagen_f%[1]d<%[5]s> {};",
		d.number(e.symbol), strings.Join(classes, ", "), strings.Join(params, ", "), strings.Join(members, " "), list))
	return fmt.Sprint("cudagen_k", d.number(e.symbol))
}

func (d *describer) declare(claim, code string) {
	d.checks.declare(d.current, claim, code)
	d.probes.declare(d.current, claim, code)
}

func (d *describer) param(p parameter, at place) (model.KernelParam, error) {
	param := model.KernelParam{Param: model.Param{Name: p.name}}
	t, err := d.typeOf(p.typ, at)
	target := pointee(p.typ)
	if param.Type = t; err != nil || target == nil {
		return param, err
	}
	param.Type, param.Align = model.Void.Pointer(), 1
	switch target.(type) {
	case *dwarf.FuncType:
		return param, errors.New("it points to a function, and Go has no address of one on the device")
	case *dwarf.UnspecifiedType, *dwarf.VoidType:
		return param, nil
	}
	at.what, at.path = "what "+at.what+" points to", "cudagen_inner<"+at.path+">"
	if t, err = d.typeOf(bare(p.typ).(*dwarf.PtrType).Type, at); errors.Is(err, errUndefined) {
		return param, nil // all that a kernel can do with it is pass it on, as it would a void *
	}
	param.Type, param.Align = t.Pointer(), d.alignOf(target)
	return param, err
}

// refuse acts on the lines of an appendix that did not compile. If a kernel cannot be named then neither can its types,
// which other kernels may share, so those are refused only when nothing else failed.
func (s *source) refuse(lines []line) {
	for _, ofType := range []bool{false, true} {
		before := len(s.refused)
		for _, l := range lines {
			if (l.subject.typ != "") == ofType && s.refused[l.subject] == nil {
				s.refused[l.subject] = errors.New("the compiler does not confirm that " + l.claim)
			}
		}
		if len(s.refused) > before {
			return
		}
	}
}
