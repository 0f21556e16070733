package kernels

import (
	"context"
	"errors"
	"fmt"
	"math"
	"path"
	"regexp"
	"strconv"
	"strings"
	"sync"

	"github.com/cudagen/cudagen/core/compiler"
	"github.com/cudagen/cudagen/internal/model"
)

// Debug information has no constants. The text suggests names, and the compiler gives their values, or refuses them.
// The names of types that it suggests go the same way: to probe those in the first build mostly saves a second.

// constants is those of one source.
type constants struct {
	list    []constant
	values  map[int]number // by index, on the first target
	dropped sync.Map       // by index, the error to report, or errNoNumber
}

// constant is a name that may stand for a number, or for a type.
type constant struct {
	position
	name string // with its namespaces
	form form
}

type form int

const (
	variableForm form = iota // or an enumerator
	macroForm
	typeForm
)

// number is a value as the prelude writes it.
type number struct {
	letter   byte
	digits   uint64
	exponent int
}

const (
	constantsName = "cudagen-constants"
	firstGuess    = 1 << 30 // the number of a probe, beyond those of places
)

var errNoNumber = errors.New("it is no number")

// write gives a line for each constant that is still in, which the compiler's log knows by its index.
func (c *constants) write(line func(i int, k constant, mark string) string) string {
	var text strings.Builder
	for i, k := range c.list {
		if _, dropped := c.dropped.Load(i); !dropped {
			text.WriteString(line(i, k, fmt.Sprintf("#line %d %q\n", i+1, constantsName)))
		}
	}
	return text.String()
}

// captures names a type for each value, so that later lines need no macro.
func (c *constants) captures() string {
	return c.write(func(i int, k constant, mark string) string {
		switch k.form {
		case typeForm:
			return fmt.Sprintf("%stypedef ::%s cudagen_c%d;\n", mark, k.name, i)
		case macroForm:
			return fmt.Sprintf("#ifdef %s\n%stypedef cudagen_number_of((%[1]s)) cudagen_c%[3]d;\n#else\ntypedef void cudagen_c%[3]d;\n#endif\n", k.name, mark, i)
		}
		return fmt.Sprintf("%stypedef cudagen_number_of((::%s)) cudagen_c%d;\n", mark, k.name, i)
	})
}

// checks asks for the values, or asserts them once they are known.
func (c *constants) checks() string {
	return c.write(func(i int, k constant, mark string) string {
		if c.values == nil && k.form == typeForm {
			return mark + probeCode(firstGuess+i, fmt.Sprintf("cudagen_bare<cudagen_c%d>", i)) + "\n"
		} else if c.values == nil {
			return fmt.Sprintf("%stemplate struct cudagen_constant<%d, cudagen_c%[2]d>;\n", mark, i)
		} else if v, ok := c.values[i]; ok {
			return fmt.Sprintf("%sstatic_assert(cudagen_same<cudagen_c%d, cudagen_number<%d, %dull, %d> >::cudagen_value, \"\");\n", mark, i, v.letter, v.digits, v.exponent)
		}
		return ""
	})
}

var (
	constantError = regexp.MustCompile(`(?m)^` + constantsName + `[(:](\d+)[):\d]*: (?:catastrophic |fatal )?error|at line (\d+) of "?` + constantsName)
	// A warning about one of our lines, with what is quoted under it.
	ourWarning    = regexp.MustCompile(`(?m)^cudagen-\w+\(\d+\): warning.*\n( .*\n)*\n*`)
	constantProbe = regexp.MustCompile(`^cudagen_constant<(\d+), cudagen_number<(\d+), (\d+)ull, (-?\d+)> ?>::cudagen_run$`)
)

// compile compiles a unit of the source with its constants, less those that the compiler does not take.
func (s *source) compile(ctx context.Context, u unit) (*compiler.Image, error) {
	for c := s.constants; ; {
		whole := u
		whole.tail, whole.checks = u.tail+c.captures(), c.checks()+u.checks
		image, err := s.tools.compile(ctx, whole)
		failed, ok := errors.AsType[*compiler.Error](err)
		if !ok || !constantError.MatchString(failed.Log) {
			return image, err
		}
		for _, match := range constantError.FindAllStringSubmatch(failed.Log, -1) {
			n, _ := strconv.Atoi(match[1] + match[2])
			if _, known := c.values[n-1]; known {
				c.dropped.LoadOrStore(n-1, errors.New("its value is not the same on every architecture"))
			}
			c.dropped.LoadOrStore(n-1, errNoNumber)
		}
		if whole.tail == u.tail+c.captures() {
			return nil, err
		}
	}
}

// read takes the values from the symbols of a build that asked for them.
func (c *constants) read(symbols []string) {
	c.values = map[int]number{}
	for _, symbol := range symbols {
		if !strings.Contains(symbol, "cudagen_constant") {
			continue
		}
		m := constantProbe.FindStringSubmatch(parseSymbol(symbol).name)
		var i int
		var v number
		if m != nil {
			_, _ = fmt.Sscan(strings.Join(m[1:], " "), &i, &v.letter, &v.digits, &v.exponent)
		}
		if strings.IndexByte("biufg", v.letter) >= 0 {
			c.values[i] = v
		}
	}
}

// boundConstants returns the constants that have one value on every target, and what to say about the other numbers.
func (s *source) boundConstants() (bound []model.Number, leftOut []error) {
	for i, k := range s.constants.list {
		v, known := s.constants.values[i]
		if !known {
			continue
		}
		n := model.Number{Origin: model.Origin{Name: k.name, Source: s.name, Comment: commentOf(s.lines(k.file), k.line)}}
		float := math.Ldexp(float64(int64(v.digits)), v.exponent)
		switch v.letter {
		case 'b':
			n.Value = strconv.FormatBool(v.digits != 0)
		case 'i':
			n.Value = strconv.FormatInt(int64(v.digits), 10)
		case 'u':
			n.Value = strconv.FormatUint(v.digits, 10)
		case 'g':
			n.Type, n.Value = "float", strconv.FormatFloat(float, 'g', -1, 32)
		case 'f':
			n.Type, n.Value = "double", strconv.FormatFloat(float, 'g', -1, 64)
		}
		reason, dropped := s.constants.dropped.Load(i)
		if v.exponent == 9999 {
			reason, dropped = "a constant of Go cannot be infinite or NaN", true
		}
		if dropped {
			leftOut = append(leftOut, fmt.Errorf("%s: the constant %s is left out: %v", s.where(k.position), k.name, reason))
		} else {
			bound = append(bound, n)
		}
	}
	return bound, leftOut
}

var includeLine = regexp.MustCompile(`^\s*#\s*include\s*["<]([^">]+)`)

// likelyFiles returns the source and the user's headers that it seems to include, so that the first compile can ask for their constants.
func (s *source) likelyFiles() []string {
	files, seen := []string{s.name}, map[string]bool{s.name: true}
	for i := 0; i < len(files); i++ {
		for _, line := range s.lines(files[i]) {
			m := includeLine.FindStringSubmatch(line)
			if m == nil {
				continue
			}
			for _, dir := range append([]string{path.Dir(files[i])}, s.includeDirs...) {
				if name := path.Join(dir, m[1]); len(s.lines(name)) > 0 {
					if !seen[name] {
						seen[name], files = true, append(files, name)
					}
					break
				}
			}
		}
	}
	return files
}

// mergeConstants makes one list of the sources' constants, in which those of one name and value are one.
func mergeConstants(sources []*source) (merged []model.Number) {
	seen := map[[3]string]bool{}
	for _, s := range sources {
		bound, _ := s.boundConstants()
		for _, n := range bound {
			if key := [3]string{n.Name, n.Value, string(n.Type)}; !seen[key] {
				seen[key], merged = true, append(merged, n)
			}
		}
	}
	return merged
}
