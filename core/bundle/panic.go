package bundle

import (
	"errors"
	"fmt"
	"math"
	"path"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/cudagen/cudagen/core/gpu"
	"github.com/cudagen/cudagen/internal/kernelpack"
)

// Site is a place where a kernel can panic.
type Site struct {
	File    string
	Line    int
	Message string // with verbs for the numbers that the thread reports
}

// describe reads what a thread has reported: the site, the two numbers, its block and its position.
func (k *GoKernel) describe(words [6]uint64) error {
	if p, ok := kept.Load(words); ok {
		named := *p.(*gpu.Panic)
		named.Kernel, named.File = k.Name, path.Base(named.File) // as a GPU names them
		if i := slices.IndexFunc(k.Sites, func(s Site) bool { return s.Line == named.Line && path.Base(s.File) == named.File }); i >= 0 {
			named.File = k.Sites[i].File
		}
		return &named
	} else if words[0] >= uint64(len(k.Sites)) {
		return fmt.Errorf("kernel %s panicked, and its report is damaged: %#x", k.Name, words)
	}
	position := func(word uint64) gpu.Dim3 {
		return gpu.Dim3{X: int(uint32(word)), Y: int(uint16(word >> 32)), Z: int(word >> 48)}
	}
	site := k.Sites[words[0]]
	return &gpu.Panic{
		Message: kernelpack.PanicMessage(site.Message, words[1], words[2]), File: site.File, Line: site.Line, Kernel: k.Name,
		Block: position(words[3]), Thread: position(words[4]),
	}
}

// A panic on the CPU does not fit six words. They are then its key in kept, which only tests fill.
var (
	kept    sync.Map
	keptKey atomic.Uint64
)

// maxKept is how many launches can panic before a wait has reported the first.
const maxKept = 1 << 14

func keep(err error) [6]uint64 {
	words := [6]uint64{math.MaxUint64, keptKey.Add(1)}
	p, _ := errors.AsType[*gpu.Panic](err)
	kept.Store(words, p)
	kept.Delete([6]uint64{words[0], words[1] - maxKept})
	return words
}
