package kernels

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
)

// This file finds in the user's text the names that may be numeric constants, types, or functions of another file.
// A wrong guess costs a compile, and nothing else.

var (
	cppToken = regexp.MustCompile(`//(?:\\\n|.)*|/\*(?s:.*?)\*/|R"\((?s:.*?)\)"|"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])+'|` +
		`\.?\d(?:[eEpP][+-]|'\w|[\w.])*|[\pL_]\w*|::|[=!<>]=|\\\n|\n|\S`)
	cppWord    = regexp.MustCompile(`^[\pL_]`)
	cppNumber  = regexp.MustCompile(`^(\.?\d|'.|true$|false$|sizeof$|alignof$)`)
	vectorType = regexp.MustCompile(`^((u?(char|short|int|long|longlong)|float|double)[1-4]|dim3|(__)?half2|cu\w*Complex)$`)
	numberType = regexp.MustCompile(`^(bool|char|short|int|long|signed|unsigned|float|double|auto|uint|\w+_t|static_cast)$`)
)

type token struct {
	text string
	line int
}

// candidate is a definition whose value is yet to be judged.
type candidate struct {
	constant
	value      []token
	certain    bool     // it is an enumerator, or constexpr
	specifiers []string // of a variable that is not certain
}

// constantFinder gathers from some files.
type constantFinder struct {
	file       string
	rest       []token
	candidates []candidate
	types      []string
	aliases    map[string]string // the last word of the type that a name stands for, or a number for an enumerator
	functions  map[string]bool   // macros with parameters, and constexpr functions
	undefined  map[string]bool   // macros whose value at the end of the source may not be the one that its kernels saw
	hasBody    map[string]bool   // of each device function outside a class
	mentions   map[string]int    // of each token
}

// skim reads some of the user's files.
func (p *project) skim(files []string) *constantFinder {
	f := &constantFinder{aliases: map[string]string{}, functions: map[string]bool{}, undefined: map[string]bool{}, hasBody: map[string]bool{}, mentions: map[string]int{}}
	for _, file := range slices.Compact(slices.Sorted(slices.Values(files))) {
		f.read(file, strings.Join(p.lines(file), "\n"))
	}
	return f
}

// findConstants returns the likely constants of some of the user's files, and of the macros that -D defines.
func (p *project) findConstants(files []string) (found []constant) {
	f := p.skim(files)
	for _, define := range p.defines {
		f.read("", "#define "+strings.Replace(define, "=", " ", 1))
	}
	// A value may name a macro that is defined later.
	defined, numeric := map[string]bool{}, map[string]bool{}
	own := func(c candidate) string { return c.name[strings.LastIndex(c.name, ":")+1:] }
	for _, c := range f.candidates {
		defined[own(c)] = true
	}
	likely := func(c candidate) bool {
		return c.certain || (c.form == macroForm || f.seemsConstant(c.specifiers)) && f.seemsNumeric(c.value, defined, numeric)
	}
	for count := -1; count != len(numeric); {
		count = len(numeric)
		for _, c := range f.candidates {
			if !numeric[own(c)] && likely(c) {
				numeric[own(c)] = true
			}
		}
	}
	seen := map[string]bool{}
	for _, c := range f.candidates {
		if !seen[c.name] && !strings.HasPrefix(own(c), "_") && !f.undefined[c.name] && likely(c) {
			seen[c.name], found = true, append(found, c.constant)
		}
	}
	for _, name := range slices.Compact(slices.Sorted(slices.Values(f.types))) {
		found = append(found, constant{name: name, form: typeForm})
	}
	return found
}

// resolve follows aliases. Those of different scopes may seem to form a loop.
func (f *constantFinder) resolve(name string) string {
	for range 8 {
		if !numberType.MatchString(name) {
			name = cmp.Or(f.aliases[name], name)
		}
	}
	return name
}

// seemsConstant reports whether the words before a variable's name make it constexpr, or a const integer.
func (f *constantFinder) seemsConstant(specifiers []string) bool {
	has := func(pattern *regexp.Regexp) bool {
		return slices.ContainsFunc(specifiers, func(word string) bool { return pattern.MatchString(f.resolve(word)) })
	}
	return slices.Contains(specifiers, "constexpr") || slices.Contains(specifiers, "const") && has(numberType) && !has(notConstant)
}

// seemsNumeric reports whether an expression is made of numbers, types and other constants. A name in capitals that the
// user does not define is taken for a constant of a system's header.
func (f *constantFinder) seemsNumeric(value []token, defined, numeric map[string]bool) (hasNumber bool) {
	depth, inSizeof := 0, 0
	for i, t := range value {
		qualified := i > 0 && value[i-1].text == "::" || i+1 < len(value) && value[i+1].text == "::"
		switch text := t.text; {
		case text == "(":
			depth++
		case text == ")":
			if depth--; depth < inSizeof {
				inSizeof = 0
			}
		case text == "sizeof" || text == "alignof":
			hasNumber, inSizeof = true, depth+1
		case inSizeof > 0:
		case f.functions[text] && !numeric[text] && i+1 == len(value): // another name for it
			return false
		case cppNumber.MatchString(f.resolve(text)) || numeric[text] || f.functions[text] || qualified && cppWord.MatchString(text):
			hasNumber = true
		case numberType.MatchString(f.resolve(text)):
		case cppWord.MatchString(text):
			if hasNumber = true; defined[text] || text != strings.ToUpper(text) {
				return false
			}
		case text == "," && depth == 0 || strings.ContainsAny(text[:1], `"#;{}[].@\`) || text == "=":
			return false
		}
		if depth < 0 {
			return false
		}
	}
	return hasNumber && depth == 0
}

// read takes the directives out of a file's text, and goes through the rest.
func (f *constantFinder) read(file, text string) {
	f.file, f.rest = file, nil
	text += "\n"
	var current []token
	line, defining := 1, false
	for _, at := range cppToken.FindAllStringIndex(text, -1) {
		t := token{text[at[0]:at[1]], line}
		line += strings.Count(t.text, "\n")
		switch {
		case t.text == "\n" && len(current) > 0 && current[0].text == "#":
			f.directive(current[1:], defining)
			current = nil
		case t.text == "\n":
			f.rest, current = append(f.rest, current...), nil
		case t.text != "\\\n" && !strings.HasPrefix(t.text, "//") && !strings.HasPrefix(t.text, "/*"):
			if current = append(current, t); len(current) == 3 {
				defining = !strings.HasPrefix(text[at[1]:], "(")
			}
		}
	}
	f.rest = withoutAttributes(f.rest)
	for _, t := range f.rest {
		if f.mentions[t.text]++; f.mentions[t.text] == 1 && vectorType.MatchString(t.text) {
			f.types = append(f.types, t.text)
		}
	}
	for len(f.rest) > 0 { // a stray brace ends no scope
		f.scope("", false, true)
	}
}

var attribute = regexp.MustCompile(`^(__attribute__|__align__|alignas|__declspec)$`)

func withoutAttributes(tokens []token) (kept []token) {
	depth := 0
	for i, t := range tokens {
		next := tokens[min(i+1, len(tokens)-1)].text
		switch {
		case depth > 0:
			depth += nesting(t, "([", ")]")
		case t.text == "[" && next == "[" || t.text == "(" && i > 0 && attribute.MatchString(tokens[i-1].text):
			depth = 1
		case next != "(" || !attribute.MatchString(t.text):
			kept = append(kept, t)
		}
	}
	return kept
}

// directive reads one, given whether a macro that it defines has no parameters.
func (f *constantFinder) directive(words []token, plain bool) {
	switch {
	case len(words) < 2:
	case words[0].text == "undef":
		f.undefined[words[1].text] = true
	case words[0].text == "define" && plain:
		f.candidates = append(f.candidates, candidate{constant: constant{position{f.file, words[1].line}, words[1].text, macroForm}, value: words[2:]})
		if last := words[len(words)-1].text; len(words) > 2 && numberType.MatchString(last) {
			f.aliases[words[1].text] = last
		}
	case words[0].text == "define":
		f.functions[words[1].text] = true
	}
}

func (f *constantFinder) next() (t token) {
	if len(f.rest) > 0 {
		t, f.rest = f.rest[0], f.rest[1:]
	}
	return t
}

// braces returns what comes before the brace that closes an open one.
func (f *constantFinder) braces() (inside []token) {
	for depth := 1; len(f.rest) > 0; {
		t := f.next()
		if depth += nesting(t, "{", "}"); depth == 0 {
			break
		}
		inside = append(inside, t)
	}
	return inside
}

func nesting(t token, open, shut string) int {
	if len(t.text) == 1 {
		return strings.Count(open, t.text) - strings.Count(shut, t.text)
	}
	return 0
}

func joined(tokens []token) string {
	var text strings.Builder
	for _, t := range tokens {
		text.WriteString(t.text + " ")
	}
	return text.String()
}

var (
	namespaceHead = regexp.MustCompile(`(?:^| )(?:namespace ([\w: ]*)|extern "C(?:\+\+)?" )$`)
	classHead     = regexp.MustCompile(`^(typedef )?(struct|class|union|enum)(?: class| struct)? (?:\w+ \([^)]*\) )?(?:(\w+) )?(?:final )?(?:: .*)?$`)
	unnamedEnum   = regexp.MustCompile(`^enum (: .*)?$`)
	accessLabel   = regexp.MustCompile(`^(public|private|protected) $`)
	constFunction = regexp.MustCompile(`\bconstexpr [^=(]*?(\w+) \(`)
	notConstant   = regexp.MustCompile(`^(float|double|__device__|__constant__)$`) // to the compiler, if it is only const
	constHead     = regexp.MustCompile(`^[\w: ]+$`)
	aliasHead     = regexp.MustCompile(`^typedef [\w: ]*?(\w+) (\w+) $|^using (\w+) = [\w: ]*?(\w+) $`)
	deviceHead    = regexp.MustCompile(`\b__device__ [^=(]*?(\w+) \(`)
	instanceParam = regexp.MustCompile(`[(,] (?:const )?((?:\w+ :: )*\w+ <[^<>()]*>)`)
)

// function notes the head of a function: its name if it is the device's, and a kernel's parameters that are instances of templates.
func (f *constantFinder) function(prefix, head string, hasBody bool) {
	if m := deviceHead.FindStringSubmatch(head); m != nil {
		f.hasBody[m[1]] = f.hasBody[m[1]] || hasBody
	} else if prefix == "" && strings.Contains(head, "__global__ ") && !strings.Contains(head, "template ") {
		for _, m := range instanceParam.FindAllStringSubmatch(head, -1) {
			f.types = append(f.types, m[1])
		}
	}
}

// scope reads the declarations of a namespace or a class, up to its end.
func (f *constantFinder) scope(prefix string, class, public bool) {
	var statement []token
	for len(f.rest) > 0 {
		t := f.next()
		if t.text == ":" && len(statement) == 1 && accessLabel.MatchString(joined(statement)) {
			public, statement = statement[0].text == "public", nil
			continue
		} else if t.text != "{" && t.text != "}" && t.text != ";" {
			statement = append(statement, t)
			continue
		}
		head := joined(statement)
		namespace, record := namespaceHead.FindStringSubmatch(head), classHead.FindStringSubmatch(head)
		function := constFunction.FindStringSubmatch(head)
		if function != nil {
			f.functions[function[1]] = true
		}
		if !class {
			f.function(prefix, head, t.text == "{")
		}
		switch {
		case t.text == "}":
			return
		case t.text == ";":
			if m := aliasHead.FindStringSubmatch(head); m != nil {
				f.aliases[m[2]+m[3]] = m[1] + m[4]
			} else if public && (!class || strings.Contains(head, "static ")) {
				f.variables(prefix, statement)
			}
		case namespace != nil:
			f.scope(strings.TrimPrefix(strings.TrimSuffix(prefix+strings.ReplaceAll(namespace[1], " ", ""), "::")+"::", "::"), false, true)
		case record != nil && record[2] == "enum" && !unnamedEnum.MatchString(head):
			for _, e := range commaSeparated(f.braces()) {
				f.aliases[e[0].text] = "0"
			}
			if public && record[3] != "" {
				f.types = append(f.types, prefix+record[3])
			} else if public && len(f.rest) > 1 && f.rest[1].text == ";" {
				f.types = append(f.types, prefix+f.rest[0].text)
			}
		case record != nil && public && record[3] != "":
			f.types = append(f.types, prefix+record[3])
			f.scope(prefix+record[3]+"::", true, record[2] != "class")
		case record != nil && public && record[1] != "":
			if f.braces(); len(f.rest) > 1 && f.rest[1].text == ";" {
				f.types = append(f.types, prefix+f.rest[0].text)
			}
		case unnamedEnum.MatchString(head):
			if inside := f.braces(); public && f.next().text == ";" { // or else it is the type of something
				for _, e := range commaSeparated(inside) {
					f.add(prefix, e[0], candidate{certain: true})
				}
			}
		default:
			if inside := f.braces(); strings.Contains(head, "const") && (strings.Contains(head, " = ") || constHead.MatchString(head)) && !strings.Contains(head, "operator ") {
				statement = slices.Concat(statement, []token{{text: "="}, {text: "("}}, inside, []token{{text: ")"}})
				continue
			}
		}
		statement = nil
	}
}

func commaSeparated(tokens []token) (parts [][]token) {
	start, depth := 0, 0
	for i := 0; i <= len(tokens); i++ {
		if i < len(tokens) && (depth != 0 || tokens[i].text != ",") {
			depth += nesting(tokens[i], "({[", ")}]")
			continue
		} else if i > start {
			parts = append(parts, tokens[start:i])
		}
		start = i + 1
	}
	return parts
}

// variables reads a declaration, if it may be of constants that are neither pointers nor arrays.
func (f *constantFinder) variables(prefix string, statement []token) {
	start := slices.IndexFunc(statement, func(t token) bool { return t.text == "=" || t.text == "(" })
	if start < 2 || !constHead.MatchString(joined(statement[:start])) || statement[start-2].text == "::" {
		return
	}
	specifiers := strings.Fields(joined(statement[:start-1]))
	if !slices.Contains(specifiers, "constexpr") && !slices.Contains(specifiers, "const") {
		return
	}
	for _, part := range commaSeparated(statement[start-1:]) {
		if len(part) > 2 && part[1].text == "=" {
			f.add(prefix, part[0], candidate{value: part[2:], certain: slices.Contains(specifiers, "constexpr"), specifiers: specifiers})
		} else if len(part) > 2 && part[1].text == "(" { // only its value tells it from a function
			f.add(prefix, part[0], candidate{value: part[1:], specifiers: specifiers})
		}
	}
}

func (f *constantFinder) add(prefix string, name token, c candidate) {
	if c.constant = (constant{position{f.file, name.line}, prefix + name.text, variableForm}); cppWord.MatchString(name.text) {
		f.candidates = append(f.candidates, c)
	}
}
