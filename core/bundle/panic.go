package bundle

import (
	"errors"
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/cudagen/cudagen/core/gpu"
)

// Site is a place where a kernel can panic. In the message %x and %y stand for the two numbers that it reports, and %u, %t, %f
// and %g for the first as a uint64, a bool, a float32 and a float64.
type Site struct {
	File    string
	Line    int
	Message string
}

// describe reads what a thread has reported: the site, the two numbers, its block and its position.
func (k *GoKernel) describe(words [6]uint64) error {
	if p, ok := kept.Load(words); ok {
		named := *p.(*gpu.Panic)
		named.Kernel = k.Name
		return &named
	} else if words[0] >= uint64(len(k.Sites)) {
		return fmt.Errorf("kernel %s panicked, and its report is damaged: %#x", k.Name, words)
	}
	position := func(word uint64) gpu.Dim3 {
		return gpu.Dim3{X: int(uint32(word)), Y: int(uint16(word >> 32)), Z: int(word >> 48)}
	}
	site := k.Sites[words[0]]
	return &gpu.Panic{
		Message: site.word(words[1], words[2]), File: site.File, Line: site.Line, Kernel: k.Name,
		Block: position(words[3]), Thread: position(words[4]),
	}
}

var verb = regexp.MustCompile(`%.`)

func (s Site) word(x, y uint64) string {
	message := s.Message
	if int64(x) < 0 && strings.Contains(message, "%x") && strings.Contains(message, "%y") { // Go then leaves out the limit
		message, _, _ = strings.Cut(strings.ReplaceAll(message, "%y", ""), " with ")
	}
	return verb.ReplaceAllStringFunc(message, func(verb string) string {
		switch verb[1] {
		case 'x':
			return strconv.FormatInt(int64(x), 10)
		case 'y':
			return strconv.FormatInt(int64(y), 10)
		case 'u':
			return strconv.FormatUint(x, 10)
		case 't':
			return strconv.FormatBool(x != 0)
		case 'f':
			return fmt.Sprint(math.Float32frombits(uint32(x)))
		case 'g':
			return fmt.Sprint(math.Float64frombits(x))
		}
		return "%"
	})
}

// A panic on the CPU does not fit six words. They are then its key in kept, which only tests fill.
var (
	kept    sync.Map
	keptKey atomic.Uint64
)

func keep(err error) [6]uint64 {
	words := [6]uint64{math.MaxUint64, keptKey.Add(1)}
	p, _ := errors.AsType[*gpu.Panic](err)
	kept.Store(words, p)
	return words
}
