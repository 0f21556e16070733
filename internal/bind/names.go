package bind

import (
	"cmp"
	"fmt"
	"go/token"
	"go/types"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/cudagen/cudagen/internal/model"
)

// runtimeNames are exported by the hand-written part of every package. A callback type Of would declare its entryOf.
var runtimeNames = strings.Fields("Callback Error FuncPtr Load Loaded Of Require Version VersionError")

// reservedLocals are the names that a wrapper's body uses.
var reservedLocals = strings.Fields(`frame err word at in back first pointer truth address hasNUL cString cStrings terminated goString
	text borrowed slotBytes register lookup entryOf releaseHandle unsafe runtime math raw counted failed stamped ask scalarTypeOf widen narrow newError errors lockThread unlockThread
	withStatus wideString wideText wideGoString`)

var (
	camelWords  = regexp.MustCompile(`[A-Z]+[a-z]*|[a-z]+|[0-9]+`)
	hungarian   = regexp.MustCompile(`^(?:ph|pp|h|p)([A-Z][a-z].*)$`)
	goName      = regexp.MustCompile(`^[A-Z]\w*$`)
	plainKey    = regexp.MustCompile(`^[\w.@]+$`)
	nonWord     = regexp.MustCompile(`\W`)
	nonAlphanum = regexp.MustCompile(`[^a-z0-9]`)
)

func splitKey(key string) (table, name string) {
	table, name, _ = strings.Cut(key, ".")
	return table, name
}

// exported turns a C name into a Go one: WIDGET_ATTR_USED_MEM gives AttrUsedMem.
func (b *binder) exported(name string) string {
	name, variant, _ := strings.Cut(name, "@")
	if rest, ok := strings.CutPrefix(name, b.Library.ErrorPrefix); ok && rest != name {
		return "Err" + b.camel(rest)
	}
	for _, prefix := range b.Library.Prefixes {
		if rest, ok := strings.CutPrefix(name, prefix); ok && rest != "" && !unicode.IsDigit(rune(rest[0])) {
			name = rest
			break
		}
	}
	if i := slices.IndexFunc(b.Library.Suffixes, func(suffix string) bool { return strings.HasSuffix(name, suffix) }); i >= 0 {
		name = strings.TrimSuffix(name, b.Library.Suffixes[i])
	}
	return b.identifier(name) + b.variantSuffix(variant)
}

// constantName is exported, but for results: every one that is a failure starts with Err, and success does not.
func (b *binder) constantName(c *model.ConstantHistory) string {
	name := b.exported(c.Name)
	if name == "Version" {
		return "HeaderVersion" // every package has a type of the shorter name
	}
	if !c.Enumerator || string(c.Type) != b.Library.Result {
		return name
	}
	switch hasPrefix := b.Library.ErrorPrefix != "" && strings.HasPrefix(c.Name, b.Library.ErrorPrefix); {
	case c.Value == "0" && hasPrefix:
		return b.identifier(strings.TrimPrefix(name, "Err"))
	case c.Value != "0" && !hasPrefix:
		return "Err" + name
	}
	return name
}

// identifier is camel, made to start with a letter.
func (b *binder) identifier(name string) string {
	if name = b.camel(name); !goName.MatchString(name) {
		return "X" + name
	}
	return name
}

func (b *binder) variantSuffix(release string) string {
	if release == "" {
		return ""
	}
	return nonWord.ReplaceAllString(b.Library.Product, "") + strings.ReplaceAll(release, ".", "_")
}

func (b *binder) camel(name string) string {
	var out []byte
	for _, part := range strings.FieldsFunc(name, func(r rune) bool { return r == '_' || r == '.' }) {
		if len(out) > 0 && unicode.IsDigit(rune(part[0])) && unicode.IsDigit(rune(out[len(out)-1])) {
			out = append(out, '_')
		}
		if spelled := b.word(part); spelled != "" {
			out = append(out, spelled...)
			continue
		}
		shouting := part == strings.ToUpper(part)
		for i, word := range camelWords.FindAllString(part, -1) {
			switch spelled := b.word(word); {
			case spelled != "":
				out = append(out, spelled...)
			case shouting:
				out = append(out, word[:1]+strings.ToLower(word[1:])...)
			case i == 0:
				out = append(out, strings.ToUpper(word[:1])+word[1:]...)
			default:
				out = append(out, word...)
			}
		}
	}
	return string(out)
}

func (b *binder) word(word string) string {
	key := strings.ToLower(word)
	spelled := override(b, "words", b.overrides.file.Words, key)
	if spelled != "" && !goName.MatchString(spelled) {
		b.fault("words", key, "%q cannot be part of a Go name", spelled)
		delete(b.overrides.file.Words, key)
		return ""
	}
	return spelled
}

// named returns the name that an override gives, if it gives one.
func (b *binder) named(table, key, given, otherwise string) string {
	if given != "" && !goName.MatchString(given) {
		b.fault(table, key, "%q is not an exported Go name", given)
		return otherwise
	}
	return cmp.Or(given, otherwise)
}

// scope hands out the local names of one function.
type scope map[string]bool

func (b *binder) newScope() scope {
	s := scope{}
	for _, foreign := range b.Library.Types {
		if path, _, ok := GoType(foreign).Qualified(); ok {
			s[path[strings.LastIndex(path, "/")+1:]] = true
		}
	}
	for _, name := range reservedLocals {
		s[name] = true
	}
	return s
}

func (s scope) take(name string) string {
	for s[name] || token.IsKeyword(name) || types.Universe.Lookup(name) != nil || isPackageLocal(name) {
		name += "Arg"
	}
	s[name] = true
	return name
}

// isPackageLocal reports whether the emitter may declare name beside the wrappers.
func isPackageLocal(name string) bool {
	return slices.ContainsFunc([]string{"proc", "run", "entry"}, func(prefix string) bool {
		rest, ok := strings.CutPrefix(name, prefix)
		return ok && goName.MatchString(rest)
	})
}

// local turns a parameter's C name into a Go one: phGraph_out gives graph.
func (b *binder) local(name string) string {
	name = b.identifier(hungarian.ReplaceAllString(strings.TrimSuffix(name, "_out"), "$1"))
	upper := strings.IndexFunc(name, unicode.IsLower)
	switch {
	case upper < 0:
		upper = len(name)
	case upper > 1:
		upper--
	}
	name = strings.ToLower(name[:upper]) + name[upper:]
	return cmp.Or(map[string]string{"type": "typ", "func": "fn", "error": "code", "len": "length", "map": "descs"}[name], name)
}

// file returns the name, without an extension, of the file for a group of the header.
func (b *binder) file(group string) string {
	name := override(b, "groups", b.overrides.file.Groups, group)
	if name == "" {
		name = b.exported(cmp.Or(group, "functions"))
	}
	return fmt.Sprintf("%.64s", cmp.Or(nonAlphanum.ReplaceAllString(strings.ToLower(name), ""), "functions"))
}

// taken counts how often each name has been asked for.
type taken map[string]int

// take returns wish if that is free, and else wish with the suffix and, from the second time on, a number.
func (t taken) take(wish, suffix string) string {
	name := wish
	for t[name] > 0 {
		if name = wish + suffix; t[name] > 0 {
			t[name]++
			name += strconv.Itoa(t[name])
		}
	}
	t[name] = 1
	return name
}

// claim is a declaration's wish for a Go name.
type claim struct {
	name         *string
	table, cName string
	first        model.Version
}

// claimNames settles collisions. A name in the ledger comes first, and then the older declaration.
func (b *binder) claimNames(funcs []*Func, types []*Type, consts []*Const) {
	var claims []claim
	for _, f := range funcs {
		claims = append(claims, claim{&f.Name, "func", overrideKey(f.C), f.C.In.First()})
	}
	for _, t := range types {
		if t.Inline || t.Foreign != "" {
			continue
		}
		claims = append(claims, claim{&t.Name, "type", t.C.Name, t.C.In.First()})
		for i := range t.Aliases {
			claims = append(claims, claim{&t.Aliases[i].Name, "type", t.Aliases[i].C, t.C.In.First()})
		}
		if t.RawName != "" {
			claims = append(claims, claim{&t.RawName, "type", t.C.Name, t.C.In.First()})
		}
		if t.Constructor != "" {
			claims = append(claims, claim{&t.Constructor, "func", "-", t.C.In.First()})
		}
	}
	for _, c := range consts {
		claims = append(claims, claim{&c.Name, "const", c.C.Name, c.C.In.First()})
	}
	rank := func(c claim) model.Version {
		if symbol, _, _ := strings.Cut(c.cName, "@"); b.ledger[*c.name].C == c.cName || b.ledger[*c.name].C == symbol && c.table == "func" {
			return 0
		}
		return c.first
	}
	slices.SortStableFunc(claims, func(x, y claim) int { return cmp.Compare(rank(x), rank(y)) })

	names, owners := taken{}, map[string]string{}
	reserved := append([]string{b.Library.Missing}, runtimeNames...)
	if slices.ContainsFunc(funcs, func(f *Func) bool { return f.given != nil && len(f.given.Scalar) > 0 }) {
		reserved = append(reserved, scalarNames...)
	}
	for name, needed := range map[string]bool{InvalidArgument: b.Library.Invalid == "", "StatusError": b.Status != nil, string(wideChar): b.isWide(model.WideChar)} {
		if needed {
			reserved = append(reserved, name)
		}
	}
	for _, name := range reserved {
		names[name], owners[name] = 1, "the loader"
	}
	for _, c := range claims {
		wish := *c.name
		if *c.name = names.take(wish, strings.ToUpper(c.table[:1])+c.table[1:]); *c.name != wish {
			fix := fmt.Sprintf("%s and %s are both %s in Go; choose a name with name = \"...\" under [%s.%s]", owners[wish], c.cName, wish, c.table, quoteKey(c.cName))
			if b.Strict {
				b.errs = append(b.errs, fmt.Errorf("%s: %s", b.overrides.name, fix))
			} else {
				b.Warnings = append(b.Warnings, fix+" (it is "+*c.name+" for now)")
			}
		}
		owners[*c.name] = c.cName
	}
}

func quoteKey(key string) string {
	if strings.ContainsAny(key, ".@") {
		return strconv.Quote(key)
	}
	return key
}
