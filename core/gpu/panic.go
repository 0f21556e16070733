package gpu

import (
	"fmt"
	"path"
	"reflect"
	"runtime"
	"strings"
)

// Panic is the error of a launch in which a thread panicked. Where several did, it describes the first.
type Panic struct {
	Message string // in Go's words: "index out of range [3] with length 3"
	File    string
	Line    int
	Kernel  string
	Block   Dim3 // the block's position in the grid
	Thread  Dim3 // the thread's position in the block
}

// Error names the cause, the line, the kernel and the thread.
func (p *Panic) Error() string {
	return fmt.Sprintf("%s:%d: kernel %s panicked in thread (%d, %d, %d) of block (%d, %d, %d): %s",
		p.File, p.Line, p.Kernel, p.Thread.X, p.Thread.Y, p.Thread.Z, p.Block.X, p.Block.Y, p.Block.Z, p.Message)
}

// Printf prints to standard output, for debugging. The format is a constant, and the arguments are numbers, booleans and constant strings.
// A GPU prints when the host next waits for it.
//
//cudagen:intrinsic
func Printf(format string, args ...any) {
	// Printing takes locks, which must not order this thread after others.
	printed := make(chan struct{})
	go func() {
		defer close(printed)
		fmt.Printf(format, args...)
	}()
	hide()
	<-printed
	show()
}

const ownFunctions = "github.com/cudagen/cudagen/core/gpu."

// describe is called while the thread's stack still has the frames that panicked.
func (t *thread) describe(value any) *Panic {
	p := &Panic{Message: strings.TrimPrefix(fmt.Sprint(value), "runtime error: "), Block: t.blockPosition, Thread: t.position}
	pcs := make([]uintptr, 128)
	frames := runtime.CallersFrames(pcs[:runtime.Callers(1, pcs)])
	for more := true; more; {
		var frame runtime.Frame
		frame, more = frames.Next()
		if strings.HasPrefix(frame.Function, ownFunctions) || isRuntime(frame.Function) || isStandard(frame.File) {
			continue
		}
		if p.File == "" {
			p.File, p.Line = frame.File, frame.Line
		}
		// The kernel is the outermost function that has a name, since Run is usually given a closure that calls it.
		_, name, _ := strings.Cut(path.Base(strings.ReplaceAll(frame.Function, "[...]", "")), ".")
		if p.Kernel == "" || !strings.ContainsAny(name, ".-") {
			p.Kernel = name
		}
	}
	return p
}

// isStandard is never true in a build with -trimpath, which leaves no folder to know the standard library by.
func isStandard(file string) bool {
	known, _ := lineOf(reflect.ValueOf(path.Base).Pointer() + 1)
	root := strings.TrimSuffix(known, "path/path.go")
	return root != "" && strings.HasPrefix(file, root)
}

func isRuntime(function string) bool {
	for _, prefix := range []string{"runtime.", "reflect.", "sync.", "sync/atomic.", "internal/"} {
		if strings.HasPrefix(function, prefix) {
			return true
		}
	}
	return false
}
