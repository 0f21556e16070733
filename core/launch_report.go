package core

import (
	"unsafe"

	"github.com/cudagen/cudagen/core/internal/kernelargs"
	"github.com/cudagen/cudagen/core/internal/report"
)

// Reporter turns what a failing kernel has written into an error. The packages that `cudagen kernels` writes for Go kernels use it.
type Reporter struct{ tag uint64 }

// NewReporter returns a reporter, which lasts as long as the process. describe may be called on any goroutine.
func NewReporter(describe func(words [6]uint64) error) *Reporter {
	return &Reporter{report.NewTag(describe)}
}

// ReportArg passes a parameter of type struct { uint64_t *flag, *record, ticket, tag; }, through which the kernel can fail its
// launch and leave the device usable. The thread whose atomic exchange changes *flag to ticket does that, if record[0] is 0: it writes
// tag and six words to record[1:8], and after a system-wide fence ticket to record[0]. Every wait that is ordered after the launch
// then returns the reporter's error.
func ReportArg(r *Reporter) Arg {
	return Arg{kernelargs.Typed(kernelargs.Report, 0, unsafe.Pointer(r))}
}

// fillReport completes the argument of the stream's next launch. The submit lock is held.
func (s *Stream) fillReport(a *report.Argument) (err error) {
	if c := s.capture.Load(); c != nil {
		launches := c.mayFail()
		c.mu.Lock()
		defer c.mu.Unlock()
		*a, err = launches.Argument(c.device.board, a.Tag)
		return err
	}
	if err = s.record.RefuseCapture("a graph of other code's cannot report a kernel's failure; use Stream.Capture"); err == nil {
		err = s.takeSlot()
	}
	if err == nil {
		*a = s.slot.Argument(s.record.Next(), a.Tag)
	}
	return err
}

// takeSlot gives the stream somewhere for its kernels to report, unless it has that. The submit lock is held.
func (s *Stream) takeSlot() (err error) {
	if s.slot == nil {
		if s.slot, err = s.device.board.Take(); err == nil {
			s.record.SetProbe(s.slot)
		}
	}
	return err
}
