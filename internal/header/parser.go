package header

import (
	"fmt"
	"slices"
	"strings"

	"modernc.org/cc/v4"
)

// predefined describes C11 gcc on 64-bit Linux. Without __LP64__ a device pointer has 32 bits, without __STDC_VERSION__ the tensor
// map loses its alignment, and without __GNUC__ nothing is deprecated; none of which is an error. In an #if, a name that is
// missing is 0, so that __BYTE_ORDER__ would equal __ORDER_BIG_ENDIAN__.
const predefined = `int __predefined_declarator;
#define __STDC_VERSION__ 201112L
#define __LP64__ 1
#define _LP64 1
#define __x86_64__ 1
#define __linux__ 1
#define __unix__ 1
#define __ORDER_LITTLE_ENDIAN__ 1234
#define __ORDER_BIG_ENDIAN__ 4321
#define __BYTE_ORDER__ __ORDER_LITTLE_ENDIAN__
#define __CHAR_BIT__ 8
#define __SIZEOF_INT__ 4
#define __SIZEOF_LONG__ 8
#define __SIZEOF_LONG_LONG__ 8
#define __SIZEOF_POINTER__ 8
#define __SIZEOF_SIZE_T__ 8
#define __WORDSIZE 64
#define __GNUC__ 12
#define __extension__
`

// refusal is a panic that stops cc, or the reader, from deep inside. Parse returns it as an error.
type refusal struct{ error }

// translate parses and checks the header, the library's other headers that are beside it, and then some text of our own.
func (f *files) translate(after string) (*cc.AST, error) {
	var defines, includes strings.Builder
	for _, name := range f.library.Defines {
		fmt.Fprintf(&defines, "#define %s 1\n", name)
	}
	for _, name := range f.library.Own {
		if name != f.library.Header && f.isRegular(name) {
			fmt.Fprintf(&includes, "#ifndef %s\n#include <%s>\n#endif\n", f.guard(name), name)
		}
	}
	return f.parse(cc.Translate, defines.String(), f.main, includes.String()+after)
}

// parse runs cc.Parse or cc.Translate on a file, once its preprocessed text is known to be within the limits.
func (f *files) parse(with func(*cc.Config, []cc.Source) (*cc.AST, error), defines, name, after string) (*cc.AST, error) {
	abi, err := cc.NewABI("linux", "amd64")
	if err != nil {
		return nil, err
	}
	config := &cc.Config{
		ABI: abi, FS: f, FSOnly: true,
		IncludePaths: []string{"@", userDir, systemDir}, SysIncludePaths: []string{systemDir, userDir},
		EvalAllMacros: true, ABILayout: true, UnsignedEnums: true, Header: true,
		DefaultSizeT: cc.ULongLong, DefaultPtrdiffT: cc.LongLong, DefaultWcharT: cc.Int, // for a header that includes nothing
		ExpansionLimit: maxExpansion, PragmaHandler: f.pragmaHandler(),
	}
	sources := []cc.Source{{Name: "<predefined>", Value: predefined + defines}, {Name: userDir + "/" + name, FS: f}}
	if after != "" {
		sources = slices.Clip(append(sources, cc.Source{Name: afterFile, Value: after}))
	}

	var expanded expansionGauge
	err = cc.Preprocess(config, append(sources, cc.Source{Name: macrosFile, FS: f}), &expanded)
	if f.err != nil {
		return nil, f.err
	}
	if expanded.err != nil {
		return nil, fmt.Errorf("%s: once macros are expanded, %w", f.display(name), expanded.err)
	}
	// Other errors may come from a macro that the header never uses. Those that count turn up again below.
	for message := range strings.Lines(fmt.Sprint(err)) {
		if fatalPattern.MatchString(message) {
			return nil, f.explain(name, message)
		}
	}

	// cc drops the values of macros without an error when it runs out of steps, so this pass gets room to spare.
	config.ExpansionLimit, config.PragmaHandler = 2*maxExpansion, f.pragmaHandler()
	// cc loops for ever on a text that ends in the word enum, so a declaration of our own comes last.
	ast, err := with(config, append(sources, cc.Source{Name: endFile, Value: "_Static_assert(1, \"\");\n"}))
	if err != nil && f.giveWay(err.Error()) {
		return f.parse(with, defines, name, after)
	} else if err != nil {
		return nil, f.explain(name, err.Error())
	}
	return ast, nil
}

// pragmaHandler returns the handler for one pass. It implements #pragma once and counts what is included.
func (f *files) pragmaHandler() func([]cc.Token) error {
	var inclusions, tokens int
	once := map[string]bool{}
	return func(pragma []cc.Token) error {
		if len(pragma) == 0 {
			return nil
		}
		name, _ := userFile(pragma[0].Position())
		switch t := f.texts[name]; {
		case t == nil:
		case pragma[0].SrcStr() == "once":
			once[name] = true
		case slices.Contains(ignoredAttributes, pragma[0].SrcStr()):
			panic(refusal{fmt.Errorf("%s:%d: #pragma %s is not supported", f.display(name), pragma[0].Position().Line, pragma[0].SrcStr())})
		case pragma[0].SrcStr() != enterPragma:
		case once[name]:
			return cc.SkipSource
		default:
			if inclusions++; inclusions > maxInclusions {
				panic(refusal{fmt.Errorf("%s: files are included more than the limit of %d times; does this one include itself?", f.display(name), maxInclusions)})
			}
			if tokens += t.tokens; tokens > maxTokens {
				panic(refusal{fmt.Errorf("%s: %w; is this file included again and again?", f.display(name), errManyTokens)})
			}
		}
		return nil
	}
}
