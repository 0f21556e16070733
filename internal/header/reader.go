package header

import (
	"cmp"
	"fmt"
	"iter"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"modernc.org/cc/v4"
	"modernc.org/token"

	"github.com/cudagen/cudagen/internal/library"
	"github.com/cudagen/cudagen/internal/model"
)

// reader turns a type-checked translation unit into a release.
type reader struct {
	ast       *cc.AST
	files     *files
	comments  map[string]*comments
	release   model.Release
	versioned *regexp.Regexp // matches the symbols that hold a release, if the library has any
	stamps    []*cc.Macro    // the initializers of structs
	static    string         // the first function that is declared static

	entities map[string]*entity // by identity, see identify
	typedefs map[string]*entity
	taken    map[string]bool   // type names
	enumOf   map[string]string // the enum of each enumerator
	added    map[string]bool
	omitted  map[string]bool
	waiting  map[string][]model.Decl // by the name of the type that they wait for
	depth    int                     // of the definitions in progress
	position token.Position          // of the declaration being read
}

func newReader(ast *cc.AST, files *files) *reader {
	var versioned *regexp.Regexp
	if form := files.library.VersionedSymbols; form != "" {
		parts := strings.NewReplacer(`\{name\}`, `(?P<name>\w+)`, `\{major\}`, `(?P<major>\d+)`, `\{minor\}`, `(?P<minor>\d+)`)
		versioned = regexp.MustCompile("^" + parts.Replace(regexp.QuoteMeta(form)) + "$")
	}
	return &reader{
		versioned: versioned, ast: ast, files: files, comments: map[string]*comments{}, omitted: map[string]bool{},
		entities: map[string]*entity{}, typedefs: map[string]*entity{}, taken: map[string]bool{}, enumOf: map[string]string{},
		added: map[string]bool{"void": true, model.Unsupported: true}, waiting: map[string][]model.Decl{},
	}
}

func (r *reader) read() *model.Release {
	r.release.Format, r.release.API = model.Format, r.files.library.Name
	for declaration, doc := range r.declarations() {
		r.checkText(declaration)
		for d := range declarators(declaration) {
			if d.IsTypename() {
				r.nameType(declaration, d, doc)
			}
		}
	}
	r.nameStandardTypes()
	seen, labels := map[string]bool{}, r.labels()
	for declaration, doc := range r.declarations() {
		// Another library's types are defined when one of this library's declarations refers to them.
		if r.position = declaration.Token.Position(); !r.owns(r.position) {
			continue
		}
		if declaration.InitDeclaratorList == nil {
			r.standalone(declaration.DeclarationSpecifiers.Type())
		}
		for d := range declarators(declaration) {
			function, isFunction := d.Type().(*cc.FunctionType)
			switch symbol := r.unversioned(cmp.Or(labels[d.Name()], d.Name())); {
			case r.omits(symbol):
			case d.IsTypename():
				r.define(r.typedefs[d.Name()])
			case isFunction && d.IsStatic():
				r.static = cmp.Or(r.static, symbol)
			case isFunction && !seen[symbol]:
				seen[symbol] = true
				r.function(symbol, function, declaration.Token.Position(), doc)
				if labels[d.Name()] != "" && symbol != d.Name() {
					r.release.Functions[len(r.release.Functions)-1].Macros = []string{d.Name()}
				}
				doc = "" // it describes one function
			}
		}
	}
	r.macros()
	r.listLeftOut()
	return &r.release
}

func (r *reader) owns(position token.Position) bool {
	name, ok := userFile(position)
	return ok && r.files.owns(name)
}

// unversioned returns the name of a function whose symbol may have the release written into it, and notes that release.
func (r *reader) unversioned(symbol string) string {
	if r.versioned == nil {
		return symbol
	}
	m := r.versioned.FindStringSubmatch(symbol)
	if m == nil {
		return symbol
	}
	part := func(name string) string { return m[r.versioned.SubexpIndex(name)] }
	version, _ := model.ParseVersion(part("major") + "." + part("minor"))
	r.release.Version = max(r.release.Version, version)
	return part("name")
}

// refuse stops the reading, with an error at the current declaration.
func (r *reader) refuse(cause string) {
	file, _ := userFile(r.position)
	panic(refusal{fmt.Errorf("%s:%d: %s", r.files.display(file), r.position.Line, cause)})
}

// declarations yields the declarations of the user's files, each with its comment.
func (r *reader) declarations() iter.Seq2[*cc.Declaration, string] {
	return func(yield func(*cc.Declaration, string) bool) {
		previous := map[string]int{}
		for unit := r.ast.TranslationUnit; unit != nil; unit = unit.TranslationUnit {
			declaration := unit.ExternalDeclaration.Declaration
			if declaration == nil || declaration.DeclarationSpecifiers == nil {
				continue
			}
			end := declaration.Token.Position()
			if _, ok := userFile(end); !ok {
				continue
			}
			// The first token may come from a macro, and so lie elsewhere.
			start := declaration.Position()
			if start.Filename != end.Filename || start.Line < previous[end.Filename] {
				start = end
			}
			doc := r.commentsAt(end).between(previous[end.Filename], start.Line)
			previous[end.Filename] = end.Line
			if !yield(declaration, doc) {
				return
			}
		}
	}
}

func declarators(declaration *cc.Declaration) iter.Seq[*cc.Declarator] {
	return func(yield func(*cc.Declarator) bool) {
		for list := declaration.InitDeclaratorList; list != nil; list = list.InitDeclaratorList {
			if !yield(list.InitDeclarator.Declarator) {
				return
			}
		}
	}
}

func userFile(position token.Position) (string, bool) {
	return strings.CutPrefix(filepath.ToSlash(position.Filename), userDir+"/")
}

func (r *reader) commentsAt(position token.Position) *comments {
	name, _ := userFile(position)
	if r.comments[name] == nil {
		var data []byte
		if t := r.files.texts[name]; t != nil {
			data = t.bytes
		}
		r.comments[name] = indexComments(data)
	}
	return r.comments[name]
}

func (r *reader) memberDoc(position token.Position) string {
	return r.commentsAt(position).member(position.Line)
}

func (r *reader) function(symbol string, t *cc.FunctionType, position token.Position, doc string) {
	file, _ := userFile(position)
	group, groups := r.commentsAt(position).group(position.Line), r.files.library.Groups
	if i := slices.IndexFunc(groups, func(g library.Group) bool { return g.Func.Match(symbol) }); i >= 0 {
		group = groups[i].Name
	}
	r.release.Functions = append(r.release.Functions, model.Function{
		Symbol:     symbol,
		Signature:  r.signature(t, symbol),
		Group:      group,
		Deprecated: hasAttribute(t, "deprecated") || hasAttribute(t.Result(), "deprecated"),
		Errors:     documentedErrors(doc),
		Doc:        doc,
		Position:   fmt.Sprintf("%s:%d", r.files.display(file), position.Line),
	})
}

func (r *reader) signature(t *cc.FunctionType, owner string) model.Signature {
	r.checkAttributes(t)
	s := model.Signature{Result: r.spell(t.Result(), owner+".result", false), Variadic: t.IsVariadic()}
	for i, p := range t.Parameters() {
		if p.Type().Kind() == cc.Void {
			continue
		}
		name := p.Name()
		if name == "" {
			name = fmt.Sprintf("arg%d", i)
		}
		var spelled model.Type
		if array, ok := p.Type().Undecay().(*cc.ArrayType); ok {
			spelled = r.spell(array.Elem(), owner+"."+name, true).Pointer()
		} else {
			spelled = r.spell(p.Type().Decay(), owner+"."+name, false)
		}
		s.Params = append(s.Params, model.Param{Name: name, Type: withConstPointers(spelled, p)})
	}
	return s
}

// withConstPointers restores the inner const of `char *const *p`, which cc keeps in the syntax and not in the type.
func withConstPointers(t model.Type, p *cc.Parameter) model.Type {
	var pointer *cc.Pointer
	if p.Declarator != nil {
		pointer = p.Declarator.Pointer
	} else if p.AbstractDeclarator != nil {
		pointer = p.AbstractDeclarator.Pointer
	}
	if strings.Contains(string(t), "[") || strings.Contains(string(t), "*const") || !t.IsPointer() {
		return t
	}
	restored := model.Type(strings.TrimRight(string(t), " *"))
	for range strings.Count(string(t), "*") - 1 {
		restored = restored.Pointer()
		if pointer == nil {
			continue
		}
		for q := pointer.TypeQualifiers; q != nil; q = q.TypeQualifiers {
			if q.TypeQualifier.Case == cc.TypeQualifierConst && !restored.IsConst() {
				restored += "const"
			}
		}
		pointer = pointer.Pointer
	}
	return restored.Pointer()
}
