package kernels

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// Files are linked as PTX, since NVIDIA's linkers give machine code only, cannot leave out a static kernel, and let the static
// symbols of two files keep one name, by which the driver then finds either.

// ptxFile is the relocatable PTX of one source.
type ptxFile struct {
	name   string
	header string
	items  []*ptxItem
}

// ptxItem is a function or a variable: its definition, or the declaration of one that is elsewhere.
type ptxItem struct {
	file     *ptxFile
	name     string
	linkage  string // .visible, .weak, .common, .extern, or none for what is private to the file
	kind     string // .entry, .func, .alias, or the space of a variable
	text     string // without the linkage
	mentions []string
}

var (
	ptxComment = regexp.MustCompile(`"[^"\n]*"|//.*|/\*(?s:.*?)\*/`)
	// Debug information has numbers that count within a file, so it is dropped.
	ptxDebug  = regexp.MustCompile(`(?m)^\s*\.(file|loc)\s.*|^\s*\.section\s[^}]*\}|, debug$`)
	ptxHeader = regexp.MustCompile(`(?m)^\s*\.(version|target|address_size)\s.*`)
	ptxHead   = regexp.MustCompile(`^(\.(?:visible|weak|common|extern)\b)?\s*((\.\w+)(?:\s*(?:\.\w+\b|\d+\b|\([^)]*\)))*\s*([A-Za-z_$][\w$]*))`)
	ptxWord   = regexp.MustCompile(`"[^"\n]*"|[\w$%.][\w$]*(?:\.[\w:]+)*`)
	// The instructions that have no suffix, and so look like names.
	ptxVerb = regexp.MustCompile(`^(ret|bra|call|exit|trap|brkpt|generic)$`)
)

// privateName is what a symbol that is private to a file is called once that is linked as the nth.
func privateName(symbol string, n int) string {
	if ptxVerb.MatchString(symbol) {
		return symbol
	}
	return fmt.Sprint(symbol, "$in", n)
}

// parsePTX reads the nth file of a module, and gives its private symbols their new names.
func parsePTX(name string, n int, code []byte) *ptxFile {
	text := ptxComment.ReplaceAllStringFunc(strings.TrimRight(string(code), "\x00"), func(s string) string {
		if s[0] == '"' {
			return s
		}
		return ""
	})
	text = ptxDebug.ReplaceAllString(text, "")
	f := &ptxFile{name: name, header: strings.Join(ptxHeader.FindAllString(text, -1), "\n")}
	private := map[string]bool{}
	for _, statement := range ptxStatements(ptxHeader.ReplaceAllString(text, "")) {
		m := ptxHead.FindStringSubmatch(statement)
		if m == nil { // such as a .pragma
			continue
		}
		item := &ptxItem{file: f, name: m[4], linkage: m[1], kind: m[3], text: statement[len(m[1]):]}
		if item.linkage == ".extern" && item.kind == ".shared" { // every such array starts the block's dynamic memory
			item.linkage, item.text = "", statement
		}
		if prototype := item.isCode() && strings.HasSuffix(statement, ";"); !prototype || item.linkage == ".extern" {
			f.items, private[item.name] = append(f.items, item), item.linkage == ""
		}
	}
	for _, item := range f.items {
		item.text = ptxWord.ReplaceAllStringFunc(item.text, func(word string) string {
			isPrivate, declared := private[word]
			if isPrivate {
				word = privateName(word, n)
			}
			if declared {
				item.mentions = append(item.mentions, word)
			}
			return word
		})
		if private[item.name] {
			item.name = privateName(item.name, n)
		}
	}
	return f
}

func (i *ptxItem) isCode() bool { return i.kind == ".entry" || i.kind == ".func" }

// ptxStatements splits text after each semicolon and each function's body that is not within braces.
func ptxStatements(text string) (statements []string) {
	start, depth, initialiser := 0, 0, false
	for at, c := range []byte(text) {
		switch {
		case c == '{':
			depth++
		case c == '}':
			depth--
		case c == '=' && depth == 0:
			initialiser = true
		}
		// A kernel's head may have pragmas, which end as statements do.
		statement := text[start : at+1]
		pragma := strings.HasSuffix(statement, `";`) && strings.Contains(statement, ".entry")
		if depth == 0 && (c == '}' && !initialiser || c == ';' && !pragma) {
			statements, start, initialiser = append(statements, strings.TrimSpace(statement)), at+1, false
		}
	}
	return statements
}

var (
	inDriver        = regexp.MustCompile(`^(vprintf|malloc|free|__assertfail|__cuda_syscall\w*|cudaGraph\w+|__nv_aligned_device_malloc\w*)$`)
	inDeviceRuntime = regexp.MustCompile(`^(__cudaCDP|cuda[A-Z])`)
)

// ptxLinker makes one module of files.
type ptxLinker struct {
	symbols map[string][]*ptxItem // the definitions, or else a declaration
	taken   map[*ptxItem]bool
	order   []*ptxItem // each after what it mentions, but for cycles
}

// linkPTX returns a module with every kernel and variable of the files, and all that those refer to. It leaves out the kernels
// that need NVIDIA's device runtime, and lists them.
func linkPTX(files []*ptxFile) (module []byte, launching []*ptxItem, err error) {
	l := ptxLinker{symbols: map[string][]*ptxItem{}, taken: map[*ptxItem]bool{}}
	var items []*ptxItem
	for _, f := range files {
		items = append(items, f.items...)
	}
	for _, declarations := range []bool{false, true} {
		for _, item := range items {
			if (item.linkage == ".extern") == declarations && (!declarations || l.symbols[item.name] == nil) {
				l.symbols[item.name] = append(l.symbols[item.name], item)
			}
		}
	}
	needy := needRuntime(items, l.symbols)
	for _, item := range items {
		switch {
		case item.linkage == ".extern" || item.kind == ".func":
		case !needy[item.name]:
			if err := l.take(item.name, item); err != nil {
				return nil, nil, err
			}
		case item.kind == ".entry":
			launching = append(launching, item)
		}
	}

	var prototypes, variables, functions strings.Builder
	for _, item := range l.order {
		head, _, _ := strings.Cut(item.text, "{")
		switch {
		case item.linkage == ".extern":
			fmt.Fprintln(&prototypes, item.linkage+item.text)
		case item.kind == ".func":
			fmt.Fprintln(&prototypes, head+";")
			fmt.Fprintln(&functions, item.text)
		case item.kind == ".entry":
			fmt.Fprintln(&functions, item.linkage+item.text)
		default:
			fmt.Fprintln(&variables, item.linkage+item.text)
		}
	}
	return []byte(files[0].header + "\n" + prototypes.String() + variables.String() + functions.String()), launching, nil
}

// needRuntime returns the symbols that lead to a function of the device runtime.
func needRuntime(items []*ptxItem, symbols map[string][]*ptxItem) map[string]bool {
	users, needy := map[string][]string{}, map[string]bool{}
	for _, item := range items {
		for _, name := range item.mentions {
			users[name] = append(users[name], item.name)
		}
	}
	var mark func(string)
	mark = func(name string) {
		if !needy[name] {
			needy[name] = true
			for _, user := range users[name] {
				mark(user)
			}
		}
	}
	for name, found := range symbols {
		if found[0].linkage == ".extern" && inDeviceRuntime.MatchString(name) && !inDriver.MatchString(name) {
			mark(name)
		}
	}
	return needy
}

// take adds a symbol that an item refers to.
func (l *ptxLinker) take(name string, user *ptxItem) error {
	found := l.symbols[name]
	strong := slices.DeleteFunc(slices.Clone(found), func(i *ptxItem) bool { return i.linkage != ".visible" && i.linkage != "" })
	item := append(strong, found...)[0]
	switch {
	case len(strong) > 1:
		return fmt.Errorf("%s and %s are linked, and both define %s; make one static", strong[0].file.name, strong[1].file.name, spellSymbol(name))
	case item.linkage == ".extern" && !inDriver.MatchString(name):
		return fmt.Errorf("%s uses %s, which none of the given files defines; add the file that does", user.file.name, spellSymbol(name))
	case l.taken[item]:
		return nil
	}
	l.taken[item] = true
	for _, mentioned := range item.mentions {
		if err := l.take(mentioned, item); err != nil {
			return err
		}
	}
	l.order = append(l.order, item)
	return nil
}
