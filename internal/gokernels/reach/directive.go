package reach

import (
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// Kernel is a function that is marked as one.
type Kernel struct {
	Func      *ast.FuncDecl
	File      *File
	Threads   int // the largest block, or 0
	Blocks    int // how many should fit a multiprocessor, or 0
	Instances []Instance
	lines     []string
}

// Instance is a kernel with its type arguments, if it takes any.
type Instance struct {
	Method string   // if the directive names it
	Text   string   // as Go source: scale[float32]
	Expr   ast.Expr // the same, parsed
}

const prefix = "//cudagen:"

// directives returns the comments of a group that are a directive.
func directives(group *ast.CommentGroup, name string) (found []*ast.Comment) {
	if group == nil {
		return nil
	}
	for _, c := range group.List {
		if strings.Fields(c.Text)[0] == prefix+name {
			found = append(found, c)
		}
	}
	return found
}

// Unrolled returns the bodies of a file's loops that follow //cudagen:unroll, each with how many rounds to write as one.
// That is [math.MaxInt] where the directive has no number.
func (p *Program) Unrolled(f *File) map[*ast.BlockStmt]int {
	bodies := map[*ast.BlockStmt]int{}
	for _, group := range f.Comments {
		for _, c := range directives(group, "unroll") {
			if body := p.loopAfter(f, group); body != nil {
				bodies[body] = unrolledRounds(c)
			}
		}
	}
	return bodies
}

// loopAfter returns the body of the loop that starts on the line after a comment, or nil.
func (p *Program) loopAfter(f *File, group *ast.CommentGroup) (body *ast.BlockStmt) {
	line := func(pos token.Pos) int { return p.Fset.PositionFor(pos, false).Line }
	for n := range ast.Preorder(f.File) {
		switch n := n.(type) {
		case *ast.ForStmt:
			body = n.Body
		case *ast.RangeStmt:
			body = n.Body
		default:
			continue
		}
		if line(n.Pos()) == line(group.End())+1 {
			return body
		}
	}
	return nil
}

const maxUnrolled = 64

// unrolledRounds returns 0 for a directive that is wrong.
func unrolledRounds(c *ast.Comment) int {
	words := strings.Fields(c.Text)
	if len(words) == 1 {
		return math.MaxInt
	}
	if n, err := strconv.Atoi(words[1]); err == nil && n >= 1 && n <= maxUnrolled && len(words) == 2 {
		return n
	}
	return 0
}

func (p *Program) fail(pos token.Pos, format string, args ...any) {
	p.errs = append(p.errs, fmt.Errorf("%s: %s", Show(p.Fset.PositionFor(pos, false)), fmt.Sprintf(format, args...)))
}

func (p *Program) findKernels(f *File) {
	var placed []*ast.Comment
	for _, d := range f.Decls {
		fn, ok := d.(*ast.FuncDecl)
		if !ok || len(directives(fn.Doc, "kernel")) == 0 {
			continue
		}
		k := &Kernel{Func: fn, File: f}
		for _, c := range directives(fn.Doc, "kernel") {
			placed = append(placed, c)
			p.readDirective(k, c)
		}
		switch generic := fn.Type.TypeParams != nil; {
		case fn.Recv != nil || fn.Body == nil || fn.Name.Name == "_" || fn.Name.Name == "init":
			p.fail(fn.Pos(), "%s cannot be a kernel; write a plain function that has a name and a body", fn.Name)
			continue
		case generic && len(k.Instances) == 0:
			p.fail(fn.Pos(), "%s is generic; list its instances, as in %skernel [float32] [int64]", fn.Name, prefix)
		case !generic && len(k.Instances) > 0:
			p.fail(fn.Pos(), "%s is not generic, so it has no instances to list", fn.Name)
		case !generic:
			k.Instances = []Instance{{Text: fn.Name.Name, Expr: &ast.Ident{NamePos: fn.Name.Pos(), Name: fn.Name.Name}}}
		}
		if k.Blocks > 0 && k.Threads == 0 {
			p.fail(fn.Pos(), "blocks= needs threads= too")
		}
		p.Kernels = append(p.Kernels, k)
		decl := p.Root.names[fn.Name.Name]
		p.keep(decl)
		for _, instance := range k.Instances {
			p.follow(decl, instance.Expr)
		}
	}
	for _, group := range f.Comments {
		for _, c := range group.List {
			switch word := strings.Fields(c.Text)[0]; {
			case word == prefix+"kernel" && !slices.Contains(placed, c):
				p.fail(c.Pos(), "%s belongs directly above a function", word)
			case strings.HasPrefix(c.Text, "// cudagen:kernel"), strings.HasPrefix(c.Text, "// cudagen:unroll"):
				p.fail(c.Pos(), "a directive has no space after the slashes; write //%s", strings.Fields(c.Text)[1])
			case word == prefix+"unroll" && p.loopAfter(f, group) == nil:
				p.fail(c.Pos(), "%s belongs directly above a for", word)
			case word == prefix+"unroll" && unrolledRounds(c) == 0:
				p.fail(c.Pos(), "%s takes nothing, or a number of rounds from 1 to %d", word, maxUnrolled)
			case strings.HasPrefix(word, prefix) && word != prefix+"kernel" && word != prefix+"unroll":
				p.fail(c.Pos(), "%s is no directive; there are %[2]skernel and %[2]sunroll", word, prefix)
			}
		}
	}
}

var setting = regexp.MustCompile(`^(threads|blocks)=(\d+)$`)

func (p *Program) readDirective(k *Kernel, c *ast.Comment) {
	depth := 0
	words := strings.FieldsFunc(c.Text, func(r rune) bool {
		depth += strings.Count(string(r), "[") - strings.Count(string(r), "]")
		return depth == 0 && (r == ' ' || r == '\t' || r == '\r')
	})
	k.lines = append(k.lines, words...)
	for _, word := range words[1:] {
		if match := setting.FindStringSubmatch(word); match != nil {
			to, most := &k.Threads, 1024
			if match[1] == "blocks" {
				to, most = &k.Blocks, 32
			}
			if *to, _ = strconv.Atoi(match[2]); *to < 1 || *to > most {
				p.fail(c.Pos(), "%s is not from 1 to %d", word, most)
			}
			continue
		}
		name, arguments, _ := strings.Cut(word, "[")
		instance := Instance{Method: strings.TrimSuffix(name, "="), Text: k.Func.Name.Name + "[" + arguments}
		where := p.Fset.PositionFor(c.Pos(), false)
		var err error
		instance.Expr, err = parser.ParseExprFrom(p.Fset, where.Filename, strings.Repeat("\n", where.Line-1)+instance.Text, 0)
		if err != nil || name != "" && (name == instance.Method || !token.IsIdentifier(instance.Method)) {
			p.fail(c.Pos(), "cannot read %q; write threads=256, blocks=2, or an instance such as [float32] or Wide=[int64, float64]", word)
			continue
		}
		k.Instances = append(k.Instances, instance)
	}
}
