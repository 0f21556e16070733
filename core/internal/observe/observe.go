// Package observe is how core tells package timeline what a device is asked to do. A program that does not import that package links
// none of it.
package observe

import "github.com/cudagen/cudagen/generated/cuda"

// Kind is the sort of an [Op].
type Kind uint8

// The kinds.
const (
	Kernel   Kind = iota
	Copy          // or a fill
	Library       // another library's work
	Graph         // a launch of one
	Transfer      // a copy that its caller sees through while the stream is idle, so that the host can time it
	Wait
)

// Op is a submission, a transfer or a wait. The caller's stack says the rest.
type Op struct {
	Kind        Kind
	Name        string
	From, To    string // the kinds of memory of a copy
	Bytes       uint64
	Grid, Block struct{ X, Y, Z int } // as core.Dim3
}

// Place is a submission's place among all those of its device.
type Place struct{ Stream, Number uint64 }

// Stream is the stream of a submission, whose submit lock is held.
type Stream interface {
	// Place returns that of its next submission.
	Place() Place
	// Stamp records an event. After an error the event may belong to a capture, so it must not be asked about.
	Stamp(cuda.Event) error
}

// Observer hears of one device. Its methods are called with submit locks held, so they take only leaf locks and wait for nothing.
type Observer interface {
	// Begin comes before an op, and may return nil. s is nil for a transfer or a wait.
	Begin(op Op, handle cuda.Stream, s Stream) Ender
	// Fail tells of work that has been found to have failed. cause may be called once no lock is held.
	Fail(at Place, cause func() error)
	// Resize tells of a buffer that has been opened, or with a negative size closed. kind is a core.MemoryKind.
	Resize(kind uint8, size int64)
}

// Ender hears of an op's end, once. That of a submission comes with its submit lock held.
type Ender interface{ End(error) }

// Span is an op in progress. The zero value is one that nobody observes.
type Span struct{ Ender Ender }

// End ends the op, and returns its result.
func (s Span) End(err error) error {
	if s.Ender != nil {
		s.Ender.End(err)
	}
	return err
}
