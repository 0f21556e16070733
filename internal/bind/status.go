package bind

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/cudagen/cudagen/internal/model"
)

// InvalidArgument is the error for arguments that cannot be passed to C, in a package whose library has no result for that.
const InvalidArgument = "ErrInvalidArgument"

// maxStatus is the size of the largest status that the loader has room for.
const maxStatus = 256

// StatusStruct is what a library's functions return in place of a plain result code.
type StatusStruct struct {
	Others []Member // its fields but the result code

	record *model.TypeHistory
	member string
}

// findStatus follows a description's result = "Struct.member" to its enum, which is the Library's Result from then on.
func (b *binder) findStatus() error {
	l := &b.Library
	name, member, ok := strings.Cut(l.Result, ".")
	if !ok {
		return nil
	}
	i := slices.IndexFunc(b.history.Types, func(t *model.TypeHistory) bool { return t.Name == name || slices.Contains(t.Aliases, name) })
	if i < 0 || b.history.Types[i].Kind != model.Struct || b.history.Types[i].Size > maxStatus {
		return l.Fault("result", "the header has no struct %s of at most %d bytes; name the one that its functions return", name, maxStatus)
	}
	b.Status = &StatusStruct{record: b.history.Types[i], member: member}
	code, ok := b.resultCode(b.Status.record, member)
	if !ok {
		return l.Fault("result", "%s has no member %s that is an enum of 4 bytes; %s", name, member, b.adviseMember(name, b.Status.record))
	}
	l.Result = b.history.Underlying(code.Type).Base()
	return nil
}

// resultCode returns a member of a struct, if it can be a result code.
func (b *binder) resultCode(record *model.TypeHistory, member string) (model.Field, bool) {
	for _, f := range record.Fields {
		if t := b.history.Type(string(b.history.Underlying(f.Type))); f.Name == member && t != nil {
			return f, t.Kind == model.Enum && f.Size == 4 && f.Bits == 0
		}
	}
	return model.Field{}, false
}

// adviseMember says which results a struct allows.
func (b *binder) adviseMember(name string, record *model.TypeHistory) string {
	var results []string
	for _, f := range record.Fields {
		if _, ok := b.resultCode(record, f.Name); ok && b.history.Type(string(b.history.Underlying(f.Type))).From == "" {
			results = append(results, fmt.Sprintf(`"%s.%s"`, name, f.Name))
		}
	}
	if len(results) == 0 {
		return "no member can say that a call has failed, so " + removeResult
	}
	return "name the member that says whether a call has failed: result = " + strings.Join(results, " or ")
}

const removeResult = "remove result, error_prefix and invalid, and each function returns what C returns"

var successName = regexp.MustCompile(`(^|_)(SUCCESS|OK|NO_?ERROR)$|[a-z](Success|Ok|OK|NoError)$`)

// warnOfStatus finds a status that the description has forgotten, since calls that fail would then return a nil error.
func (b *binder) warnOfStatus() {
	for _, f := range b.history.Functions {
		t := b.history.Type(string(b.history.Underlying(f.Result)))
		if t == nil {
			continue
		}
		candidates := map[string]*model.TypeHistory{t.Name: t}
		for _, member := range t.Fields {
			if _, ok := b.resultCode(t, member.Name); ok {
				candidates[t.Name+"."+member.Name] = b.history.Type(string(b.history.Underlying(member.Type)))
			}
		}
		for _, result := range slices.Sorted(maps.Keys(candidates)) {
			if enum := candidates[result]; b.hasSuccess(enum) {
				b.Warnings = append(b.Warnings, b.Library.Fault("result", `%s seems to return a status, and its error is nil when that is a failure; `+
					`add result = %q, or result = "" if it is no status`, f.Symbol, result).Error())
				return
			}
		}
	}
}

// hasSuccess reports whether a type is an enum of the library's own whose 0 is named like a success.
func (b *binder) hasSuccess(t *model.TypeHistory) bool {
	return t.Kind == model.Enum && b.types[t.Name].Foreign == "" && slices.ContainsFunc(b.history.Constants, func(c *model.ConstantHistory) bool {
		return c.Enumerator && string(c.Type) == t.Name && c.Value == "0" && successName.MatchString(c.Name)
	})
}

// isStatus reports whether a type is the struct that is the library's status, in any of its layouts.
func (b *binder) isStatus(name string) bool {
	plain, _, _ := strings.Cut(name, "@")
	return b.Status != nil && plain == b.Status.record.Name
}

// returning classifies a struct as a function's result.
func (b *binder) returning(c model.Type) Passing {
	p, _ := b.abi.passing(c) // the function can be bound
	record := b.history.Type(b.history.Underlying(c).Base())
	member := b.overrides.file.Type[record.Name].Status
	if p.Result = true; b.isStatus(record.Name) {
		member = b.Status.member
	}
	if code, ok := b.resultCode(record, member); ok {
		p.Status = code.Offset + 1
	}
	return p
}

// structResult gives a struct that the function returns a place in the frame, as if it were a first parameter.
func (b paramBinder) structResult() {
	c := b.f.C.Result
	if !b.isRecord(c) {
		return
	}
	p := &Param{C: model.Param{Name: resultKey, Type: c}, cType: c, Role: Struct, Passing: b.returning(c), settled: true}
	p.Name, b.f.Params = b.f.names.take("result"), append(b.f.Params, p)
	b.slot(p, c)
	switch name := b.history.Underlying(c).Base(); {
	case !b.isStatus(name):
		p.Role = Out
	case name == b.Status.record.Name:
		p.Role = Status
	default:
		b.errs = append(b.errs, b.Library.Fault("result", "%s has another layout in %v; describe the releases from then on as a library of their own", b.Status.record.Name, b.f.C.In.First()))
	}
}

func (b *binder) checkStatus() {
	l := &b.Library
	switch result := b.types[l.Result]; {
	case l.Result == "":
		if !l.Source.HasKey("library", "result") {
			b.warnOfStatus()
		}
	case b.isRecord(model.Type(l.Result)):
		record := b.history.Type(b.history.Underlying(model.Type(l.Result)).Base())
		b.errs = append(b.errs, l.Fault("result", "%s is a struct; %s", l.Result, b.adviseMember(l.Result, record)))
	case b.isNumber(model.Type(l.Result)):
		b.errs = append(b.errs, l.Fault("result", "%s is a number, and only an enum can be a status; %s", l.Result, removeResult))
	case result != nil && result.Foreign != "":
		b.errs = append(b.errs, l.Fault("result", "%s belongs to another library; name an enum of this one, or %s", l.Result, removeResult))
	case result == nil || result.C.Kind != model.Enum:
		b.errs = append(b.errs, l.Fault("result", "the header has no enum %s; name the one that its functions return", l.Result))
	case result.Name != "Result":
		b.fault("type", l.Result, "its Go name has to be Result")
	case l.Invalid != "" && (b.Invalid == nil || b.Invalid.Type != "Result" || b.Invalid.Value == "0"):
		b.errs = append(b.errs, l.Fault("invalid", "%s is no failure of %s; name the value for a bad argument", l.Invalid, l.Result))
	}
	for _, t := range b.history.Types {
		member := b.overrides.file.Type[t.Name].Status
		if code, ok := b.resultCode(t, member); member != "" && (!ok || b.history.Underlying(code.Type).Base() != l.Result) {
			b.fault("type", t.Name, "status must name a member whose type is the result under [library]")
		}
	}
	if b.Status == nil {
		return
	}
	status := b.types[b.Status.record.Name]
	if status.Name != "Status" || !status.used {
		b.fault("type", status.C.Name, "it has to be declared here, as Status")
	}
	for _, s := range status.Slots {
		if !s.Filler && s.C.Name != b.Status.member {
			b.Status.Others = append(b.Status.Others, s.Member)
		}
	}
}
