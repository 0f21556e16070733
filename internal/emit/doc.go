package emit

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/dave/jennifer/jen"

	"github.com/cudagen/cudagen/internal/bind"
	"github.com/cudagen/cudagen/internal/model"
)

// doc is the lines of a comment, each starting with its slashes.
type doc []string

// gofmt and vet take these for constraints anywhere in a comment.
var constraints = strings.NewReplacer("+build", "+ build", "go:build", "go: build")

// inert makes lines of text safe in a comment. With a space or a tab after the slashes, none is a //go: directive.
func inert(text string) string {
	return constraints.Replace(strings.Map(func(r rune) rune {
		if unicode.IsPrint(r) || r == '\n' {
			return r
		}
		return ' '
	}, text))
}

var marks = regexp.MustCompile(`\b(?:Since|Needs)(?:[\s\pZ]+[\pL\d_-]+){1,4}[\s\pZ]+\d|Deprecated:`)

// foreign takes the capital from what tools would read, in someone else's text, as a statement of ours.
func foreign(text string) string {
	return marks.ReplaceAllStringFunc(inert(text), func(mark string) string { return strings.ToLower(mark[:1]) + mark[1:] })
}

func (d *doc) gap() {
	if len(*d) > 0 {
		*d = append(*d, "//")
	}
}

func (d *doc) paragraph(sentences ...string) {
	const width = 116
	words := strings.Fields(inert(strings.Join(sentences, " ")))
	if len(words) == 0 {
		return
	}
	d.gap()
	line := "//"
	for _, word := range words {
		if len(line) > len("//") && len(line)+len(word) > width {
			*d, line = append(*d, line), "//"
		}
		line += " " + word
	}
	*d = append(*d, line)
}

// verbatim adds text that is shown as it is.
func (d *doc) verbatim(text string) {
	d.gap()
	for line := range strings.Lines(inert(text)) {
		*d = append(*d, strings.TrimRight("//\t"+line, "\t\n "))
	}
}

func (d doc) code() *jen.Statement {
	s := jen.Null()
	for _, line := range d {
		s.Comment(line).Line()
	}
	return s
}

// since is the sentence that `cudagen requires` reads.
func (e *emitter) since(v model.Version) string {
	if v == 0 {
		return ""
	}
	return fmt.Sprintf("Since %s %v.", e.Library.Product, v)
}

var markup = strings.NewReplacer(`\brief `, "", `\p `, "", `\c `, "", `\e `, "", "::", "")

// describe returns the comment of anything but a function.
func (e *emitter) describe(summary, prose string, since, leftIn model.Version, more ...string) doc {
	var d doc
	d.paragraph(summary)
	if sentence := e.since(since); sentence != "" {
		d = append(d, "// "+sentence) // on a line of its own, so that wrapping never splits it
	}
	d.paragraph(more...)
	e.prose(&d, prose)
	if leftIn != 0 {
		d.paragraph(fmt.Sprintf("Deprecated: it left %s in %v.", e.Library.Header, leftIn))
	}
	return d
}

func (e *emitter) prose(d *doc, text string) {
	if e.usersProse {
		d.source(text)
	} else if e.options.Docs && text != "" {
		d.paragraph("From " + e.Library.Header + ":")
		d.verbatim(foreign(markup.Replace(text)))
	}
}

func (e *emitter) funcDoc(f *bind.Func) doc {
	var d doc
	if f.Forward != nil {
		d.paragraph(fmt.Sprintf("%s is [%s], which a macro gives this name. %s", f.Name, f.Forward.Name, e.since(f.C.Since)))
		return d
	}
	d.paragraph(fmt.Sprintf("%s calls %s.", f.Name, f.C.Symbol))
	d = append(d, "// "+e.since(f.C.Since))
	d.verbatim(f.C.Prototype(f.C.Symbol))
	if f.Raw {
		d.paragraph("Its pointers are passed as they are: each must point to as much as C reads or writes, for as long as C uses it.")
	}
	notes := []string{foreign(f.Note)}
	for _, p := range f.Params {
		notes = append(notes, e.paramNote(p))
	}
	d.paragraph(notes...)
	for _, s := range f.C.Refused {
		upTo := "and later"
		if s.To != 0 {
			upTo = fmt.Sprintf("up to, and not including, %v", s.To)
		}
		d.paragraph(fmt.Sprintf("It is refused on %s %v %s, where the symbol may have another signature.", e.Library.Product, s.From, upTo))
	}
	if f.Long {
		d.paragraph("It is refused on Windows, which lays out one of its types in another way.")
	}
	e.prose(&d, f.C.Doc)

	var links, errs []string
	for _, g := range f.Siblings {
		links = append(links, fmt.Sprintf("[%s] (%v)", g.Name, g.C.Since))
	}
	for _, c := range f.Errors {
		errs = append(errs, "["+c.Name+"]")
	}
	d.paragraph(list("Documented errors: ", errs), list("Other forms: ", links))
	if f.C.Group != "" && e.Library.Link != "" {
		d.paragraph("See " + strings.ReplaceAll(e.Library.Link, "{group}", strings.ReplaceAll(f.C.Group, "_", "__")))
	}

	switch next := slices.IndexFunc(f.Siblings, func(g *bind.Func) bool { return g.LeftIn == 0 }); {
	case f.LeftIn != 0 && next >= 0:
		g := f.Siblings[next]
		d.paragraph(fmt.Sprintf("Deprecated: it left %s in %v. Use [%s] where %s %v can be relied on.", e.Library.Header, f.LeftIn, g.Name, e.Library.Product, g.C.Since))
	case f.LeftIn != 0:
		d.paragraph(fmt.Sprintf("Deprecated: it left %s in %v.", e.Library.Header, f.LeftIn))
	case f.C.Deprecated:
		d.paragraph(fmt.Sprintf("Deprecated: %s marks it so.", e.Library.Header))
	}
	return d
}

func list(label string, items []string) string {
	if len(items) == 0 {
		return ""
	}
	return label + strings.Join(items, ", ") + "."
}

func (e *emitter) paramNote(p *bind.Param) (note string) {
	switch {
	case p.Keep:
		return fmt.Sprintf("The %s keeps %s after the call, so hold Go memory there with a [runtime.Pinner].", e.Library.Noun, p.Name)
	case p.Role == bind.Scalar && (p.Check.Place == nil || p.Check.Type == nil && p.Type == bind.UntypedScalar):
		note = fmt.Sprintf("Nothing checks that %s is in the place, and of the type, that the %s expects. ", p.Name, e.Library.Noun)
	case p.Message:
		return p.Name + " comes back with the error that it explains."
	case p.Use != nil && p.Use.Stream != nil:
		note = p.Name + " runs on another thread: once, or, if the stream is being captured, on every launch of the graph. It must not call into this package. "
	case p.Use != nil && p.Use.Until == bind.UntilRun:
		note = p.Name + " runs once, on another thread. It must not call into this package. "
	case p.Use != nil && p.Use.Until == bind.UntilReleased:
		note = p.Name + " may run on any thread, also inside another call, until it is unregistered. It must not panic. "
	case p.Count != nil && p.Count.Source != p && p.Role == bind.Slice && p.Less > 0:
		note = fmt.Sprintf("%s has len(%s)-%d elements. ", p.Name, p.Count.Source.Name, p.Less)
	case p.Count != nil && p.Count.Source != p && (p.Role == bind.Slice || p.Role == bind.Strings):
		note = fmt.Sprintf("%s is as long as %s. ", p.Name, p.Count.Source.Name)
	}
	if p.Optional && p.Role == bind.String {
		return note + p.Name + " may be empty."
	} else if p.Optional {
		return note + p.Name + " may be nil."
	}
	return note
}
