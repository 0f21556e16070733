package core

import "github.com/cudagen/cudagen/core/internal/report"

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
